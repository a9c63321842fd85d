"""How the db stores values: interned texts, enums, sentinels, and packed threads."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._tables.conform import NO_TEXT, UNSET_U32
from .draft import Draft, Field

STAND_IN_DEVICE = 0
"""For rows that do not say which device they are of. Viewers show nothing without one."""


def string_ids(draft: Draft, text: pa.Array, none: str | None = NO_TEXT) -> pa.Array:
    ids = arrays.text_numbers(text, draft.string_id)
    if none is None or not ids.null_count:
        return ids
    return arrays.from_numpy(arrays.ints(ids, fill=draft.string_id(none)))


def interned(column: str, none: str | None = NO_TEXT, spelled: Callable[[str], str] | None = None) -> Field:
    def ids(draft: Draft, rows: pa.RecordBatch) -> pa.Array:
        return string_ids(draft, arrays.map_text(rows[column], spelled) if spelled else rows[column], none)

    return ids


def word(text: str) -> Field:
    return lambda draft, rows: np.full(len(rows), draft.string_id(text))


def constant(number: int | None) -> Field:
    return lambda _, rows: arrays.repeated(number, len(rows))


def or_else(column: str, none: int) -> Field:
    return lambda _, rows: arrays.ints(rows[column], fill=none)


def flag(column: str) -> Field:
    return lambda _, rows: rows[column].cast(pa.int64())


def scaled(column: str, factor: int) -> Field:
    return lambda _, rows: arrays.floats(rows[column]) * factor  # SQLite stores NaN as NULL.


def enum(column: str, table: str, none: int | None = None) -> Field:
    def codes(draft: Draft, rows: pa.RecordBatch) -> pa.Array | arrays.Ints:
        found = arrays.text_numbers(rows[column], draft.enums[table].code)
        return found if none is None else arrays.ints(found, fill=none)

    return codes


def unsigned(column: str, none: int | None = None) -> Field:
    """An unsigned 64-bit number from its text. SQLite holds the large ones as negative."""

    def signed(text: str) -> int | None:
        return (int(text) + 2**63) % 2**64 - 2**63 if text.removeprefix("-").isdecimal() else None

    def numbers(_: Draft, rows: pa.RecordBatch) -> pa.Array | arrays.Ints:
        found = arrays.text_numbers(rows[column], signed)
        return found if none is None else arrays.ints(found, fill=none)

    return numbers


def global_pid(draft: Draft, rows: pa.RecordBatch) -> arrays.Ints:
    pid = draft.profile.entry.pid or 0
    return arrays.ints(rows["pid"], fill=pid) if "pid" in rows.schema.names else np.full(len(rows), pid)


def global_tid(draft: Draft, rows: pa.RecordBatch) -> arrays.Ints:
    return global_pid(draft, rows) << 32 | arrays.ints(rows["thread_id"]) & UNSET_U32


def new_task_ids(draft: Draft, rows: pa.RecordBatch) -> arrays.Ints:
    return draft.new_task_ids(len(rows))


DEVICE = or_else("device_id", STAND_IN_DEVICE)
CONNECTION = or_else("connection_id", -1)
SPAN = {"startNs": "start_ns", "endNs": "end_ns"}
