"""The devices whose time goes elsewhere than that of the others."""

import numpy as np
import pyarrow as pa

from ..._base.arrays import TEXT
from ..._base.records import Record
from ..results import device_rows
from .matching import Matching

_FEWEST_DEVICES = 3
_OUTLYING_SHARE, _OUTLYING_DEVIATIONS = 0.1, 5


def outliers(matching: Matching) -> pa.RecordBatch:
    """The farthest first. Communication is left out: a rank has more or less of it because of the others."""
    devices = list(matching.participants)
    rows: list[Record] = []
    for part in ("compute", "free") if len(devices) >= _FEWEST_DEVICES else ():
        times = np.array([getattr(device, f"{part}_ns") for device in devices])
        usual, window = int(np.median(times)), np.median([device.window_ns for device in devices])
        distances = np.abs(times - usual)
        limit = max(_OUTLYING_SHARE * window, _OUTLYING_DEVIATIONS * np.median(distances))
        rows += [
            devices[row].identity._asdict() | {"part": part, "time_ns": int(times[row]), "usual_ns": usual}
            for row in np.flatnonzero(distances > limit)
        ]
    rows.sort(key=lambda row: -abs(row["time_ns"] - row["usual_ns"]))
    return device_rows(rows, part=TEXT, time_ns=pa.int64(), usual_ns=pa.int64())
