"""Damage inside a file shows only when it is read. Such a profile is run again from its next source."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from .._base.problems import (
    Problem,
    failure,
    raise_failures,
)
from .._processors.registry import recipe_for
from .._sources.choice import candidates
from .._sources.store import StoreKey
from .checks import losses
from .execute import Outcome, Result
from .plan import Plan, Request, Unit, make_plan

# Another source would give fewer tables, so a failure of any other is not worth the change.
_MAIN_TABLES = {"tasks", "ops", "pmu", "api_calls", "comm_ops"}


def run(
    request: Request, plan: Plan, execute: Callable[[list[Unit]], list[Outcome]]
) -> tuple[Plan, list[Outcome]]:
    """Returns the plan that was followed in the end. Raises `InputError` if there were only failures."""
    damaged: dict[StoreKey, Problem] = {}
    done: dict[object, Result] = {}
    while True:
        pending = [unit for unit in plan.units if unit.identity not in done]
        done |= {unit.identity: result for unit, result in execute(pending)}
        outcomes = [Outcome(unit, done[unit.identity]) for unit in plan.units]
        if not (newly_damaged := _worth_another_source(request, outcomes, damaged)):
            break
        damaged |= newly_damaged
        plan = make_plan(request, damaged)
    if not any(result.collected for _, result in outcomes):
        raise_failures([*plan.problems, *(problem for _, result in outcomes for problem in result.problems)])
    return replace(plan, problems=[*plan.problems, *losses(plan.checks)]), outcomes


def _worth_another_source(
    request: Request, outcomes: list[Outcome], known: dict[StoreKey, Problem]
) -> dict[StoreKey, Problem]:
    damaged: dict[StoreKey, Problem] = {}
    for unit, flaw in _flaws(outcomes):
        if (key := unit.store.key) not in known and key not in damaged:
            others = [s for s in candidates(unit.profile.capture, request.source) if s.key != key]
            if any(recipe_for(store, unit.recipe.table.name) for store in others):
                damaged[key] = flaw
    return damaged


def _flaws(outcomes: list[Outcome]) -> Iterator[tuple[Unit, Problem]]:
    main = [outcome for outcome in outcomes if outcome.unit.recipe.table.name in _MAIN_TABLES]
    yield from (
        (unit, result.failures[0]) for unit, result in main if result.failures and not result.collected
    )
    executed = [outcome for outcome in main if outcome.unit.recipe.table.name in ("tasks", "ops")]
    with_rows = {unit.store.key for unit, result in executed if result.rows}
    yield from (
        (unit, failure(unit.place, "no tasks")) for unit, _ in executed if unit.store.key not in with_rows
    )
