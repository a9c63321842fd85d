"""What counts a device's steps, and how long one takes."""

import numpy as np

from .._base import arrays
from .._base.arrays import MISSING, ints
from .._base.index import NO_ROW
from .._comparing import WHOLE_STEP, MeasuredSteps, work_of_steps
from .._view import Device
from .robust import mean_of_cycles, relative_error


def once_in_a_step(device: Device) -> list[str]:
    """The kernels that every step has, and that run least often in it."""
    steps, names = device.whole.kernel_step_rows, device.whole.kernels["op_name"]
    count = int(np.count_nonzero(np.bincount(steps + 1)[1:]))
    calls = np.bincount(ints(names.indices)[steps != NO_ROW] + 1, minlength=1)[1:] / max(count, 1)
    if not (is_regular := calls >= WHOLE_STEP).any():
        return []
    rows = np.flatnonzero(is_regular & (calls * WHOLE_STEP <= calls[is_regular].min()))
    return sorted(arrays.take_column(names.dictionary, rows).to_pylist())


def step_times(device: Device, steps: MeasuredSteps) -> tuple[dict[str, float], float]:
    """The totals about the time of a step, and the relative error of their median."""
    marks, (first, last) = device.marks, work_of_steps(device)
    are_neighbours = (last[1:] != MISSING) & (last[:-1] != MISSING)
    to_next, from_previous = np.append(are_neighbours, False), np.append(False, are_neighbours)
    totals, error = {}, 0.0
    for prefix, is_prefill in (("prefill_", True), ("", False)):
        if not len(rows := steps.rows[steps.is_prefill[steps.rows] == is_prefill]):
            continue
        times = last[rows] - first[rows]
        totals[f"{prefix}window_ns"] = float(np.median(times))
        # The last step has no pause after it. If it is the only one measured, the pause before it stands in.
        after, before = rows[to_next[rows]], rows[from_previous[rows]]
        periods = first[after + 1] - first[after] if len(after) else last[before] - last[before - 1]
        if len(periods) and not is_prefill:
            times = periods
            totals["period_ns"] = float(np.median(periods))
            if not steps.is_prefill.any():  # A server also waits for requests.
                totals["mean_period_ns"] = float(periods.clip(max=np.sort(periods)[-2:][0]).mean())
                totals |= {"cycle_period_ns": ns} if (ns := mean_of_cycles(periods)) else {}
        error = relative_error(times)
    if "period_ns" not in totals and arrays.bools(marks["on_host"]).all():
        totals["host_window_ns"] = float(
            np.median((ints(marks["end_ns"]) - ints(marks["start_ns"]))[steps.rows])
        )
    return totals, error
