"""Running a plan. A unit that fails is recorded, and the others go on."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._processors.context import Context, NotCollected
from .._processors.ledger import Ledger
from .._processors.threads import Threads
from .._sources.parser_table import ParserTable, Side
from .._tables.conform import conform
from .._tables.model import Reason
from ..errors import InputError, OutputError
from .plan import Plan, Unit

Sink = Callable[[Unit, Iterator[pa.RecordBatch]], None]
"""Takes the rows of a unit, and keeps none of them if the iterator raises."""
Progress = Callable[[float], None]
_NOT_SELECTED = Reason("not_selected")


@dataclass
class Outcome:
    unit: Unit
    rows: int = 0
    ledger: Ledger = field(default_factory=Ledger)
    error: str | None = None
    collected: bool = False
    """Whether the sink has kept the unit's rows."""

    @property
    def failures(self) -> list[str]:
        return [self.error] if self.error else list(dict.fromkeys(self.ledger.failed_labels))

    @property
    def place(self) -> str:
        paths = {self.unit.store.path(self.unit.folder, source) for source in self.unit.recipe.sources}
        return str(paths.pop() if len(paths) == 1 else self.unit.folder.path)


def execute(
    units: list[Unit],
    sink: Sink,
    threads: Threads,
    progress: Progress | None,
    finished: Callable[[Outcome], None] = lambda _: None,
) -> list[Outcome]:
    meter = _Meter(units, progress)
    unfinished, lock = Counter(unit.profile.profile_id for unit in units), threading.Lock()

    def run(unit: Unit) -> Outcome:
        outcome = _run(unit, sink, threads, meter)
        finished(outcome)
        with lock:
            unfinished[unit.profile.profile_id] -= 1
            if not unfinished[unit.profile.profile_id]:
                unit.profile.store.release()
        return outcome

    return threads.run_all(run, units)


def all_failures(plan: Plan, outcomes: list[Outcome]) -> list[str]:
    return list(dict.fromkeys([*plan.unreadable, *(failure for o in outcomes for failure in o.failures)]))


def all_warnings(plan: Plan, outcomes: list[Outcome]) -> list[str]:
    of_units = [warning for o in outcomes for warning in o.ledger.warnings(o.place, o.unit.recipe.table.name)]
    return list(dict.fromkeys([*plan.warnings, *of_units]))


def _run(unit: Unit, sink: Sink, threads: Threads, meter: "_Meter") -> Outcome:
    def on_read(source: ParserTable, share: float) -> None:
        if source.name == unit.recipe.sources[0].name and not source.conditions:
            meter.update(unit, share)

    outcome = Outcome(unit)
    recipe = unit.recipe
    try:
        with ExitStack() as resources:
            context = Context(
                unit.profile,
                unit.folder,
                recipe.table,
                unit.store,
                threads,
                resources,
                on_read,
                outcome.ledger,
            )
            if recipe.from_metadata or any(map(context.has, recipe.sources)):
                sink(unit, _table_rows(context, outcome))
                outcome.collected = True
    except (OutputError, CancelledError):
        raise
    except NotCollected:
        pass
    except InputError as error:
        outcome = Outcome(unit, error=str(error))
    except Exception as error:  # A bug in one processor costs only its own table.
        outcome = Outcome(unit, error=f"{outcome.place}: internal error ({type(error).__name__}: {error})")
    meter.update(unit, 1.0)
    return outcome


def _table_rows(context: Context, outcome: Outcome) -> Iterator[pa.RecordBatch]:
    for batch in outcome.unit.recipe.produce(context):
        if len(batch) and len(batch := _selected(context, _labelled(batch, outcome.unit), outcome.unit)):
            outcome.rows += len(batch)
            yield conform(batch, context.table)


def _selected(context: Context, batch: pa.RecordBatch, unit: Unit) -> pa.RecordBatch:
    """The host's tables and an export hold the rows of all devices."""
    if unit.only_devices is None:
        return batch
    wanted = [-1, *(device for device in unit.only_devices if device is not None)]
    return context.drop(batch, ~np.isin(arrays.ints(batch["device_id"]), wanted), _NOT_SELECTED)


def _labelled(batch: pa.RecordBatch, unit: Unit) -> pa.RecordBatch:
    profile, count = unit.profile, len(batch)
    if "device_id" not in batch.schema.names:
        own_device = unit.folder.device_id if unit.recipe.side is Side.DEVICE else None
        batch = arrays.with_columns(batch, device_id=arrays.repeated(own_device, count))
    ranks = np.full(count, -1 if profile.rank is None else profile.rank)
    for device_id, rank in profile.device_ranks.items():
        if rank is not None and rank != profile.rank:
            ranks[arrays.ints(batch["device_id"]) == device_id] = rank
    return arrays.with_columns(batch, profile_id=arrays.repeated(profile.profile_id, count), rank=ranks)


class _Meter:
    """The share of the work that is done, weighing each unit by the size of its input."""

    def __init__(self, units: list[Unit], progress: Progress | None) -> None:
        self._progress = progress
        self._total = sum(unit.input_bytes + 1 for unit in units)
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
