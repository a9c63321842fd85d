"""How evenly a kernel's work is spread over its blocks. Only `msprof op` records them."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Ints, floats, ints, share_of
from .._base.groups import Groups
from .._base.index import NO_ROW, Index
from .._tables.blocks import BLOCK_PMU
from .._view import Device, common_names
from .stats import largest_first

IDLE_SHARE = 0.05
"""A block that takes less of the longest's time has next to nothing to do."""


def typical_blocks(device: Device) -> pa.RecordBatch:
    """The blocks of one real launch for each kernel and number of blocks: that of median duration."""
    blocks = device.read(BLOCK_PMU, "task_id block_id sub_block_id time_ns")
    blocks = arrays.filter(blocks, (floats(blocks["time_ns"]) >= 0) & (floats(blocks["time_ns"]) < 2**53))
    kernels = device.read_kernels(["duration_ns", "block_num"]) if len(blocks) else _no_kernels(device)
    kernels = arrays.filter(kernels, np.isin(ints(kernels["task_id"]), ints(blocks["task_id"])))
    kernels = arrays.with_columns(kernels, op_name=common_names(kernels))
    alike, durations = Groups(kernels, ["op_name", "block_num"]), ints(kernels["duration_ns"])
    medians = np.lexsort((durations, alike.of_row))[np.cumsum(alike.counts) - 1 - alike.counts // 2]
    launches = arrays.with_columns(
        arrays.take(kernels.select(["op_name", "block_num", "task_id", "duration_ns"]), medians),
        launches=alike.counts,
        total_ns=alike.sums(durations),
    )
    rows = Index([ints(launches["task_id"])]).first([ints(blocks["task_id"])])
    blocks, launches = arrays.filter(blocks, rows != NO_ROW), arrays.take(launches, rows[rows != NO_ROW])
    return largest_first(arrays.with_columns(launches, **arrays.columns_of(blocks)))


def _no_kernels(device: Device) -> pa.RecordBatch:
    """Spares all other inputs a second reading of theirs."""
    return arrays.with_columns(device.kernels[:0], block_num=np.empty(0, np.int64))


def block_balance(device: Device) -> pa.RecordBatch:
    """A row for each of those launches and each kind of core, the kernel with the most time first."""
    blocks = typical_blocks(device)
    blocks = arrays.with_columns(blocks, core=arrays.map_text(blocks["sub_block_id"], _kind_of_core))
    keys = ["op_name", "block_num", "launches", "total_ns", "task_id", "duration_ns", "core"]
    groups, times = Groups(blocks, keys), floats(blocks["time_ns"]).round().astype(np.int64)
    in_order, lasts = groups.sorted(times), np.cumsum(groups.counts) - 1
    longest: Ints = in_order[lasts]
    means = groups.sums(times) / groups.counts
    return arrays.with_columns(
        groups.keys,
        blocks=groups.counts,
        idle_blocks=groups.sums((times < IDLE_SHARE * longest[groups.of_row]).astype(np.int64)),
        min_ns=in_order[lasts + 1 - groups.counts],
        median_ns=groups.quantile(in_order, 0.5),
        mean_ns=means,
        max_ns=longest,
        longest_block_id=arrays.take_column(blocks["block_id"], np.lexsort((times, groups.of_row))[lasts]),
        balance_ratio=arrays.from_numpy(share_of(groups.sums(times), longest * groups.counts), longest == 0),
    )


def _kind_of_core(sub_block: str) -> str:
    return sub_block.rstrip("0123456789")
