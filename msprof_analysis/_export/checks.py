"""The losses that an export tells of although it does not make the table that shows them."""

from contextlib import ExitStack, suppress

from msgspec.structs import replace

from .._base.problems import Problem, ProblemKind
from .._base.threads import Threads
from .._processors.context import Context
from ..errors import InputError
from .plan import Unit

# Anything else that a check comes across is about rows that the inventory does not have.
_LOSSES = (
    ProblemKind.MISSING_KERNELS,
    ProblemKind.MISSING_NAMES,
    ProblemKind.MISSING_COLLECTIVES,
    ProblemKind.EMPTY_STEPS,
)


def losses(checks: list[Unit]) -> list[Problem]:
    threads = Threads(1)  # One at a time, since a check may decode a whole capture.

    def check(unit: Unit) -> list[Problem]:
        assert unit.recipe.check
        table = unit.recipe.table
        # An unreadable file fails the tables that need it, and no others.
        with ExitStack() as resources, suppress(InputError):
            resources.callback(unit.store.release)
            context = Context(unit.profile, unit.folder, table, unit.store, threads, resources)
            unit.recipe.check(context)
        return [
            replace(
                own, profile_id=unit.profile.profile_id, device_id=unit.folder.device_id, tables=(table.name,)
            )
            for own in context.ledger.problems
            if own.kind in _LOSSES
        ]

    return [problem for found in threads.run_all(check, checks) for problem in found]
