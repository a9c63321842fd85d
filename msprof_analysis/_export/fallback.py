"""Damage inside a file shows only when it is read. Such a profile is run again from its next source."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from .._base.wording import listed
from .._sources.choice import StoreKey, candidates, key_of
from ..errors import InputError
from .execute import Outcome, all_failures
from .plan import Plan, Request, Unit, make_plan, recipe_for

# Another source would give fewer tables, so a failure of any other is not worth the change.
_MAIN_TABLES = {"tasks", "ops", "pmu", "api_calls", "comm_ops"}


def run(
    request: Request, plan: Plan, execute: Callable[[list[Unit]], list[Outcome]]
) -> tuple[Plan, list[Outcome]]:
    """Returns the plan that was followed in the end. Raises `InputError` if there were only failures."""
    damaged: dict[StoreKey, str] = {}
    done: dict[object, Outcome] = {}
    while True:
        pending = [unit for unit in plan.units if unit.identity not in done]
        done |= {outcome.unit.identity: outcome for outcome in execute(pending)}
        outcomes = [replace(done[unit.identity], unit=unit) for unit in plan.units]
        if not (newly_damaged := _worth_another_source(request, outcomes, damaged)):
            break
        damaged |= newly_damaged
        plan = make_plan(request, damaged)
    if not any(outcome.collected for outcome in outcomes) and (failures := all_failures(plan, outcomes)):
        raise InputError(listed(failures))
    return plan, outcomes


def _worth_another_source(
    request: Request, outcomes: list[Outcome], known: dict[StoreKey, str]
) -> dict[StoreKey, str]:
    damaged: dict[StoreKey, str] = {}
    for unit, flaw in _flaws(outcomes):
        if (key := key_of(unit.store)) not in known and key not in damaged:
            others = [s for s in candidates(unit.profile.capture, request.source) if key_of(s) != key]
            if any(recipe_for(store, unit.recipe, request.importers) for store in others):
                damaged[key] = flaw
    return damaged


def _flaws(outcomes: list[Outcome]) -> Iterator[tuple[Unit, str]]:
    main = [outcome for outcome in outcomes if outcome.unit.recipe.table.name in _MAIN_TABLES]
    yield from ((outcome.unit, outcome.error) for outcome in main if outcome.error)
    executed = [outcome for outcome in main if outcome.unit.recipe.table.name in ("tasks", "ops")]
    with_rows = {outcome.unit.store for outcome in executed if outcome.rows}
    yield from ((o.unit, f"{o.place}: no tasks") for o in executed if o.unit.store not in with_rows)
