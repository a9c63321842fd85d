"""The time of a step in which no kernel runs: transfer, waiting, and idle time by its cause."""

import numpy as np

from .._analysis import Queues
from .._base.arrays import MISSING, Ints, ints, span
from .._base.index import NO_ROW
from .._base.intervals import Intervals
from .change import IDLE, TRANSFER, WAITING
from .steps import Steps

Parts = dict[tuple[str, str | None], Ints]
"""By kind and cause, the time in each step."""

_MOSTLY = 0.9


def pauses_of(steps: Steps) -> Parts:
    """Split as far as the capture allows."""
    return _communication(steps, _knows_transfers(steps)) | _idle(steps, _knows_launches(steps))


def split_alike(sides: list[Parts]) -> list[Parts]:
    """A better record of one run must not look like a change, so what only one can tell has no cause."""
    alike: list[Parts] = [{} for _ in sides]
    for merged, own in zip(alike, sides, strict=True):
        for (kind, cause), ns in own.items():
            is_shared = all((kind, cause) in other for other in sides)
            key = (kind, cause) if is_shared else (IDLE if kind == IDLE else WAITING, None)
            merged[key] = merged.get(key, 0) + ns
    return alike


def _knows_launches(steps: Steps) -> bool:
    starts = steps.device.kernel_launches.starts
    return bool(2 * np.count_nonzero(starts != MISSING) > len(starts))


def _knows_transfers(steps: Steps) -> bool:
    device = steps.device
    durations = ints(device.collectives["duration_ns"]) * (steps.of_collective != NO_ROW)
    return bool(durations[device.collective_parts.transfers != MISSING].sum() >= _MOSTLY * durations.sum())


def _communication(steps: Steps, splits: bool) -> Parts:
    if not splits:
        return {(WAITING, None): steps.exposed_ns}
    whole = steps.device.whole
    (_, ends), transfers = span(whole.collectives), whole.collective_parts.transfers.clip(min=0)
    # Data move once all ranks are there, so at the end of a collective.
    moving = steps.covered((Intervals.of(ends - transfers, ends) & whole.communication) - whole.compute)
    return {(TRANSFER, None): moving, (WAITING, "ranks"): steps.exposed_ns - moving}


def _idle(steps: Steps, knows_host: bool) -> Parts:
    if not steps.counts_idle:
        return {}
    gaps = Queues(steps.device.whole).device_gaps
    starts, ends = span(gaps)
    windows = np.searchsorted(steps.starts, starts, "right") - 1
    windows[ends > steps.ends[windows]] = NO_ROW

    def total(cause: str) -> Ints:
        sums = np.bincount(windows + 1, ints(gaps[f"{cause}_ns"]), len(steps.starts) + 1)
        return steps.by_step(sums[1:].astype(np.int64))

    parts: Parts = {(IDLE, cause): total(cause) for cause in ("profiler", *("host", "wait") * knows_host)}
    if knows_host:
        parts[IDLE, "other_tasks"] = steps.free_ns - steps.covered(Intervals.of(starts, ends))
    return parts | {(IDLE, "unknown" if knows_host else None): steps.free_ns - sum(parts.values())}
