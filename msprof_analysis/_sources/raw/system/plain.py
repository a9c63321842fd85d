"""Tables whose rows are the records of a device's stream, as declarations."""

from collections.abc import Callable

import pyarrow as pa

from ...._base import arrays
from ...._base.chips import CHIPS
from ..layouts import Stream
from ..table import RawTable, on_chips
from ..unmarked import read_unmarked
from ..workspace import Workspace

_UNDESCRIBED_CHIP = 9


def on_chips_but(*codes: int) -> Callable[[Workspace], bool]:
    return on_chips(*CHIPS.keys() - {_UNDESCRIBED_CHIP, *codes})


def device_ids(raw: Workspace, rows: int) -> pa.Array:
    return arrays.repeated(raw.folder.device_id, rows)


def copied(name: str, stream: Stream, applies: Callable[[Workspace], bool]) -> RawTable:
    """Each field is a column, beside the folder's `device_id`."""

    def decode(raw: Workspace) -> pa.RecordBatch:
        records = read_unmarked(raw, stream)
        return arrays.batch_of(**vars(records), device_id=device_ids(raw, len(records)))

    return RawTable(name, (stream.kind,), decode, applies)
