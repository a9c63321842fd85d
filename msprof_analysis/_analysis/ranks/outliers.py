"""The devices whose time goes elsewhere than that of the others."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..._base.arrays import TEXT
from ..._base.records import Record
from ..results import device_rows
from .matching import Matching
from .sequences import Participant

_FEWEST_DEVICES = 3
_OUTLYING_SHARE, _OUTLYING_DEVIATIONS = 0.1, 5


def outliers(matching: Matching) -> pa.RecordBatch:
    """The farthest first. Communication is left out: a rank has more or less of it because of the others."""
    rows: list[Record] = []
    for stage in dict.fromkeys(map(matching.stages.get, matching.participants)):
        peers = [
            own for own in matching.participants if own.has_kernels and matching.stages.get(own) == stage
        ]
        rows += _among(peers) if len(peers) >= _FEWEST_DEVICES else ()
    rows.sort(key=lambda row: -abs(row["time_ns"] - row["usual_ns"]))
    return device_rows(rows, part=TEXT, time_ns=pa.int64(), usual_ns=pa.int64())


def _among(devices: list[Participant]) -> Iterator[Record]:
    for part in ("compute", "free"):
        times = np.array([getattr(device, f"{part}_ns") for device in devices])
        usual, window = int(np.median(times)), np.median([device.window_ns for device in devices])
        distances = np.abs(times - usual)
        limit = max(_OUTLYING_SHARE * window, _OUTLYING_DEVIATIONS * np.median(distances))
        for row in np.flatnonzero(distances > limit):
            yield devices[row].identity._asdict() | {
                "part": part,
                "time_ns": int(times[row]),
                "usual_ns": usual,
            }
