"""The tasks that the AI CPU queued, with what it reported of them. They have logs, but no launch."""

from typing import NamedTuple

import numpy as np

from ...._base.index import NO_ROW, Index
from ...._tables.conform import UNSET_U32
from .. import layouts, scheduler
from ..columns import Columns, take
from ..launches import key_of
from ..matching import matched
from ..skipped import report_unknown
from ..workspace import Workspace
from .groups import members
from .joins import KEY, counterparts, flip_numbers
from .reported import ids_of, reported

_FIRST, _LAST = 0, 1


class Queued(NamedTuple):
    runs: Columns
    """In order of start, each with its row in `descriptions` as `record`, and whether it `opens_op`."""
    descriptions: Columns
    bounds: Columns
    """Reports of an op's first or last step, in order of time. `run` is a row of `runs`."""
    undescribed: Columns
    """Tasks that are left out of `runs`, because others have a description and they have none."""


def _numbered(raw: Workspace, kind: str) -> Columns:
    records, flips = reported(raw, kind), reported(raw, "flip")
    records = records.sorted_by(records.time)
    flips = flips[np.full(len(flips), not raw.folder.chip.is_950_generation)]
    return records.plus(flip=flip_numbers(records, flips))


def _without_disputed_flips(runs: Columns, descriptions: Columns, bounds: Columns) -> list[Columns]:
    """Where one side has lost a flip, time has to tell the batches of that stream apart."""
    last_flips = np.full((2, 2**16), NO_ROW)
    for last, side in zip(last_flips, (runs, descriptions), strict=True):
        np.maximum.at(last, side.stream, side.flip)
    disputed = (last_flips[0] != last_flips[1]) & (last_flips[1] != NO_ROW)
    return [
        own.plus(flip=np.where(disputed[own.stream], 0, own.flip)) for own in (runs, descriptions, bounds)
    ]


def queued(raw: Workspace) -> Queued:
    runs = raw.once(matched)
    runs = runs.only("stream task context batch type start end")[
        runs.kept & np.isin(runs.stream, raw.once(members).stream)
    ]
    runs = runs.plus(time=runs.start).sorted_by(runs.start)
    runs = runs.plus(flip=flip_numbers(runs, scheduler.flips(raw)))
    runs, descriptions, bounds = _without_disputed_flips(
        runs, _numbered(raw, "step"), _numbered(raw, "bound")
    )
    is_whole, record = runs.context == UNSET_U32, np.full(len(runs), NO_ROW)
    record[is_whole] = counterparts(runs[is_whole], descriptions)
    kept = (record != NO_ROW) | (not len(descriptions))
    runs, undescribed = runs.plus(record=record)[kept], runs[~kept]

    report_unknown(raw, layouts.AI_CPU, "bound", bounds.is_last, (_FIRST, _LAST))
    whole, run = np.flatnonzero(is_whole[kept]), np.full(len(bounds), NO_ROW)
    for own in (bounds.is_last == _FIRST, bounds.is_last == _LAST):
        run[own] = take(whole, counterparts(bounds[own], runs[whole]))
    kernel_stream, _ = ids_of(raw, bounds.kernel_s, bounds.kernel_t)
    bounds = bounds.plus(run=run, kernel_stream=kernel_stream, is_first=bounds.is_last == _FIRST)[
        run != NO_ROW
    ]
    opens_op = Index(key_of(bounds[bounds.is_first], KEY)).has(key_of(runs, KEY)) & is_whole[kept]
    return Queued(runs.plus(opens_op=opens_op), descriptions, bounds, undescribed)
