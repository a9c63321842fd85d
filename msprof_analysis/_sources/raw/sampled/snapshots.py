"""Samples of several lines: one with the time, and then one for each thread or network card."""

import numpy as np

from ...._base.index import NO_ROW, Index
from ...._tables import reasons
from ..columns import Array, Columns, first_row_of, take
from ..workspace import Workspace
from .line_fields import integer, spaced
from .lines import Text, TextStream, skip

TIME_LINE = spaced("time", integer("time"))
_NEVER = np.iinfo(np.int64).max


def pairs(
    raw: Workspace, stream: TextStream, text: Text, usable: Array | bool = True
) -> tuple[Columns, Columns, Columns]:
    """The whole samples, and each member that is in two in a row: its earlier and its later line.

    The stream has the forms `time` and `member`, and members have a `key`. They gain their `sample`. A sample
    that lost members would give too small a sum, so it is left out and the interval spans its neighbours.
    """
    times, lines = text.forms["time"], text.forms["member"]
    members = lines.plus(sample=np.searchsorted(times.line, lines.line) - 1, key=lines.key.astype(np.int64))
    members = members[members.sample != NO_ROW]
    # After a hole, or from a key that comes again, lines are of a sample whose time is lost.
    keys = [members.sample, members.key]
    repeats = members.line[Index(keys).first(keys) != np.arange(len(members))]
    ends = _next(np.union1d(text.holes, repeats), times.line)
    members = members[members.line < ends[members.sample]]

    sizes = np.bincount(members.sample, minlength=len(times))
    around = np.pad(sizes, 1)
    is_damaged = _next(text.lost, times.line) < _next(times.line, times.line)
    is_whole = ~(is_damaged & (sizes < np.maximum(around[:-2], around[2:]))) & usable
    members = members[is_whole[members.sample]]
    lost = len(lines) - len(members) + (~is_whole).sum()
    skip(raw, stream, reasons.DAMAGED_RECORD, lost, "samples are incomplete")

    members = members.plus(sample=(np.cumsum(is_whole) - 1)[members.sample])
    earlier = Index([members.sample, members.key]).first([members.sample - 1, members.key])
    return times[is_whole], members[earlier[earlier != NO_ROW]], members[earlier != NO_ROW]


def line_after_time(text: Text, form: str) -> Array:
    """For each sample, the row of the line of this form that comes before its members, or `NO_ROW`."""
    times, lines = text.forms["time"].line, text.forms[form].line
    rows = first_row_of(np.searchsorted(times, lines) - 1, len(times))
    return np.where(take(lines, rows) < _next(text.forms["member"].line, times), rows, NO_ROW)


def _next(positions: Array, after: Array) -> Array:
    following: Array = np.append(positions, _NEVER)[np.searchsorted(positions, after, "right")]
    return following
