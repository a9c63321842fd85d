"""The losses that an export tells of although it does not make the table that shows them."""

from contextlib import ExitStack, suppress
from itertools import groupby

from msgspec.structs import replace

from .._base.problems import Problem, ProblemKind
from .._base.threads import Threads
from .._processors.context import Context
from .._workers import Task, working
from ..errors import InputError
from .plan import Unit
from .spreading import BYTES_PER_SECOND, MEMORY_PER_BYTE

_SECONDS_FOR_A_CHECK = 0.003
# Anything else that a check comes across is about rows that the inventory does not have.
_LOSSES = (
    ProblemKind.MISSING_KERNELS,
    ProblemKind.MISSING_NAMES,
    ProblemKind.MISSING_COLLECTIVES,
    ProblemKind.EMPTY_STEPS,
)


def losses(checks: list[Unit]) -> list[Problem]:
    tasks = [_task(list(own)) for _, own in groupby(checks, lambda unit: unit.profile.profile_id)]
    with working() as workers:
        return [problem for found in workers.results(tasks) for problem in found]


def _task(units: list[Unit]) -> Task[list[Problem]]:
    """Of one profile. Of a database a check reads little, but raw files may be decoded whole."""
    decoded = (own for own in units if own.store.decodes_whole)
    size = max((own.store.stored_bytes(own.folder, own.recipe.sources[0]) or 0 for own in decoded), default=0)
    return Task(
        units[0].profile.profile_id,
        lambda _: [problem for unit in units for problem in _check(unit)],
        _SECONDS_FOR_A_CHECK * len(units) + size / BYTES_PER_SECOND,
        size * MEMORY_PER_BYTE,
    )


def _check(unit: Unit) -> list[Problem]:
    assert unit.recipe.check
    table = unit.recipe.table
    # An unreadable file fails the tables that need it, and no others.
    with ExitStack() as resources, suppress(InputError):
        resources.callback(unit.store.release)
        context = Context(unit.profile, unit.folder, table, unit.store, Threads(1), resources)
        unit.recipe.check(context)
    return [
        replace(
            own, profile_id=unit.profile.profile_id, device_id=unit.folder.device_id, tables=(table.name,)
        )
        for own in context.ledger.problems
        if own.kind in _LOSSES
    ]
