"""What the device's task scheduler reports beside the task logs: the stream `ts_track`."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.problems import ProblemKind
from ..._base.wording import counted
from ..parsed import HOW_TO_PARSE
from . import layouts
from .columns import Columns
from .flips import batches
from .slices import read, stream_path
from .workspace import Workspace

STREAM_MASK = 0x7FF
_STEP_MARK, _TASK_STATE, _FLIP, _BLOCK_COUNT = 10, 12, 14, 15
_MSTX_MARKS = (11, 12)
_ASCEND_310P = 4


def _track(raw: Workspace) -> Columns:
    return read(raw, layouts.TS_TRACK)


def _tagged(raw: Workspace, tag: int) -> Columns:
    records = raw.once(_track)
    return records[records.tag == tag]


def flips(raw: Workspace) -> Columns:
    """None with an old driver, whose batches the host tells."""
    records = _tagged(raw, _FLIP)
    records = records[np.full(len(records), raw.has_flips)]
    return Columns(stream=records.words[:, 0] & STREAM_MASK, task=records.words[:, 3], time=records.count)


def chosen_block_counts(raw: Workspace) -> Columns:
    """Some kernels choose their number of blocks on the device."""
    records = _tagged(raw, _BLOCK_COUNT)
    stream, task, low, high = records.words[:, :4].T
    chosen = Columns(
        stream=stream & STREAM_MASK, task=task, time=records.count, blocks=high.astype(int) << 16 | low
    )
    return chosen.plus(batch=batches(chosen, flips(raw), on_host=False)) if len(chosen) else chosen


def task_states(raw: Workspace) -> Columns:
    """On the 310P, the starts and ends of tasks that control a model or call back."""
    records = _tagged(raw, _TASK_STATE)
    stream, task, kind, state = records.words[:, :4].T
    logs = Columns(
        stream=stream & STREAM_MASK, task=task, time=records.count, type=kind, is_end=state & 0xFF == 2
    )
    return logs[np.isin(state & 0xFF, (0, 2)) & (raw.folder.chip.code == _ASCEND_310P)]


def step_trace(raw: Workspace) -> pa.RecordBatch:
    records = _tagged(raw, _STEP_MARK)
    index, model = np.ascontiguousarray(records.words[:, :8]).view("<i8").T
    stream, task, mark = records.words[:, 8:11].T
    return arrays.batch_of(
        index_id=index,
        model_id=model,
        stream_id=stream & STREAM_MASK,
        task_id=task,
        tag_id=mark,
        timestamp=records.count,
    )


def report_undecoded(raw: Workspace) -> None:
    marks = int((~np.isin(_tagged(raw, _STEP_MARK).words[:, 10], _MSTX_MARKS)).sum())
    states = (
        0
        if raw.folder.chip.code == _ASCEND_310P or raw.folder.chip.has_stars
        else len(_tagged(raw, _TASK_STATE))
    )
    for count, what in ((marks, "step mark"), (states, "AI CPU task state")):
        if count:
            message = f"{counted(count, what)} not decoded; Huawei's parser reads them: {HOW_TO_PARSE}"
            raw.warn(ProblemKind.NOT_READ, stream_path(raw, layouts.TS_TRACK.kind), message, count)
