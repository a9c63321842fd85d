"""Records that describe a call, such as its operator or its tensors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._base.index import NO_ROW, Index
from ..._base.problems import ProblemKind
from ..._base.wording import counted
from . import layouts
from .calls import calls
from .columns import Array, Columns, concat, spread, take
from .nesting import Nesting
from .slices import as_columns, record_blocks, stream_path
from .vocabulary import COMMUNICATION, NODE
from .windows import in_order, picked
from .workspace import Workspace


class Details:
    """Records in order of time, each with the `call` that holds it."""

    def __init__(self, raw: Workspace, level: int, records: Columns, prefer_inner: bool = False) -> None:
        raw.once(calls)  # For its findings, also if there are no records.
        self.records = picked(raw, records, in_order(np.arange(len(records)), records.time))
        owners: Array = np.empty(0, np.int32)
        if len(records):
            owners = raw.once(Nesting).owners(raw, level, self.records, prefer_inner)
        if strays := int((owners == NO_ROW).sum()):
            message = f"lacks the calls that {counted(strays, 'description')} belong to"
            raw.warn(ProblemKind.UNMATCHED_RECORDS, stream_path(raw, layouts.API.kind), message, strays)
        self.records, self._by_call = self.records.plus(call=owners), Index([owners])

    def latest(self, call_rows: Array) -> Array:
        return self._of_calls(self._by_call.last, call_rows)

    def earliest(self, call_rows: Array) -> Array:
        return self._of_calls(self._by_call.first, call_rows)

    def _of_calls(self, find: Callable[[list[Array]], Array], call_rows: Array) -> Array:
        rows, is_call = np.full(len(call_rows), NO_ROW), call_rows != NO_ROW
        rows[is_call] = find([call_rows[is_call]])
        return rows


class ContextIds(NamedTuple):
    """The sub-tasks of launches. A record's ids are the `count` from `first` on."""

    of_nodes: Details
    of_collectives: Details
    ids: Array


def context_ids(raw: Workspace) -> ContextIds:
    parts, ids = [], []
    # The 950 generation logs no sub-tasks, whatever the host lists.
    most = 0 if raw.folder.chip.is_950_generation else layouts.CONTEXT_ID_INFO.record["ids"].shape[0]
    for block, _ in record_blocks(raw, layouts.CONTEXT_ID_INFO):
        counts = np.minimum(block["count"], most).astype(np.int64)
        parts.append(as_columns(block, skip="ids").plus(count=counts))
        ids.append(block["ids"][spread(counts)])
    records = concat(parts)
    records = records.plus(first=np.cumsum(records.count) - records.count)
    nodes, collectives = (
        Details(raw, level, records[records.level == level]) for level in (NODE, COMMUNICATION)
    )
    return ContextIds(nodes, collectives, np.concatenate(ids))


def context_ranges(raw: Workspace, communication_calls: Array) -> tuple[Array, Array]:
    """The first id and the number of ids of each call. Its record holds the two ends of a range."""
    _, details, ids = raw.once(context_ids)
    record = details.latest(communication_calls)
    first = np.where(take(details.records.count, record, 0) >= 2, take(details.records.first, record), NO_ROW)
    low, high = take(ids, first), take(ids, np.where(first == NO_ROW, NO_ROW, first + 1))
    possible = (first != NO_ROW) & (low <= high) & (high < 2**16)  # The device logs 16 bits.
    return low, np.where(possible, high - low + 1, 0)
