"""Host calls, and the table ApiData."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import Index, occurrence, previous_in_group
from ..._base.lookup import narrowed
from ..._base.wording import counted
from ..._tables import reasons
from ..store import Loss
from . import layouts
from .columns import Array, Columns, enum, is_among, named
from .slices import read, stream_path
from .strings import stored_type_names, type_codes, unhashed
from .vocabulary import ACL, ACL_FAMILIES, LEVELS, MODEL, NODE
from .windows import Batches, in_batches, in_order, picked
from .workspace import Workspace

_POINT_EVENT = -1


def calls(raw: Workspace) -> Columns:
    """In order of their start, outer levels first. A call's connection id is its row plus one."""
    # The parser's connection ids differ from one parse to the next. These are the same on every run.
    records = read(raw, layouts.API).only("level type thread request time end item")
    _pair_events(raw, records)
    return picked(
        raw, records, in_order(np.flatnonzero(records.end != _POINT_EVENT), records.time, ~records.level)
    )


def _pair_events(raw: Workspace, records: Columns) -> None:
    """An event that opens a call gets its end. All others keep `_POINT_EVENT` there."""
    rows = np.flatnonzero(records.end == _POINT_EVENT)
    events = records[rows]
    key = [part.astype(np.int64) for part in vars(events.only("level type thread request item")).values()]
    groups = Index(key).first(key)
    closing = np.flatnonzero(occurrence(groups) % 2 == 1)
    records.end[rows[previous_in_group(groups)[closing]]] = events.time[closing]
    if unpaired := len(rows) - 2 * len(closing):
        loss = Loss("api_calls", reasons.UNPAIRED_EVENT, unpaired)
        raw.lose(
            loss,
            stream_path(raw, layouts.API.kind),
            f"{counted(unpaired, 'host call')} began but never ended",
        )


def is_step_info(raw: Workspace, spans: Columns) -> Array:
    found: Array = (spans.level == NODE) & is_among(spans.type, type_codes(raw, NODE, "step_info"))
    return found


def api_data(raw: Workspace) -> Batches:
    spans = raw.once(calls)
    return in_batches(raw, len(spans), lambda rows: _api_rows(raw, spans[rows], rows.start))


def _api_rows(raw: Workspace, spans: Columns, first_row: int) -> pa.RecordBatch:
    names = raw.once(stored_type_names)

    def type_name(packed: int) -> str:
        level, code = divmod(packed, 2**32)
        return names.get(level, {}).get(code, str(code))

    is_acl = spans.level == ACL
    types = named(spans.level.astype(np.int64) << 32 | spans.type, type_name)
    is_number = (spans.level == MODEL) | is_step_info(raw, spans) | (spans.item == 0)
    return arrays.batch_of(
        struct_type=arrays.where_text(is_acl, enum(spans.type >> 16, ACL_FAMILIES), types),
        id=arrays.where_text(is_acl, types, arrays.repeated("0", len(spans))),
        level=enum(spans.level, LEVELS),
        item_id=arrays.where_text(is_number, named(spans.item, str, ~is_number), unhashed(raw, spans.item)),
        thread_id=spans.thread,
        start=spans.time,
        end=spans.end,
        connection_id=narrowed(np.arange(len(spans)) + first_row + 1),
    )
