"""The blocks of the kernels in a result of `msprof op`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from .. import _analysis as analysis
from .._base import arrays
from .._base.arrays import Ints, ints
from .._base.records import records
from .bars import bars
from .blocks import Block, note, table, text
from .subjects import DeviceSubject

_TITLES = {
    "op_name": "Kernel",
    "core": "Cores",
    "duration_ns": "Launch",
    "blocks": "Blocks",
    "idle_blocks": "Nearly idle",
    "min_ns": "Shortest",
    "mean_ns": "Mean",
    "max_ns": "Longest",
    "balance_ratio": "Mean over longest",
}


def blocks(subject: DeviceSubject) -> Iterator[Block]:
    if not subject.device.is_measured or not len(balance := analysis.block_balance(subject.device)):
        return
    yield note("Each kernel is shown by its launch of median duration.")
    yield table(balance, _TITLES, subject.budget.rows)
    rows = analysis.typical_blocks(subject.device)
    rows = arrays.filter(rows, ints(rows["task_id"]) == ints(rows["task_id"])[0])
    times = arrays.floats(rows["time_ns"]).round().astype(np.int64)
    if len(rows) > 1:
        yield note(f"The blocks of {text(rows['op_name'][0].as_py())}:")
        yield bars(partial(_labels, rows), np.arange(len(rows)), {"Time on its core": times})


def _labels(blocks: pa.RecordBatch, rows: Ints) -> list[str]:
    return [
        text(
            f"block {row if own['block_id'] is None else own['block_id']} {own['sub_block_id'] or ''}".strip()
        )
        for row, own in zip(rows, records(arrays.take(blocks, rows)), strict=True)
    ]
