"""Where a device's time goes."""

import numpy as np
import pandas as pd

from .._base.arrays import Ints
from .._view.device import DeviceRows
from .._view.profile import nullable, span
from .._view.steps import step_windows


def split(device: DeviceRows, starts: Ints, ends: Ints) -> dict[str, Ints]:
    """For any windows. Compute, exposed communication and free time add up to each."""
    compute, communication, busy = (
        part.covered(starts, ends) for part in (device.compute, device.communication, device.busy)
    )
    return {
        "window_ns": ends - starts,
        "compute_ns": compute,
        "communication_ns": communication,
        "exposed_communication_ns": busy - compute,
        "hidden_communication_ns": communication - (busy - compute),
        "free_ns": ends - starts - busy,
    }


def time_by_device(device: DeviceRows) -> pd.DataFrame:
    busy = device.busy
    starts, ends = (busy.starts[:1], busy.ends[-1:]) if len(busy) else (np.full(1, -1), np.full(1, -1))
    return pd.DataFrame(
        {"start_ns": nullable(starts), "end_ns": nullable(ends), **split(device, starts, ends)}
    )


def time_by_step(device: DeviceRows) -> pd.DataFrame:
    steps = step_windows(device).drop(columns="on_host")
    return steps.assign(**split(device, *span(steps)))
