"""The difference between two runs, as parts that add up to it."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import bools, ints
from .._base.groups import Groups
from .._base.index import NO_ROW
from .._base.records import Record, records
from .change import (
    ADDED,
    IDLE,
    KERNEL_KINDS,
    OVERLAP,
    REMOVED,
    REPLACED,
    TRANSFER,
    WAITING,
    Amount,
    Change,
)
from .kernels import kernel_changes
from .matching import match
from .noise import DEVIATIONS, LEAST_SHARE, PAUSE_SHIFT, TOTAL_SHIFT, variance_of_mean
from .pauses import Parts, pauses_of, split_alike
from .roll_ups import roll_ups
from .steps import Steps
from .template import DETAILS, Template, template_of

_LEAST_LEFT = 0.1
"""Of changes that cancel out, less than this is left over by chance."""
_HIDDEN_SHIFT = 0.25
_UNSEEN = 0.1
"""Of a step. Stalls of the host move a mean by less."""


@dataclass(frozen=True)
class Explanation:
    parts: list[Change]
    """They add up to either step, so they include those that did not change."""
    roll_ups: dict[str, list[Record]]
    collectives: list[Counter[str]]
    """Of each run, those of a step by type and size."""
    layers: list[tuple[int, int]]
    """Of each run, how many a pass has, and the forward passes of a step."""
    hidden: Amount
    """The communication that compute hides."""
    host_ns: list[float | None]
    """For how long a step of each waits for launches, if its capture shows that."""

    @cached_property
    def changes(self) -> list[Change]:
        """The largest first."""
        changed = (own for own in self.parts if own.delta_ns or own.differences or own.kind == REPLACED)
        return sorted(changed, key=lambda own: (-abs(own.delta_ns), *sorted([own.before, own.after])))

    def total(self, *kinds: str) -> Amount:
        return Amount.of([own for own in self.parts if own.kind in kinds], TOTAL_SHIFT)

    @cached_property
    def step(self) -> Amount:
        """All parts as one. It is no noise if most of it is changes that are none."""
        kernels, *others = (
            self.total(*own) for own in (KERNEL_KINDS, (OVERLAP,), (TRANSFER, WAITING), (IDLE,))
        )
        step = Amount.of([kernels, *others])
        changes = [
            own for own in self.parts if not own.is_noise and (kernels.is_noise or not own.is_of_kernels)
        ]
        beyond = [own.delta_ns for own in changes] + [kernels.delta_ns] * (not kernels.is_noise)
        is_explained = 2 * sum(beyond) * np.sign(step.delta_ns) > abs(step.delta_ns)
        is_left_over = _LEAST_LEFT * max(map(abs, beyond), default=0) > abs(step.delta_ns)
        return replace(step, noise_ns=0) if is_explained and not is_left_over else step

    @property
    def has_same_work(self) -> bool:
        """Whether the device ran the same kernels and collectives."""
        is_other = (
            own.kind == REPLACED
            or (own.kind in (ADDED, REMOVED) and not own.is_noise)
            or set(own.differences) & set(DETAILS)
            for own in self.parts
        )
        return not any(is_other) and self.collectives[0] == self.collectives[1]

    @property
    def has_same_times(self) -> bool:
        """Whether the kernels took as long, and as much ran side by side."""
        of_kernels = (own for own in self.parts if own.is_of_kernels or own.kind == OVERLAP)
        return all(own.is_noise for own in (self.total(*KERNEL_KINDS), self.hidden, *of_kernels))


def explain(before: Steps, after: Steps) -> tuple[Explanation, Explanation | None]:
    """Of the median steps; and of the mean steps, if those show more."""
    pauses = [pauses_of(before), pauses_of(after)]
    medians = _explained(before, after, pauses)
    return medians, _of_means(before, after, pauses, medians)


def _explained(before: Steps, after: Steps, pauses: list[Parts]) -> Explanation:
    sides = [template_of(before), template_of(after)]
    matching = match(sides[0].slots, sides[1].slots)
    on_host = [own.get((IDLE, "host")) for own in pauses]
    pauses = split_alike(pauses)
    for own, steps in zip(pauses, (before, after), strict=True):
        own[OVERLAP, None] = steps.compute_ns - steps.kernel_ns
    typical = [_adding_up(side, own) for side, own in zip(sides, pauses, strict=True)]
    sides, step_ns = [side for side, _ in typical], max(before.typical_ns, after.typical_ns)
    parts = kernel_changes(sides, matching)
    for kind, cause in pauses[0]:
        old, new = (own[kind, cause] for _, own in typical)
        error = sqrt(sum(variance_of_mean(own[kind, cause]) for own in pauses))
        noise = max(PAUSE_SHIFT * max(abs(old), abs(new)), DEVIATIONS * error, 1)
        parts.append(Change(old, new, noise, LEAST_SHARE * step_ns, kind=kind, cause=cause))
    old, new = (int(ints(side.slots["beside_ns"]).sum()) for side in sides)
    return Explanation(
        parts,
        roll_ups(sides[0].slots, sides[1].slots, matching),
        _collectives([before, after]),
        [_layers(side.slots) for side in sides],
        Amount(old, new, max(_HIDDEN_SHIFT * max(old, new), 1), TOTAL_SHIFT * step_ns),
        [None if ns is None else side.steps.typical(ns) for side, ns in zip(sides, on_host, strict=True)],
    )


def _of_means(before: Steps, after: Steps, pauses: list[Parts], medians: Explanation) -> Explanation | None:
    """That of the mean steps, if it shows what the medians do not, such as work of every fourth step."""
    if all(abs(own.typical_ns - own.times.mean()) <= LEAST_SHARE * own.typical_ns for own in (before, after)):
        return None
    found = _explained(replace(before, is_mean=True), replace(after, is_mean=True), pauses)
    unseen, step = abs(found.step.delta_ns - medians.step.delta_ns), medians.step
    step_ns = min(step.before_ns, step.after_ns)
    known = {(own.kind, *own.before, *own.after) for own in medians.parts if not own.is_noise}
    has_more = any(
        own.is_of_kernels and not own.is_noise and (own.kind, *own.before, *own.after) not in known
        for own in found.parts
    )
    least_ns = LEAST_SHARE * step_ns if has_more else max(_UNSEEN * step_ns, abs(step.delta_ns) / 2)
    return found if unseen > least_ns else None


def _adding_up(side: Template, pauses: Parts) -> tuple[Template, dict[tuple[str, str | None], int]]:
    """In whole nanoseconds. The largest part takes up what rounding has left over."""
    others = [round(side.steps.typical(own)) for own in pauses.values()]
    ns = np.append(others, ints(side.slots["ns"]))
    ns[ns.argmax()] += side.steps.typical_ns - ns.sum()
    slots = arrays.with_columns(side.slots, ns=ns[len(others) :])
    return side._replace(slots=slots), dict(zip(pauses, ns.tolist(), strict=False))


def _collectives(sides: list[Steps]) -> list[Counter[str]]:
    keys = ["op_type", "data_type", "element_count"]
    keys = [key for key in keys if not any(own.device.collectives[key].null_count for own in sides)]
    found = []
    for steps in sides:
        groups = Groups(steps.device.collectives, keys)
        calls = np.bincount(groups.of_row, np.append(steps.weights, 0)[steps.of_collective]).round()
        names = [str(own).lower() for own in records(groups.keys)] if keys else [""] * len(calls)
        found.append(+Counter(dict(zip(names, map(int, calls), strict=True))))
    return found


def _layers(slots: pa.RecordBatch) -> tuple[int, int]:
    wanted = bools(slots["in_order"]) & ~bools(slots["is_backward"]) & (ints(slots["layer_call"]) != NO_ROW)
    layers, calls = (len(np.unique(ints(slots[name])[wanted])) for name in ("layer", "layer_call"))
    return layers, round(calls / max(layers, 1))
