"""The kernels of a typical step, in order."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Ints, ints, span, take_ints
from .._base.groups import Groups
from .._base.index import NO_ROW, occurrence
from .._base.records import records
from .._view import Device, Launchers, common_names, waits_for_ranks
from .noise import variance_of_kernels
from .steps import Steps

DETAILS = ("input_shapes", "input_data_types", "input_formats", "task_type", "block_num")
UNNAMED = "(unnamed)"


class Template(NamedTuple):
    slots: pa.RecordBatch
    """A slot is the k-th call of a name in a step. `ns` and `calls` are its part in the typical step.

    Those that are `in_order` come first, as in one real step. A detail that varies by step is a range.
    """
    of_kernel: Ints
    """For each selected kernel its slot, if it counts."""
    steps: Steps


def template_of(steps: Steps) -> Template:
    device = steps.device
    rows = _in_order(steps)
    kernels, of_steps = arrays.take(_described(device), rows), steps.of_kernel[rows]
    slots = _slots(kernels, of_steps)
    examples = np.empty(len(slots.counts), np.int64)
    examples[slots.of_row[::-1]] = np.arange(len(rows))[::-1]  # Groups count in the order of first rows.
    details = {name: _ranges(kernels[name], slots) for name in DETAILS}
    weights, durations = steps.weights[of_steps], steps.durations[rows]
    shown, layers = arrays.take(kernels, examples), device.layers
    launchers, layer_calls = Launchers(device.reader, shown), layers.of_kernel[rows[examples]]
    of_kernel = np.full(len(device.kernels), NO_ROW)
    of_kernel[rows] = slots.of_row
    columns = arrays.batch_of(
        op_name=shown["op_name"],
        op_type=shown["op_type"],
        common_name=common_names(shown),
        **details,
        waits=waits_for_ranks(shown),
        operator=arrays.compacted(launchers.operators),
        module=launchers.module_paths,
        layer=take_ints(layers.numbers, layer_calls),
        is_backward=np.append(layers.is_backward, False)[layer_calls],
        layer_call=layer_calls,
        in_order=of_steps[examples] == of_steps[:1],
        calls=np.bincount(slots.of_row, weights).round(9).astype(np.float64),
        ns=np.bincount(slots.of_row, weights * durations).round().astype(np.int64),
        beside_ns=np.bincount(
            slots.of_row, weights * device.whole.communication.covered(*span(kernels))
        ).astype(np.int64),
        variance=variance_of_kernels(slots, durations),
    )
    return Template(columns, of_kernel, steps)


def _slots(kernels: pa.RecordBatch, steps: Ints) -> Groups:
    """Calls are counted by shape too, unless the shapes of their name change from step to step."""
    kinds, names = Groups(kernels, ["op_name", "input_shapes"]), ints(kernels["op_name"].indices) + 1
    in_steps = Groups(arrays.batch_of(kind=kinds.of_row, step=steps), ["kind", "step"]).keys
    steps_with = np.bincount(ints(in_steps["kind"]))
    is_rare = 2 * steps_with < np.count_nonzero(np.bincount(steps))
    keys = np.where(np.isin(names, names[is_rare[kinds.of_row]]), -1 - names, kinds.of_row)
    calls = occurrence(Groups(arrays.batch_of(key=keys, step=steps), ["key", "step"]).of_row)
    return Groups(arrays.batch_of(key=keys, call=calls), ["key", "call"])


def _ranges(text: pa.Array, slots: Groups) -> pa.Array:
    """For each slot its text, or the least and the greatest."""
    words = text.dictionary.to_pylist()
    order = sorted(range(len(words)), key=lambda code: (len(words[code]), words[code]))
    ranks = take_ints(np.argsort(order), ints(text.indices))
    least, greatest = np.full(len(slots.counts), len(words)), np.full(len(slots.counts), MISSING)
    np.minimum.at(least, slots.of_row[ranks != MISSING], ranks[ranks != MISSING])
    np.maximum.at(greatest, slots.of_row, ranks)
    codes = arrays.nullable(np.where(greatest == MISSING, MISSING, least * len(words) + greatest))
    return arrays.number_names(
        codes,
        lambda code: " to ".join(dict.fromkeys(words[order[rank]] for rank in divmod(code, len(words)))),
    )


def _described(device: Device) -> pa.RecordBatch:
    blocks = ints(device.read_kernels(["block_num"])["block_num"])
    known = arrays.nullable(np.where(blocks > 0, blocks, MISSING))
    return arrays.with_columns(device.kernels, block_num=arrays.number_names(known, str))


def _in_order(steps: Steps) -> Ints:
    """The kernels that count: first those of a step with the usual number; side streams after the main."""
    of_kernel, device = steps.of_kernel, steps.device
    rows = np.flatnonzero(np.append(steps.weights, 0)[of_kernel] > 0)
    if not len(rows):
        return rows
    counts = np.bincount(of_kernel[rows], minlength=steps.count)
    usual = np.flatnonzero(counts == np.bincount(counts[counts > 0]).argmax())
    example = usual[np.abs(steps.times[usual] - steps.typical_ns).argmin()]
    streams = np.where(device.is_on_main_stream, MISSING, ints(device.kernels["stream_id"]))
    return rows[np.lexsort((streams[rows], np.where(of_kernel[rows] == example, NO_ROW, of_kernel[rows])))]


def names_by_line(slots: pa.RecordBatch, lines: Ints) -> dict[int, list[str]]:
    """The distinct names of the slots that make up each line."""
    found = defaultdict(list)
    for row in records(Groups(arrays.batch_of(line=lines, name=slots["op_name"]), ["line", "name"]).keys):
        found[row["line"]].append(row["name"] or UNNAMED)
    return found
