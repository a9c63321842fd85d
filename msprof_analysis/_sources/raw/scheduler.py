"""What the device's task scheduler reports beside the task logs: the stream `ts_track`."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.problems import ProblemKind
from ..._base.wording import counted
from ..parsed import HOW_TO_PARSE
from . import layouts
from .ai_cpu_reports import reports
from .columns import Columns
from .flips import batches
from .skipped import report_unknown
from .slices import read, stream_path
from .workspace import Workspace

STREAM_MASK = 0x7FF
_STEP_MARK, _TASK_STATE, _FLIP, _BLOCK_COUNT = 10, 12, 14, 15
_COPY_STATE = 11  # No table has it, whatever its source.
_ASCEND_310P = 4


def _track(raw: Workspace) -> Columns:
    return read(raw, layouts.TS_TRACK)


def _tagged(raw: Workspace, tag: int) -> Columns:
    records = raw.once(_track)
    return records[records.tag == tag]


def flips(raw: Workspace) -> Columns:
    """None with an old driver, whose batches the host tells, and none where ids do not wrap."""
    records = _tagged(raw, _FLIP)
    records = records[np.full(len(records), raw.has_flips and not raw.folder.chip.is_950_generation)]
    stream, number, _, task = records.words[:, :4].T
    return Columns(stream=stream & STREAM_MASK, task=task, number=number, time=records.count)


def chosen_block_counts(raw: Workspace) -> Columns:
    """Some kernels choose their number of blocks on the device."""
    records = _tagged(raw, _BLOCK_COUNT)
    records = records[np.full(len(records), not raw.host.folder.chip.is_950_generation)]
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
    """The scheduler's marks, and then the AI CPU's, which have -1 for their stream and task."""
    records, others = _tagged(raw, _STEP_MARK), raw.once(reports)["mark"]
    index, model = np.ascontiguousarray(records.words[:, :8]).view("<i8").T
    words, none = records.words[:, 8:].T.astype(np.int64), np.full(len(others), -1)
    if raw.folder.chip.is_950_generation:
        mark, stream, task = words[0], words[1], words[3] << 16 | words[2]
    else:
        stream, task, mark = words[0] & STREAM_MASK, words[1], words[2]
    return arrays.batch_of(
        index_id=np.append(index, others.index),
        model_id=np.append(model, others.model),
        stream_id=np.append(stream, none),
        task_id=np.append(task, none),
        tag_id=np.append(mark, others.mark),
        timestamp=np.append(records.count, others.time),
    )


def report_undecoded(raw: Workspace) -> None:
    chip, known = raw.folder.chip, (_STEP_MARK, _COPY_STATE, _TASK_STATE, _FLIP, _BLOCK_COUNT)
    report_unknown(raw, layouts.TS_TRACK, "tag", raw.once(_track).tag, known)
    for tag, what, is_unknown in (
        (_TASK_STATE, "AI CPU task state", chip.code != _ASCEND_310P and not chip.has_stars),
        (_BLOCK_COUNT, "block count", chip.is_950_generation),
    ):
        if is_unknown and (count := len(_tagged(raw, tag))):
            message = f"{counted(count, what)} not decoded; Huawei's parser reads them: {HOW_TO_PARSE}"
            raw.warn(ProblemKind.NOT_READ, stream_path(raw, layouts.TS_TRACK.kind), message, count)
