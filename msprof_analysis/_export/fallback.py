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
from .._tables.blocks import with_nullable_times
from .checks import losses
from .execute import Outcome, Result
from .plan import Plan, Request, Unit, make_plan

# Another source would give fewer tables, so a failure of any other is not worth the change.
_MAIN_TABLES = {"tasks", "ops", "pmu", "api_calls", "comm_ops"}


def run(
    request: Request, plan: Plan, execute: Callable[[list[Unit]], list[Outcome]], keeps_untimed: bool = False
) -> tuple[Plan, list[Outcome]]:
    """Returns the plan that was followed in the end. Raises `InputError` if there were only failures.

    `keeps_untimed` tells that the inventory has a profile without start times, which may stay in it.
    """
    damaged: dict[StoreKey, Problem] = {}
    done: dict[object, Result] = {}
    while True:
        if keeps_untimed or not all(profile.has_start_times for profile in plan.found):
            plan = _with_nullable_times(plan)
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


def _with_nullable_times(plan: Plan) -> Plan:
    """All files of a table share their schema, so one profile without start times changes that of all."""
    tables = {name: with_nullable_times(table) for name, table in plan.tables.items()}
    units = [
        replace(own, recipe=replace(own.recipe, table=tables[own.recipe.table.name])) for own in plan.units
    ]
    return replace(plan, tables=tables, units=units)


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
