"""Whether a stage of a pipeline, or some ranks of a stage, have so much more work that the others wait."""

from collections import defaultdict
from statistics import fmean, median
from typing import NamedTuple

from ..._base.records import Record
from .matching import Matching
from .sequences import Participant

_HEAVY_RATIO, _AS_HEAVY = 1.1, 0.95
_LEAST_SAVING = 0.02
_SAME_PROGRAM = 0.1


class Imbalance(NamedTuple):
    heavy: Record
    lighter: list[Record]
    victim: Record
    loads: list[int]
    """The compute of every stage, in a step or in all."""
    ratio: float
    """Of the heavy stage's load to the median of the lighter ones."""
    saving_ns: float
    """What an even split would take off the heavy stage's compute."""


def imbalance_of(stages: list[Record]) -> Imbalance | None:
    """Among the rows of `stage_rows`."""
    if len(stages) < 2:
        return None
    loads, least_ratio = _loads(stages)
    heavy, most = stages[loads.index(max(loads))], max(loads)
    lighter = [own for own, load in zip(stages, loads, strict=True) if load < _AS_HEAVY * most]
    if not lighter or not (usual := median(load for load in loads if load < _AS_HEAVY * most)):
        return None
    victim = max(lighter, key=lambda own: own["exposed_communication_ns"] / own["window_ns"])
    extra, saving = (heavy["compute_ns"] * (1 - own / most) for own in (usual, fmean(loads)))
    # Ranks that were profiled for different times differ in compute too, but then nobody waits for it.
    waits = victim["exposed_communication_ns"] - heavy["exposed_communication_ns"] >= extra / 2
    if not waits or most < least_ratio * usual or saving < _LEAST_SAVING * victim["window_ns"]:
        return None
    return Imbalance(heavy, lighter, victim, loads, most / usual, saving)


def _loads(stages: list[Record]) -> tuple[list[int], float]:
    """The compute of each stage, and the ratio from which one is heavier than another."""
    counts = [own["steps"] for own in stages]
    if min(counts) and max(counts) - min(counts) <= 1:
        return [own["step_compute_ns"] for own in stages], _HEAVY_RATIO
    # While a pipeline fills or drains, one stage is some micro-batches ahead of another.
    batches = max(min(own["sends_and_receives"] for own in stages) / 2, 1)
    doubt = 2 * (len(stages) - 1) / batches if any(own["is_cut"] for own in stages) else 0
    return [own["compute_ns"] for own in stages], _HEAVY_RATIO * (1 + doubt) ** 2


def slow_peers(matching: Matching) -> dict[Participant, float]:
    """Those that take clearly longer outside communication than their stage's fast ranks, with the ratio.

    Where several are equally slow, none is late for the others, and all of them hold the rest up.
    """
    stages, found = defaultdict(list), dict[Participant, float]()
    for own in {sequence.participant for group in matching.shared_groups for sequence in group}:
        if own.has_kernels:
            stages[matching.stages.get(own)].append(own)
    for members in stages.values():
        fast = sorted(members, key=_own_ns)[(len(members) - 1) // 4]
        alike = (own for own in members if abs(own.kernels - fast.kernels) <= _SAME_PROGRAM * fast.kernels)
        found |= {own: _own_ns(own) / max(_own_ns(fast), 1) for own in alike}
    return {own: ratio for own, ratio in found.items() if ratio >= _HEAVY_RATIO}


def _own_ns(participant: Participant) -> int:
    return participant.compute_ns + participant.free_ns
