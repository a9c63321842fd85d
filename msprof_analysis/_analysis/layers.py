"""Time by layer, and the kernels of a typical one."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, ints, share_of
from .._base.groups import Groups, rows_by
from .._base.index import NO_ROW
from .._view import DIRECTIONS, Device, common_names, waits_for_ranks

_LEAST_EXCESS, _DEVIATIONS = 0.2, 6
_PASS = ("kind", "direction")


def _executions(device: Device) -> tuple[pa.RecordBatch, Ints]:
    """A row for each execution of a layer that is selected whole, and for each kernel its row."""
    calls, kernels = device.layers, device.kernels
    count, inside = len(calls.numbers), calls.of_kernel != NO_ROW

    def sums(values: Ints) -> Ints:
        return np.bincount(calls.of_kernel[inside], values[inside], count).astype(np.int64)

    durations, step_rows = ints(kernels["duration_ns"]), np.full(count, NO_ROW)
    step_rows[calls.of_kernel[inside]] = device.kernel_step_rows[inside]
    rows = arrays.batch_of(
        kind=arrays.take_column(device.step_kinds, step_rows),
        direction=arrays.text(
            arrays.strings(DIRECTIONS), arrays.from_numpy(calls.is_backward.astype(np.int32))
        ),
        layer=calls.numbers,
        block=calls.blocks,
        kernels=sums(np.ones(len(kernels), np.int64)),
        total_ns=sums(durations),
        own_ns=sums(np.where(waits_for_ranks(kernels), 0, durations)),
    )
    is_whole = (
        ints(rows["kernels"]) == np.bincount(device.whole.layers.of_kernel + 1, minlength=count + 1)[1:]
    )
    places = np.where(is_whole, np.cumsum(is_whole) - 1, NO_ROW)
    return arrays.filter(rows, is_whole), arrays.take_ints(places, calls.of_kernel)


def time_by_layer(device: Device) -> pa.RecordBatch:
    calls, _ = _executions(device)
    layers = Groups(calls, [*_PASS, "layer", "block"])

    def medians(name: str) -> arrays.Floats:
        return layers.quantile(layers.sorted(ints(calls[name])), 0.5)

    totals, own = layers.sums(ints(calls["total_ns"])), medians("own_ns")
    usual, stands_out = np.zeros(len(own)), np.zeros(len(own), np.bool_)
    # A layer with other kernels, such as a dense one before the experts, is held against its like.
    for _, alike in rows_by(Groups(layers.keys, [*_PASS, "block"]).of_row):
        usual[alike] = np.median(medians("total_ns")[alike])
        excess = own[alike] - np.median(own[alike])
        stands_out[alike] = excess > max(
            _LEAST_EXCESS * np.median(own[alike]), _DEVIATIONS * np.median(np.abs(excess))
        )
    rows = arrays.with_columns(
        layers.keys,
        count=layers.counts,
        kernels=medians("kernels").round().astype(np.int64),
        total_ns=totals,
        share=share_of(totals, int(ints(device.kernels["duration_ns"]).sum())),
        median_ns=medians("total_ns"),
        usual_ns=usual,
        stands_out=stands_out,
    )
    return arrays.take(rows, np.lexsort((ints(rows["layer"]), Groups(rows, _PASS).of_row)))


def layer_kernels(device: Device) -> pa.RecordBatch:
    """For each block, its kernels in order, with their medians over the layers that have lost none."""
    calls, of_kernel = _executions(device)
    blocks, sizes = Groups(calls, [*_PASS, "block"]), ints(calls["kernels"])
    usual = np.array([np.bincount(sizes[own]).argmax() for _, own in rows_by(blocks.of_row)], np.int64)
    is_usual = np.append(sizes == usual[blocks.of_row], False)
    rows = np.flatnonzero(is_usual[of_kernel])
    rows = rows[np.argsort(of_kernel[rows], kind="stable")]
    call, kernels = of_kernel[rows], arrays.take(device.kernels, rows)
    places = arrays.with_columns(
        arrays.take(calls.select([*_PASS, "block"]), call),
        position=np.arange(len(rows)) - np.searchsorted(call, call),
        op_name=common_names(kernels),
        op_type=kernels["op_type"],
    )
    groups, durations = Groups(places, places.schema.names), ints(kernels["duration_ns"])
    found = arrays.with_columns(
        groups.keys, count=groups.counts, median_ns=groups.quantile(groups.sorted(durations), 0.5)
    )
    # Where the layers differ at a position, the most frequent kernel stands for it.
    positions, block_of = (
        Groups(found, [*_PASS, "block", "position"]),
        Groups(found, [*_PASS, "block"]).of_row,
    )
    order = np.lexsort((-groups.counts, ints(found["position"]), block_of))
    return arrays.take(found, order[np.diff(positions.of_row[order], prepend=MISSING) != 0])
