"""OVERLAP_ANALYSIS: when each device computed, communicated, or did neither."""

import numpy as np

from ..._analysis import overlap
from ..._base import arrays
from .draft import Draft
from .fields import STAND_IN_DEVICE


def write_overlap(draft: Draft) -> None:
    written = 0
    for device in draft.profile.devices():
        device_id = STAND_IN_DEVICE if device.identity.device_id is None else device.device_id
        if not device.is_measured:
            if device.failed_tables:
                draft.warn(f"device {device_id} has no overlap analysis: its export is incomplete")
            continue
        for code, intervals in enumerate(overlap(device)):
            rows = {
                "id:key": np.arange(written, written := written + len(intervals)),
                "deviceId": np.full(len(intervals), device_id),
                "startNs:N": intervals.starts,
                "endNs:N": intervals.ends,
                "type": np.full(len(intervals), code),
            }
            draft.database.insert("OVERLAP_ANALYSIS", arrays.batch_of(**rows))
