"""Running a plan. A unit that fails is recorded, and the others go on."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass, field

import pyarrow as pa

from .. import _arrays as arrays
from .._sources.parser_table import ParserTable
from .._sources.sqlite import database_path
from .._tables.conform import conform
from .._wording import listed
from ..errors import InputError, OutputError
from .context import Context
from .ledger import Ledger
from .plan import Plan, Unit
from .threads import Threads

Sink = Callable[[Unit, Iterator[pa.RecordBatch]], None]
"""Takes the rows of a unit, and keeps none of them if the iterator raises."""
Progress = Callable[[float], None]


@dataclass
class Outcome:
    unit: Unit
    rows: int = 0
    ledger: Ledger = field(default_factory=Ledger)
    failure: str | None = None

    @property
    def place(self) -> str:
        return str(database_path(self.unit.folder, self.unit.recipe.source))


def execute(plan: Plan, sink: Sink, threads: Threads, progress: Progress | None = None) -> list[Outcome]:
    """Raises `InputError` if there were failures and nothing else."""
    meter = _Meter(plan, progress)
    outcomes = threads.run_all(lambda unit: _run(unit, sink, threads, meter), plan.units)
    if all(outcome.failure for outcome in outcomes) and (failures := all_failures(plan, outcomes)):
        raise InputError(listed(failures))
    return outcomes


def all_failures(plan: Plan, outcomes: list[Outcome]) -> list[str]:
    return list(dict.fromkeys([*plan.unreadable, *(o.failure for o in outcomes if o.failure)]))


def all_warnings(plan: Plan, outcomes: list[Outcome]) -> list[str]:
    of_units = [warning for outcome in outcomes for warning in outcome.ledger.warnings(outcome.place)]
    return list(dict.fromkeys([*plan.warnings, *of_units]))


def _run(unit: Unit, sink: Sink, threads: Threads, meter: "_Meter") -> Outcome:
    def on_read(source: ParserTable, share: float) -> None:
        if source.name == unit.recipe.source.name:
            meter.update(unit, share)

    outcome = Outcome(unit)
    try:
        with ExitStack() as resources:
            context = Context(unit.profile, unit.folder, threads, resources, on_read, outcome.ledger)
            sink(unit, _table_rows(context, outcome))
    except (OutputError, CancelledError):
        raise
    except InputError as error:
        outcome = Outcome(unit, failure=str(error))
    except Exception as error:  # A bug in one processor costs only its own table.
        outcome = Outcome(unit, failure=f"{outcome.place}: internal error ({type(error).__name__}: {error})")
    meter.update(unit, 1.0)
    return outcome


def _table_rows(context: Context, outcome: Outcome) -> Iterator[pa.RecordBatch]:
    unit = outcome.unit
    labels = {
        "profile_id": unit.profile.profile_id,
        "rank": unit.profile.rank_of(unit.folder),
        "device_id": unit.folder.device_id,
    }
    for batch in unit.recipe.produce(context):
        if len(batch):
            outcome.rows += len(batch)
            columns = {name: arrays.repeated(value, len(batch)) for name, value in labels.items()}
            yield conform(arrays.with_columns(batch, **columns), unit.recipe.table)


class _Meter:
    """The share of the work that is done, weighing each unit by the size of its input."""

    def __init__(self, plan: Plan, progress: Progress | None) -> None:
        self._progress = progress
        self._total = sum(unit.input_bytes + 1 for unit in plan.units)
        self._done_by_unit: dict[int, int] = {}
        self._done = 0
        self._lock = threading.Lock()

    def update(self, unit: Unit, share: float) -> None:
        if self._progress:
            with self._lock:
                before = self._done_by_unit.get(id(unit), 0)
                self._done_by_unit[id(unit)] = now = max(before, int(share * (unit.input_bytes + 1)))
                self._done += now - before
                self._progress(self._done / self._total)
