"""The streams of each communication group that the AI CPU serves: the table Mc2CommInfo."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from .. import layouts
from ..columns import Columns, named, spread
from ..slices import read
from ..workspace import Workspace


def groups(raw: Workspace) -> Columns:
    """The AI CPU's kernels run on `stream`, and their steps on the first `count` of `step_streams`."""
    records = read(raw, layouts.MC2_COMM_INFO)
    return records.plus(count=np.minimum(records.count, records.step_streams.shape[1]))


def members(raw: Workspace) -> Columns:
    """Each distinct pair of a `group` and a `stream` for its steps. The records name no device."""
    records = raw.host.once(groups)
    row, number = spread(records.count)
    pairs = np.column_stack([records.group[row].view("i8"), records.step_streams[row, number]])
    group, stream = np.unique(pairs, axis=0).T
    return Columns(group=group, stream=stream)


def mc2_comm_info(raw: Workspace) -> pa.RecordBatch:
    records = raw.once(groups)
    lists = zip(records.step_streams.tolist(), records.count.tolist(), strict=True)
    streams = [",".join(map(str, own[:count])) for own, count in lists]
    return arrays.batch_of(
        group_name=named(records.group, str),
        rank_size=records.rank_size,
        rank_id=records.rank,
        usr_rank_id=records.user_rank,
        aicpu_kfc_stream_id=records.stream,
        comm_stream_ids=arrays.strings(streams).dictionary_encode(),
    )
