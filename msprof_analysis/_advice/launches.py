"""Hints for the author of a kernel, from the counters of `msprof op`. Nothing can be replayed there."""

from collections.abc import Iterator
from typing import NamedTuple

from .._analysis import PIPES, Queues
from .._base.records import Record, records
from .._base.wording import duration, percent, shortened
from .._summary import WORTH_SAYING, details_of, imbalance, sides_of
from .._view import Run

_LONG_NS = 20_000
"""A shorter kernel gains little from more cores, or from a pipeline that has to fill."""
_BUSY, _NOTABLE, _SCALAR = 0.8, 0.2, 0.5


class _Hint(NamedTuple):
    id: str
    evidence: str
    fix: str
    risk: str


def launch_hints(run: Run) -> list[Record]:
    """As the records of other hints. Each is told once, of the first device that has it."""
    found: dict[tuple[str, str], Record] = {}
    for device in (own for profile in run.profiles() for own in profile.devices() if own.is_measured):
        details, label = details_of(device, Queues(device), "kernel"), run.label_of(device.identity)
        for kernel in (own for own in records(details.kernels) if own["share"] >= WORTH_SAYING):
            for hint in _hints(kernel, sides_of(details, kernel)):
                text = f"{shortened(kernel['op_name'], 64)}: {hint.evidence}."
                row = device.identity._asdict() | hint._asdict() | {"evidence": text, "text": text}
                row |= {"gain_ns": None, "gain_share": None, "is_bound": False, "place": {}}
                row |= {"matches": kernel["count"], "kernel_ns": kernel["total_ns"], "measured_on": label}
                found.setdefault((hint.id, kernel["op_name"]), row | {"found_on": []})["found_on"].append(
                    label
                )
    return list(found.values())


def _hints(kernel: Record, sides: list[Record]) -> Iterator[_Hint]:
    if uneven := imbalance(sides):
        yield _Hint(
            "unequal_blocks",
            f"of its blocks, {uneven.text}. Even ones would save at most {duration(uneven.loss_ns)} of "
            f"{duration(uneven.duration_ns)}",
            "# In the tiling, cut the work into more and smaller pieces, and deal them to all blocks.",
            "Blocks that share the memory's bandwidth gain less. Smaller tiles cost more scalar work.",
        )
    if kernel["median_ns"] < _LONG_NS:
        return
    if sides and sides[0]["block_num"] == 1:
        yield _Hint(
            "one_block",
            f"it runs for {duration(kernel['median_ns'])} in one block, so the other cores are unused",
            "# Split the work by GetBlockIdx(), and launch as many blocks as there are cores.",
            "The input must be large enough to split, and a reduction needs a second step.",
        )
    busy = {kind: max(kernel[f"{pipe}_ratio"] or 0 for pipe in own) for kind, own in PIPES.items()}
    unit = max(("cube", "vector"), key=busy.__getitem__)
    if (
        min(busy[unit], busy["memory"]) >= _NOTABLE
        and max(busy.values()) < _BUSY
        and busy[unit] + busy["memory"] <= 1
    ):
        yield _Hint(
            "overlap_pipes",
            f"the {unit} unit is busy for {percent(busy[unit])} of the time and the busiest transfer for "
            f"{percent(busy['memory'])}, so they may be taking turns",
            "# Double-buffer the queues, so that the next tile loads while this one is computed.",
            "Each tile gets half the buffer. A loop of one or two tiles gains nothing.",
        )
    if kernel["limit"] == "scalar" and busy["scalar"] >= _SCALAR:
        yield _Hint(
            "scalar_work",
            f"the scalar unit is its busiest, at {percent(busy['scalar'])}",
            "# Replace loops over elements by vector instructions, and compute indices in the tiling.",
            "A block that waits for another may count as scalar work too.",
        )
