"""The changes of kernels that both runs have: a line for each kernel and shape."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._analysis import Counters
from .._base import arrays
from .._base.arrays import Floats, Ints, floats, ints, take_ints
from .._base.groups import Groups
from .._base.index import NO_ROW
from .._base.records import Record, records
from .._base.wording import percent
from .._comparing import frequency_of
from .alignment import Pairs
from .change import FASTER, SLOWER, WAITING, Change
from .noise import noise_of_kernels
from .template import DETAILS, UNNAMED, Template, names_by_line

_SIDES = ("before", "after")
_FEW_KERNELS = 8
_OTHER_RATIO, _OTHER_OVERLAP = 0.1, 0.25


def changes_of_pairs(
    sides: list[Template], pairs: Pairs, calls: Floats, ns: list[Ints], least_ns: float
) -> Iterator[Change]:
    """`calls` and `ns` are those of each pair, as far as both runs have them."""
    old, new = (arrays.take(side.slots, rows) for side, rows in zip(sides, pairs, strict=True))
    keys = {
        f"{side} {name}": own[name]
        for side, own in zip(_SIDES, (old, new), strict=True)
        for name in ("common_name", "op_type", *DETAILS)
    }
    lines = Groups(arrays.batch_of(**keys, waits=old["waits"]), [*keys, "waits"])
    before, after = map(lines.sums, ns)
    variances = floats(old["variance"]) + floats(new["variance"])
    counts, of_lines = (np.bincount(lines.of_row, own).astype(np.float64) for own in (calls, variances))
    noise = noise_of_kernels(np.maximum(before, after), counts, of_lines)
    # One layer of many may have changed, and be lost in the sum of all.
    apart, slot_noise = np.abs(ns[1] - ns[0]), noise_of_kernels(np.maximum(*ns), calls, variances)
    largest, by_size = np.zeros(len(noise), np.int64), np.argsort(apart, kind="stable")
    largest[lines.of_row[by_size]] = by_size
    stands_out = (apart > np.maximum(2 * slot_noise, least_ns))[largest] & (lines.counts > 1)
    stands_out &= 2 * (ns[1] - ns[0])[largest] * np.sign(after - before) > np.abs(after - before)
    noise = np.where(stands_out, np.minimum(noise, slot_noise[largest]), noise)
    families = Groups(lines.keys, [f"{side} common_name" for side in _SIDES])
    beyond = families.sums(np.abs(after - before) * (np.abs(after - before) >= noise))[families.of_row]
    # In a benchmark, every kernel is there for a reason.
    is_small = (beyond < least_ns) & (len(families.counts) > _FEW_KERNELS)
    names = [names_by_line(own, lines.of_row) for own in (old, new)]
    pipes = [_pipes(side, rows, lines) for side, rows in zip(sides, pairs, strict=True)]
    frequencies = [frequency_of(side.steps.device) for side in sides]
    beside = [
        arrays.share_of(*(lines.sums(ints(own[name])) for name in ("beside_ns", "ns"))) for own in (old, new)
    ]
    for line, key in enumerate(records(lines.keys)):
        change = Change(
            int(before[line]),
            int(after[line]),
            float(noise[line]),
            least_ns=least_ns * is_small[line].item(),
            kind=WAITING if key["waits"] else SLOWER if after[line] > before[line] else FASTER,
            cause="ranks" if key["waits"] else None,
            before=[key["before op_type"] or UNNAMED],
            after=[key["after op_type"] or UNNAMED],
            before_names=names[0][line],
            after_names=names[1][line],
            count=round(float(counts[line]), 2),
            input_shapes=key["after input_shapes"] or key["before input_shapes"],
            differences=_differences(key),
            place=_place(new, int(largest[line]), len(names[1][line])) if stands_out[line] else None,
        )
        if not change.is_noise:
            change.differences |= _conditions(
                frequencies, [own[line] for own in pipes], [own[line] for own in beside]
            )
        yield change


def _pipes(side: Template, rows: Ints, lines: Groups) -> list[Record]:
    of_slot = np.full(len(side.slots), NO_ROW)
    of_slot[rows] = lines.of_row
    counters = Counters(side.steps.device, take_ints(of_slot, side.of_kernel), len(lines.counts))
    return records(arrays.batch_of(**counters.limits()).select(["limit", "limit_ratio"]))


def _differences(key: Record) -> dict[str, list[str]]:
    values = {name: [key[f"{side} {name}"] for side in _SIDES] for name in DETAILS}
    return {name: own for name, own in values.items() if all(own) and own[0] != own[1]}


def _conditions(
    frequencies: list[float | None], pipes: list[Record], beside: list[float]
) -> dict[str, list[str]]:
    """What may explain a change, though it is no change of the program."""
    found = {}
    if all(frequencies) and len(set(frequencies)) > 1:
        found["frequency_mhz"] = [f"{own:.0f}" for own in frequencies]
    if abs(beside[1] - beside[0]) >= _OTHER_OVERLAP:
        found["beside_collectives"] = [percent(own) for own in beside]
    one, other = pipes
    if (one["limit"] and other["limit"]) and (
        one["limit"] != other["limit"] or abs(one["limit_ratio"] - other["limit_ratio"]) >= _OTHER_RATIO
    ):
        found["busiest_pipe"] = [f"{own['limit']} {percent(own['limit_ratio'])}" for own in pipes]
    return found


def _place(slots: pa.RecordBatch, row: int, names: int) -> str | None:
    [slot] = records(slots[row : row + 1])
    if names > 1:
        return str(slot["op_name"])
    layer = f"{'backward ' * slot['is_backward']}layer {slot['layer']}"
    return layer if slot["layer"] >= 0 else slot["module"]
