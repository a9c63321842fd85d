"""Descriptions of the kernels in a captured graph, which are launched without an operator's call."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from . import layouts
from .columns import Array, Columns, concat, spread
from .slices import as_columns, contents, record_blocks, report_damage
from .tensors import TENSOR_WORDS, worded
from .workspace import Workspace

_HEADER_BYTES = 24
_TENSOR_BYTES = 4 * TENSOR_WORDS


class CapturedOps(NamedTuple):
    records: Columns
    """In order of time, each with the `list` that is its row in `tensors`."""
    tensors: pa.RecordBatch


def captured_ops(raw: Workspace) -> CapturedOps:
    parts = [*_fixed_size(raw), *_variable_size(raw)]
    records = concat(part for part, _ in parts)
    words = worded(np.concatenate([tensors for _, tensors in parts]), spread(records.count)[0], len(records))
    return CapturedOps(records.plus(list=np.arange(len(records))).sorted_by(records.time), words)


def _fixed_size(raw: Workspace) -> Iterator[tuple[Columns, Array]]:
    for block, aging in record_blocks(raw, layouts.CAPTURE_OP_INFO):
        counts = np.minimum(block["count"], block["tensors"].shape[1])
        yield as_columns(block, aging, skip="tensors").plus(count=counts), block["tensors"][spread(counts)]


def _variable_size(raw: Workspace) -> Iterator[tuple[Columns, Array]]:
    stream = layouts.VARIABLE_CAPTURE_OP_INFO
    fixed = stream.record.itemsize
    for part, data in contents(raw, stream.kind):
        heads, tensors, position, skipped = [], [], 0, len(data)
        # Each record tells where the next begins. There is one for each kernel of a graph, not each run.
        while (position := data.find(stream.magic, position)) >= 0:
            size = _HEADER_BYTES + int.from_bytes(data[position + 12 : position + 16], "little")
            tensor_bytes = _TENSOR_BYTES * int.from_bytes(
                data[position + fixed - 4 : position + fixed], "little"
            )
            if not fixed + tensor_bytes <= size <= len(data) - position:
                position += 1
                continue
            heads.append(data[position : position + fixed])
            tensors.append(data[position + fixed : position + fixed + tensor_bytes])
            position, skipped = position + size, skipped - size
        report_damage(raw, stream, part.path, "cut short or corrupt in places", [skipped])
        records = as_columns(np.frombuffer(b"".join(heads), stream.record), part.aging)
        yield records, np.frombuffer(b"".join(tensors), "<u4").reshape(-1, TENSOR_WORDS)
