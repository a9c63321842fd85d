"""The lines of a text stream as columns, with every line accounted for.

They are matched as bytes, so what is no UTF-8 cannot harm another line.
"""

from collections.abc import Iterator, Mapping
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...._base import arrays
from ...._base.wording import counted
from ...._tables import reasons
from ...store import Loss
from ..columns import Array, Columns, concat
from ..slices import collected_bytes, contents, slices_of, stream_path
from ..workspace import Workspace
from .line_fields import columns_of, of_line

_BLOCK_LINES = 65_536


class TextStream(NamedTuple):
    kind: str
    table: str
    """The inventory table from which its lost lines count as dropped."""
    forms: Mapping[str, str | tuple[str, ...]]
    """The patterns for each kind of line, with groups from `line_fields`. The first that fits counts."""
    heading: str = ""
    """A pattern for what else the first line of a slice may be."""


class Text(NamedTuple):
    forms: dict[str, Columns]
    """The fields of each kind of line, its `slice`, and as `line` its position in the whole stream."""
    words: list[str]
    """What the codes in its fields of text stand for."""
    malformed: Array
    holes: Array
    """The positions at which an unknown number of lines is gone."""

    @property
    def lost(self) -> Array:
        return np.union1d(self.holes, self.malformed)


def read_text(raw: Workspace, stream: TextStream) -> Text:
    words: dict[bytes, int] = {}
    blocks, _ = _classified(stream, _lines(b""), np.arange(0), words)
    found = {name: [block.plus(slice=block.line)] for name, block in blocks.items()}
    malformed, holes, position = [np.arange(0)], [], 0
    for number, piece in enumerate(_whole_lines(raw, stream)):
        if piece is None:
            holes.append(position)
            position += 1
            continue
        path, lines, is_continued = piece
        unknown = [np.arange(0)]
        for first in range(0, len(lines), _BLOCK_LINES):
            part = lines[first : first + _BLOCK_LINES]
            blocks, rest = _classified(stream, part, np.arange(len(part)) + position + first, words)
            unknown.append(rest)
            for name, block in blocks.items():
                found[name].append(block.plus(slice=np.full(len(block), number, np.int32)))
        own = np.concatenate(unknown)
        if stream.heading and not (is_continued and position) and _fit(lines[:1], stream.heading).any():
            own = own[own != position]
        if len(own):
            message = f"{counted(len(own), 'malformed line')} skipped, from line {own[0] - position + 1:,} on"
            raw.lose(Loss(stream.table, reasons.MALFORMED_LINE, len(own)), path, message)
        malformed.append(own)
        position += len(lines)
    return Text(
        {name: concat(found.pop(name)) for name in stream.forms},
        [word.decode(errors="replace") for word in words],
        np.concatenate(malformed),
        np.array(holes, np.int64),
    )


def skip(raw: Workspace, stream: TextStream, reason: reasons.Reason, count: int, problem: str = "") -> None:
    """Count whole lines that give no row. That is routine, unless there is a `problem` to name."""
    path = stream_path(raw, stream.kind) if problem else None
    raw.lose(Loss(stream.table, reason, int(count)), path, f"{problem}; {counted(count, 'line')} lost")


def _whole_lines(raw: Workspace, stream: TextStream) -> Iterator[tuple[Path, pa.Array, bool] | None]:
    """The lines that end in each slice, and whether the first began in an earlier one. None is a hole."""
    numbers = {part.number for part in slices_of(raw, stream.kind)}
    carried = b""
    for own, following in pairwise(chain(contents(raw, stream.kind), [None])):
        assert own
        part, data = own
        noted = collected_bytes(part)
        missing = max(0, noted - len(data))
        if part.number and part.number - 1 not in numbers:
            yield None
            if data[:1].isdigit():  # A number that lacks its first digits would pass for another.
                data = b"\n" + data.partition(b"\n")[2]
                message = "its first line may lack its head; 1 line lost"
                raw.lose(Loss(stream.table, reasons.DAMAGED_RECORD, 1), part.path, message)
        data, continues = carried + data, part.number + 1 in numbers and not missing
        if noted and not missing and part.number == max(numbers):
            data += b"\n"  # The collector has closed the file, so this is the line's end.
        elif continues and following and _are_two_lines(stream, data, following[1]):
            data += b"\n"
        yield part.path, _lines(data), bool(carried)
        carried = data[data.rfind(b"\n") + 1 :]
        if not continues:
            if lost_bytes := len(carried.strip()) + missing:
                message = f"cut short; at least 1 line lost ({counted(lost_bytes, 'byte')})"
                raw.lose(Loss(stream.table, reasons.DAMAGED_RECORD, 1), part.path, message)
                yield None
            carried = b""


def _are_two_lines(stream: TextStream, before: bytes, after: bytes) -> bool:
    """Whether a slice only lacks its last line feed. The halves of one line are hardly both of a form."""
    last, first = before[before.rfind(b"\n") + 1 :], after[: after.find(b"\n") + 1]
    if not last.strip() or not first.strip():
        return False
    _, unknown = _classified(stream, _lines(last + b"\n" + first), np.arange(2), {})
    is_heading = bool(stream.heading) and _fit(_lines(first), stream.heading).any()
    return not len(unknown) or (unknown.tolist() == [1] and bool(is_heading))


def _lines(data: bytes) -> pa.Array:
    """Those that have their line feed, which they keep. Nothing is copied."""
    offsets = np.append(np.int64(0), np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _fit(lines: pa.Array, pattern: str) -> Array:
    return arrays.bools(pc.match_substring_regex(lines, of_line(pattern)))


def _classified(
    stream: TextStream, lines: pa.Array, positions: Array, words: dict[bytes, int]
) -> tuple[dict[str, Columns], Array]:
    """The lines of each form, and the positions of those that have none and are not blank."""
    blocks = {}
    if (is_blank := _fit(lines, "")).any():
        lines, positions = lines.filter(arrays.from_numpy(~is_blank)), positions[~is_blank]
    for name, patterns in stream.forms.items():
        parts = []
        for pattern in (patterns,) if isinstance(patterns, str) else patterns:
            fields = pc.extract_regex(lines, of_line(pattern))
            others = arrays.is_null(fields)
            parts.append(Columns(line=positions[~others], **columns_of(fields.drop_null(), words)))
            lines, positions = lines.filter(arrays.from_numpy(others)), positions[others]
        block = concat(parts)
        blocks[name] = block.sorted_by(block.line)
    return blocks, positions
