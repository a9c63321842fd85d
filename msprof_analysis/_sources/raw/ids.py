"""How the device's records name a task."""

from contextlib import suppress

import numpy as np

from ..._base.index import NO_ROW, Index
from ...errors import InputError
from . import layouts
from .ai_cpu_reports import reports
from .columns import Array, take
from .launches import key_of, launches
from .scheduler import STREAM_MASK
from .slices import read
from .workspace import Workspace

NO_STREAM = 0xFFFF


def _is_expanded(raw: Workspace) -> bool:
    """Only the host knows how the device packs its ids."""
    return 1 in read(raw, layouts.EXPAND_STREAM_SPEC).expanded[:1]


def unpacked_ids(raw: Workspace, s: Array, t: Array, may_swap: Array | bool = True) -> tuple[Array, Array]:
    """The stream and the task in the two packed words of a record."""
    if raw.host.once(_is_expanded):
        swapped = (s >= 0x8000) & may_swap
        return np.where(swapped, t, s) & 0x7FFF, np.where(swapped, t & 0x8000 | s & 0x7FFF, t)
    long_task, swapped = s & 0x1000 != 0, s & 0x3000 == 0x2000
    task = np.where(long_task, s & 0xE000 | t & 0x1FFF, np.where(swapped, t & 0xF000 | s & 0x0FFF, t))
    return np.where(swapped, t, s) & STREAM_MASK, task


def packed_key(stream: Array, task: Array, context: Array) -> Array:
    key: Array = stream.astype(np.int64) << 48 | task.astype(np.int64) << 32 | context
    return key


def streams_of(raw: Workspace, tasks: Array) -> Array:
    """On the 950 generation a task's id is unique on its device. Only who queued it tells its stream."""
    own, key = raw.host.once(launches), [tasks.astype(np.int64)]
    own = own.only("stream task")[own.device == raw.folder.device_id]
    streams = take(own.stream, Index(key_of(own, "task")).first(key))
    if (unknown := streams == NO_ROW).any():
        with suppress(InputError):  # The AI CPU's own tables will fail, and say why.
            steps = raw.once(reports)["step"]
            streams[unknown] = take(steps.s, Index(key_of(steps, "t")).last([key[0][unknown]]))
    return np.where(streams == NO_ROW, NO_STREAM, streams).astype(np.uint16)
