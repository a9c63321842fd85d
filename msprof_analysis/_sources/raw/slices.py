"""The files of a stream, and its records with every loss accounted for."""

import math
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._base.problems import FileError, Problem, ProblemKind, warning
from ..._base.wording import cause, counted
from ..._tables import reasons
from ..store import Loss
from .columns import Array, Columns, filled
from .layouts import DISPENSABLE_KINDS, Stream
from .salvage import rows_after, whole_records
from .workspace import Workspace

_HOST_FILE = re.compile(r"(?P<age>aging|unaging)\.(?P<kind>.+)\.slice_(?P<number>[0-9]{1,9})")
_DEVICE_FILE = re.compile(r"(?P<age>)(?P<kind>.+?)(\.data)?(\.[0-9]+)?\.slice_(?P<number>[0-9]{1,9})")
_MARKERS = (".done", ".complete")
_LEAST_SLICES_TO_READ_AHEAD, _SLICES_AHEAD = 8, 2


class Slice(NamedTuple):
    aging: bool
    number: int
    path: Path
    size: int


class _Loaded(NamedTuple):
    part: Slice
    data: bytes
    collected_bytes: int
    error: FileError | None


def slices_by_kind(raw: Workspace) -> dict[str, list[Slice]]:
    """In the order in which they are joined. A file that is no slice is a kind of its own."""
    data = raw.folder.path / "data"
    found = defaultdict(list)
    try:
        for name in sorted(os.listdir(data)) if os.path.isdir(data) else ():
            if not name.endswith(_MARKERS) and not name.startswith("."):
                match = _HOST_FILE.fullmatch(name) or _DEVICE_FILE.fullmatch(name)
                age, kind, number = match.group("age", "kind", "number") if match else ("", name, "0")
                size = os.path.getsize(data / name) if os.path.exists(data / name) else 1
                found[kind].append(Slice(age == "aging", int(number), data / name, size))
    except OSError as error:
        raise FileError(data, cause(error)) from error
    return {kind: sorted(slices) for kind, slices in found.items() if any(part.size for part in slices)}


def slices_of(raw: Workspace, kind: str) -> list[Slice]:
    return raw.once(slices_by_kind).get(kind, [])


def stream_path(raw: Workspace, kind: str) -> Path:
    """For a message about a whole stream: its file, or a pattern for its files."""
    parts = slices_of(raw, kind)
    return parts[0].path if len(parts) == 1 else raw.folder.path / "data" / f"*{kind}.*"


def _noted_slices(raw: Workspace) -> dict[str, list[Slice]]:
    """Those that are gone or empty, although the collector has left a note of their size."""
    found: defaultdict[str, list[Slice]] = defaultdict(list)
    held = {part.path for parts in raw.once(slices_by_kind).values() for part in parts}
    for path in sorted(note.with_suffix("") for note in raw.folder.path.glob("data/[!.]*.done")):
        match = _HOST_FILE.fullmatch(path.name) or _DEVICE_FILE.fullmatch(path.name)
        if match and path not in held:
            part = Slice(match["age"] == "aging", int(match["number"]), path, 0)
            found[match["kind"]] += [part] if collected_bytes(part) else []
    return found


def missing_slices(raw: Workspace, kind: str) -> Iterator[Problem]:
    """What the names of a stream's files show to be gone."""
    next_number = {False: 0, True: 0}
    for part in slices_of(raw, kind):
        if (missing := part.number - next_number[part.aging]) > 0:
            message = (
                f"{counted(missing, 'slice')} before it missing (aged out at the storage limit, or deleted),"
                " with an unknown number of records"
            )
            yield warning(ProblemKind.MISSING_SLICE, part.path, message, missing)
        next_number[part.aging] = part.number + 1
    for aging, first in next_number.items():
        noted = raw.once(_noted_slices).get(kind, [])
        if gone := sorted(part for part in noted if part.aging == aging and part.number >= first):
            missing = gone[-1].number + 1 - first
            message = (
                f"missing or empty beside its .done, so the stream ends {counted(missing, 'slice')} early"
            )
            yield warning(ProblemKind.MISSING_SLICE, gone[-1].path, message, missing)


def has_noted_end(raw: Workspace, kind: str) -> bool:
    """Whether the collector closed the last slice, and left no note of a later one."""
    parts, gone = slices_of(raw, kind), raw.once(_noted_slices).get(kind, [])
    return bool(parts and collected_bytes(parts[-1])) and all(own < parts[-1] for own in gone)


def _bytes_of(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise FileError(path, "not a regular file")
        return path.read_bytes()
    except OSError as error:
        raise FileError(path, cause(error)) from error


def _loaded(part: Slice, kind: str) -> _Loaded:
    try:
        return _Loaded(part, _bytes_of(part.path), collected_bytes(part), None)
    except FileError as error:
        if kind not in DISPENSABLE_KINDS:
            raise
        return _Loaded(part, b"", collected_bytes(part), error)


def _read_ahead(parts: list[Slice], kind: str) -> Iterator[_Loaded]:
    """A long stream is read while it is decoded."""
    if len(parts) < _LEAST_SLICES_TO_READ_AHEAD:
        yield from (_loaded(part, kind) for part in parts)
        return
    with ThreadPoolExecutor(_SLICES_AHEAD, "slices") as readers:
        pending: deque[Future[_Loaded]] = deque()
        for part in parts:
            pending.append(readers.submit(_loaded, part, kind))
            if len(pending) > _SLICES_AHEAD:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _load(raw: Workspace, kind: str) -> Iterator[_Loaded]:
    for gap in missing_slices(raw, kind):
        raw.warn(gap.kind, Path(gap.file or ""), gap.message, gap.count)
    for loaded in _read_ahead(slices_of(raw, kind), kind):
        if loaded.error:
            raw.warn(
                ProblemKind.LOST_RECORDS, loaded.part.path, f"{loaded.error.cause}; its records are lost"
            )
        yield loaded


def contents(raw: Workspace, kind: str) -> Iterator[tuple[Slice, bytes]]:
    """Each slice with its bytes. Missing slices are reported."""
    return ((loaded.part, loaded.data) for loaded in _load(raw, kind))


def report_damage(raw: Workspace, stream: Stream, path: Path, what: str, lost_bytes: list[int]) -> None:
    if lost := sum(math.ceil(size / stream.record.itemsize) for size in lost_bytes):
        message = f"{what}; {counted(lost, 'record')} lost ({counted(sum(lost_bytes), 'byte')})"
        raw.lose(Loss(stream.table, reasons.DAMAGED_RECORD, lost), path, message)


def record_blocks(raw: Workspace, stream: Stream) -> Iterator[tuple[Array, bool]]:
    """The whole records of each slice, and whether the slice is an aging one. There is always a block."""
    return ((records, aging) for records, aging, _ in blocks_with_holes(raw, stream))


def blocks_with_holes(raw: Workspace, stream: Stream) -> Iterator[tuple[Array, bool, list[int]]]:
    """Also the rows before which bytes are lost. A loss at a block's end has the row after the last."""
    # Of a cut device file the parser drops the remainder from the front, which misaligns a cut tail. Of a cut
    # host file it discards the whole stream.
    yield np.empty(0, stream.record), False, []
    parts = slices_of(raw, stream.kind)
    carried = b""
    for position, (part, data, collected, _) in enumerate(_load(raw, stream.kind)):
        records, gaps, rest = whole_records(carried + data, stream)
        holes = rows_after(gaps, stream)
        if gaps and gaps[0].start == 0 and not carried and len(gaps[0]) < stream.record.itemsize:
            report_damage(raw, stream, part.path, "its head is missing", [len(gaps.pop(0))])
        elif gaps and gaps[0].start < len(carried):
            what = "cut short, or the next slice lacks its head, by an unknown length"
            report_damage(raw, stream, parts[position - 1].path, what, [len(gaps.pop(0))])
        inner = [len(gap) for gap in gaps]
        if len(rest) >= stream.record.itemsize:
            inner, rest, holes = [*inner, len(rest)], b"", [*holes, len(records)]
        report_damage(raw, stream, part.path, "corrupt in places", inner)
        missing = max(0, collected - len(data) - sum(-size % stream.record.itemsize for size in inner))
        continues = [later.number for later in parts[position + 1 : position + 2]] == [part.number + 1]
        # A device's records straddle its slices; the host's never do.
        carried = rest if continues and data and not stream.on_host and not missing else b""
        if not carried:
            report_damage(raw, stream, part.path, "cut short", [len(rest) + missing])
        yield records, part.aging, holes if continues and not missing else [*holes, len(records)]


def collected_bytes(part: Slice) -> int:
    """The size that the collector noted, which shows a cut even between two records."""
    note = part.path.with_name(f"{part.path.name}.done")
    if not os.path.isfile(note):
        return 0
    try:
        with note.open("rb") as file:
            match = re.search(rb"filesize: *([0-9]{1,15})\b", file.read(200))
    except OSError:
        return 0
    return int(match[1]) if match else 0


def as_columns(records: Array, aging: bool = False, skip: str = "") -> Columns:
    fields = {name: records[name].copy() for name in records.dtype.names or () if name != skip}
    return Columns(**fields, aging=np.full(len(records), aging))


def most_records(raw: Workspace, stream: Stream) -> int:
    return sum(part.size for part in slices_of(raw, stream.kind)) // stream.record.itemsize


def fields_of(records: Array, aging: bool = False) -> Columns:
    """Like `as_columns`, but as views, which keep all of the records alive."""
    fields = {name: records[name] for name in records.dtype.names or ()}
    return Columns(**fields, aging=np.full(len(records), aging))


def read(raw: Workspace, stream: Stream) -> Columns:
    return filled(starmap(fields_of, record_blocks(raw, stream)), most_records(raw, stream))
