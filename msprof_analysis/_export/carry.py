"""The profiles that a selection passes by go into the new inventory, with their counts and problems."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from .._base import arrays
from .._base.problems import Problem, ProblemKind, Severity, merged
from .._base.wording import listed
from .._processors.repeats import marked_at_once
from .._storage import (
    FileEntry,
    LossError,
    Manifest,
    RowCount,
    TableEntry,
    TableFile,
    checksums_of,
    write_table_file,
)
from .._tables import TABLES
from .._tables.conform import conform
from .._tables.model import Table
from .._tables.workload import TASKS
from .._view import rank_holes
from .checkpoint import link
from .describe import relative
from .earlier import Earlier
from .plan import Plan, Request


def with_untouched(earlier: Earlier, request: Request, plan: Plan, now: Manifest, folder: Path) -> Manifest:
    """Adds their files to `folder`, and returns the manifest of the whole."""
    if request.devices.takes_all:
        return now
    before, entries = earlier.manifest, earlier.untouched(request, plan)
    ids = {entry.profile_id for entry in entries}
    profiles = sorted([*entries, *now.profiles], key=lambda entry: (entry.rank is None, entry.rank or 0))
    order = {entry.profile_id: position for position, entry in enumerate(profiles)}
    tables = {}
    for name in dict.fromkeys([*TABLES, *before.tables]):
        files = list(now.tables[name].files) if name in now.tables else []
        if kept := [file for entry in entries for file in earlier.files[entry.profile_id].get(name, [])]:
            table = _table(earlier, plan, name)
            files += (_carried(TableFile(earlier.target, file), table, folder) for file in kept)
        if files:
            files.sort(key=lambda file: order[file.profile_id])
            tables[name] = TableEntry(sum(file.rows for file in files), files)
    problems = merged([*now.problems, *_problems(before, now, ids)])
    failed = {name for problem in problems if problem.severity is Severity.ERROR for name in problem.tables}
    ranks, devices = _selection(before, now)

    def counts(old: list[RowCount], new: list[RowCount]) -> list[RowCount]:
        return sorted(
            [*(own for own in old if own.profile_id in ids), *new], key=lambda c: order[c.profile_id]
        )

    whole = replace(
        now,
        selected_ranks=ranks,
        selected_devices=devices,
        profiles=profiles,
        tables=tables,
        not_collected=[name for name in now.not_collected if name not in tables and name not in failed],
        dropped=counts(before.dropped, now.dropped),
        flagged=counts(before.flagged, now.flagged),
        problems=[problem for problem in problems if problem.kind is not ProblemKind.MISSING_RANKS],
    )
    known = earlier.successors(plan.found, request.root) | {own.profile_id: own for own in plan.profiles}
    device_ranks: dict[str, Mapping[int | None, int | None]] = {
        own.profile_id: known[own.profile_id].device_ranks
        if own.profile_id in known
        else dict.fromkeys(own.devices, own.rank)
        for own in profiles
    }
    return replace(whole, problems=[*whole.problems, *rank_holes(whole, device_ranks)])


def _table(earlier: Earlier, plan: Plan, name: str) -> Table | None:
    """Returns the schema for all files of a table; None for a table of a later release."""
    table = plan.tables.get(name)
    if table and not any(unit.recipe.table.name == name for unit in plan.units):
        return replace(table, own_columns=(*table.own_columns, *earlier.further_columns(name)))
    return table


def _carried(file: TableFile, table: Table | None, folder: Path) -> FileEntry:
    file.verify(by_reading=True)
    (path := folder / file.entry.path).parent.mkdir(exist_ok=True)
    schema = file.schema()
    if table is None or (schema.equals(table.schema) and _has_dtypes_of(schema, table)):
        link(file.path, path)
        if file.entry.crc32 is not None:
            return file.entry
    elif unknown := [field.name for field in schema if field not in list(table.schema)]:
        raise LossError(f"{file.path}: this export would lose the column {listed(unknown)}")
    else:
        write_table_file(path, table, _conformed(file, table))
    return replace(file.entry, **checksums_of(path)._asdict())


def _has_dtypes_of(schema: pa.Schema, table: Table) -> bool:
    """pandas takes those of all files from the first."""
    return bool(schema.pandas_metadata == table.schema.pandas_metadata)


def _conformed(file: TableFile, table: Table) -> Iterator[pa.RecordBatch]:
    batches = filter(len, file.batches(None))
    # Nulls would drop every row from a sum `WHERE NOT is_repeat`.
    if table.name == TASKS.name and "is_repeat" not in file.schema().names and file.entry.rows:
        batches = filter(len, [marked_at_once(arrays.concat(batches))])
    for batch in batches:
        absent = {name: pa.nulls(len(batch)) for name in table.schema.names if name not in batch.schema.names}
        yield conform(arrays.with_columns(batch, **absent), table)


def _problems(before: Manifest, now: Manifest, ids: set[str]) -> Iterator[Problem]:
    """Yields those of the untouched profiles, and of what could not be read and has not been read now."""
    read = [Path(entry.path) for entry in now.profiles]

    def is_unread(file: Path) -> bool:
        return not any(file.is_relative_to(path) or path.is_relative_to(file) for path in read)

    for problem in before.problems:
        if problem.profile_id in ids or (
            not problem.profile_id and problem.file and is_unread(Path(problem.file))
        ):
            yield relative(problem, Path(before.input)) if os.path.isabs(before.input) else problem
    asked = before.requested_tables or TABLES
    if added := tuple(name for name in now.requested_tables or TABLES if name not in asked):
        message = f"{listed(added)} were exported only for other profiles"
        for own in sorted(ids):
            yield Problem(Severity.WARNING, ProblemKind.TABLES_LEFT_OUT, message, own, tables=added)


def _selection(*manifests: Manifest) -> tuple[list[int] | None, list[int] | None]:
    """Returns the ranks and devices that cover all. Where one takes any, it counts with those that it has."""
    if any(own.selected_ranks is None and own.selected_devices is None for own in manifests):
        return None, None
    ranks: set[int] = set()
    devices: set[int] = set()
    for own in manifests:
        ranks.update(own.selected_ranks or (entry.rank for entry in own.profiles if entry.rank is not None))
        devices.update(own.selected_devices or (device for entry in own.profiles for device in entry.devices))
    return (
        sorted(ranks) if any(own.selected_ranks for own in manifests) else None,
        sorted(devices) if any(own.selected_devices for own in manifests) else None,
    )
