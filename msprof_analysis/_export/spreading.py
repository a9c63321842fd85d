"""Writing the files of units: on this process's threads, or a profile at a time in other processes."""

import os
import secrets
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from .._base.output import writing
from .._base.problems import failure
from .._base.progress import Progress
from .._base.threads import Threads
from .._processors.alignment import aligned_recipe
from .._storage import Checksums, checksums_of, write_table_file
from .._tables import TABLES
from .._tables.model import Table
from .._workers import Lost, Task, Workers, current_threads
from .checkpoint import Checkpoint
from .execute import Outcome, Result, Sink, execute, outcome_of
from .plan import Unit

# Rough, from docs/performance.md.
SECONDS_FOR_A_PROFILE = 0.06
BYTES_PER_SECOND = 40e6
MEMORY_PER_BYTE = 2


def prepare(workers: Workers, profiles: int) -> None:
    workers.prepare(__name__, profiles, profiles * SECONDS_FOR_A_PROFILE)


def write_units(
    workers: Workers, units: list[Unit], checkpoint: Checkpoint, progress: Progress | None
) -> None:
    """Write each unit's file where the checkpoint wants it, and tell it the outcome."""
    by_profile = defaultdict(list)
    for unit in units:
        by_profile[unit.profile.profile_id].append(unit)
    # The units of a profile stay together, since they share what is read or decoded.
    groups = list(by_profile.values())
    tasks = [_task(group, checkpoint) for group in groups]
    if not workers.would_spread(tasks):
        sink = _file_sink({unit.file_name: checkpoint.path(unit) for unit in units}, checkpoint.target)
        execute(units, sink, Threads(workers.threads), progress, checkpoint.finish)
        return
    for store in (store for group in groups for store in group[0].profile.stores):
        store.release()  # What planning has decoded.
    suspects: list[Unit] = []

    def finish_group(position: int, results: list[Result] | Lost) -> None:
        if isinstance(results, Lost):
            suspects.extend(groups[position])
        else:
            checkpoint.finish(*map(Outcome, groups[position], results))

    def finish_alone(unit: Unit, _: int, results: list[Result] | Lost) -> None:
        if isinstance(results, Lost):
            checkpoint.finish(outcome_of(unit, Result(problems=[failure(unit.place, results.reason)])))
        else:
            checkpoint.finish(Outcome(unit, results[0]))

    workers.run(tasks, finish_group, progress)
    for unit in suspects:  # Only alone does a unit show that it was the cause.
        workers.run([_task([unit], checkpoint)], partial(finish_alone, unit))


class _Parcel(NamedTuple):
    """A unit on its way. Its recipe, and a table as it is declared, are looked up on arrival."""

    unit: dict[str, Any]
    table: Table | str
    path: Path


def _task(units: list[Unit], checkpoint: Checkpoint) -> Task[list[Result]]:
    parcels = [
        _Parcel(
            {name: value for name, value in vars(unit).items() if name != "recipe"},
            table.name if (table := unit.recipe.table) is TABLES[unit.recipe.table.name] else table,
            checkpoint.path(unit),
        )
        for unit in units
    ]
    size = sum({unit.place: unit.input_bytes for unit in units}.values())
    return Task(
        units[0].profile.profile_id,
        partial(_write, parcels, checkpoint.target.absolute()),
        SECONDS_FOR_A_PROFILE + size / BYTES_PER_SECOND,
        size * MEMORY_PER_BYTE,
    )


def _write(parcels: list[_Parcel], target: Path, progress: Progress) -> list[Result]:
    units, paths = [], {}
    for fields, table, path in parcels:
        table = TABLES[table] if isinstance(table, str) else table
        recipe = aligned_recipe(fields["profile"], fields["store"], table.name)
        assert recipe
        units.append(unit := Unit(**fields, recipe=replace(recipe, table=table)))
        paths[unit.file_name] = path
    outcomes = execute(units, _file_sink(paths, target), Threads(current_threads()), progress)
    return [result for _, result in outcomes]


def _file_sink(paths: dict[str, Path], target: Path) -> Sink:
    def write(unit: Unit, batches: Iterator[pa.RecordBatch]) -> Checksums:
        path = paths[unit.file_name]
        # A worker that was given up for lost may still be writing the same unit.
        draft = path.with_suffix(f".{secrets.token_hex(4)}.tmp")
        with writing(target):
            write_table_file(draft, unit.recipe.table, batches)
            checksums = checksums_of(draft)
            os.replace(draft, path)
        return checksums

    return write
