"""Running a plan. A unit that fails is recorded, and the others go on."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.problems import FileError, Problem, Severity, failure, merged, without_folders
from .._base.progress import Meter, Progress
from .._base.threads import Threads
from .._processors.context import Context, NotCollected, Produce, StartOver
from .._sources.parser_table import Origin, ParserTable
from .._storage import Checksums
from .._tables import reasons
from .._tables.conform import conform
from ..errors import OutputError
from .plan import Unit, left_out

Sink = Callable[[Unit, Iterator[pa.RecordBatch]], Checksums | None]
"""Takes the rows of a unit, and keeps none of them if the iterator raises. A file has checksums."""


class Result(msgspec.Struct, frozen=True, omit_defaults=True):
    """What came of a unit. It is sent back by a worker, and kept by the checkpoint."""

    collected: bool = False
    """Whether its rows are in the sink, and belong in the inventory."""
    rows: int = 0
    dropped: dict[str, int] = {}
    flagged: dict[str, int] = {}
    problems: list[Problem] = []
    checksums: Checksums | None = None

    @property
    def failures(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity is Severity.ERROR]

    @property
    def is_final(self) -> bool:
        """Whether there is no point in trying again."""
        return all(problem.severity is Severity.WARNING for problem in self.problems)


class Outcome(NamedTuple):
    unit: Unit
    result: Result


def execute(
    units: list[Unit],
    sink: Sink,
    threads: Threads,
    progress: Progress | None,
    finished: Callable[[Outcome], None] = lambda _: None,
) -> list[Outcome]:
    meter = Meter([unit.input_bytes + 1 for unit in units], progress)
    unfinished, lock = Counter(unit.profile.profile_id for unit in units), threading.Lock()
    tables = Counter(own for own, _ in {(unit.profile.profile_id, unit.recipe.table.name) for unit in units})

    def run(position: int) -> Outcome:
        unit, advance = units[position], partial(meter.update, position)
        if tables[unit.profile.profile_id] > 1:
            with lock:
                unit.store.share()
        outcome = outcome_of(unit, _run(unit, unit.recipe.produce, sink, threads, advance))
        advance(1.0)
        finished(outcome)
        with lock:
            unfinished[unit.profile.profile_id] -= 1
            if not unfinished[unit.profile.profile_id]:
                for store in unit.profile.stores:
                    store.release()
        return outcome

    return threads.run_all(run, range(len(units)))


def outcome_of(unit: Unit, result: Result) -> Outcome:
    """Returns the outcome. An extra table is taken whole or not at all, to cast no doubt on the rest."""
    if unit.is_extra and result.problems:
        return Outcome(unit, Result(problems=[left_out(result.problems[0], unit.store)]))
    return Outcome(unit, result)


def _run(unit: Unit, produce: Produce, sink: Sink, threads: Threads, advance: Progress) -> Result:
    recipe, rows, collected, checksums = unit.recipe, 0, False, None

    def on_read(source: ParserTable, share: float) -> None:
        if source.name == recipe.sources[0].name and not source.conditions:
            advance(share)

    def table_rows() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        for batch in produce(context):
            if len(batch) and len(batch := _selected(context, _labelled(batch, unit), unit)):
                rows += len(batch)
                yield conform(batch, recipe.table)

    try:
        with ExitStack() as resources, suppress(NotCollected):
            context = Context(
                unit.profile, unit.folder, recipe.table, unit.store, threads, resources, on_read
            )
            if recipe.from_metadata or any(map(context.has, recipe.sources)):
                checksums = sink(unit, table_rows())
                collected = True
            elif recipe.check:
                recipe.check(context)
    except (OutputError, CancelledError):
        raise
    except StartOver as again:
        return _run(unit, again.produce, sink, threads, advance)
    except FileError as error:
        return Result(problems=[error.as_failure()])
    except Exception as error:  # A bug in one processor costs only its own table.
        message = f"internal error ({type(error).__name__}: {without_folders(error)})"
        return Result(problems=[failure(unit.place, message)])
    ledger = context.ledger
    dropped, flagged = ({r.name: n for r, n in sorted(c.items())} for c in (ledger.dropped, ledger.flagged))
    problems = merged(ledger.all_problems(unit.place, recipe.table.name))
    return Result(collected, rows, dropped, flagged, problems, checksums)


def _selected(context: Context, batch: pa.RecordBatch, unit: Unit) -> pa.RecordBatch:
    """The host's tables and an export hold the rows of all devices."""
    if unit.only_devices is None:
        return batch
    wanted = [-1, *(device for device in unit.only_devices if device is not None)]
    return context.drop(batch, ~np.isin(arrays.ints(batch["device_id"]), wanted), reasons.NOT_SELECTED)


def _labelled(batch: pa.RecordBatch, unit: Unit) -> pa.RecordBatch:
    profile, count = unit.profile, len(batch)
    if "device_id" not in batch.schema.names:
        own_device = unit.folder.device_id if unit.recipe.origin is Origin.DEVICE else None
        batch = arrays.with_columns(batch, device_id=arrays.repeated(own_device, count))
    ranks = np.full(count, -1 if profile.rank is None else profile.rank)
    for device_id, rank in profile.device_ranks.items():
        if rank is not None and rank != profile.rank:
            ranks[arrays.ints(batch["device_id"]) == device_id] = rank
    return arrays.with_columns(batch, profile_id=arrays.repeated(profile.profile_id, count), rank=ranks)
