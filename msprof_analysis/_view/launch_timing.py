"""What launches show about the capture itself: clocks that disagree, and gaps that the profiler causes."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.arrays import MISSING, Ints, ints, span
from .._base.index import NO_ROW, previous_in_group
from .launches import Launches

_LEAST_EARLY_SHARE, _FEWEST_EARLY = 0.01, 3
_CLOCK_NOISE_NS = 2_000
_FEWEST_GAPS = 20
_LEAST_FLOOR_NS = 20_000
_MOST_SPREAD = 1.3


class ClockSkew(NamedTuple):
    ns: int
    """By how much the host's clock is ahead, at least. 0 if nothing shows that it is."""
    early_kernels: int
    launched_kernels: int


def clock_skew(kernels: pa.RecordBatch, launches: Launches) -> ClockSkew:
    """No kernel can start before its launch does. A few that seem to are linked wrongly."""
    early_by = (launches.starts - ints(kernels["start_ns"]))[launches.starts != MISSING]
    if np.count_nonzero(early_by > _CLOCK_NOISE_NS) < max(_FEWEST_EARLY, _LEAST_EARLY_SHARE * len(early_by)):
        return ClockSkew(0, 0, len(early_by))
    early = early_by[early_by > 0]
    return ClockSkew(int(early[early <= 2 * np.quantile(early, 0.9)].max()), len(early), len(early_by))


def gap_floor(kernels: pa.RecordBatch, launch_ends: Ints, is_expected: bool) -> int:
    """The pause after every kernel, even where the next is queued; 0 if there is none.

    Without launches a steady host looks the same, so it then takes a switch with which a floor `is_expected`.
    """
    (starts, ends), has_launches = span(kernels), bool((launch_ends != MISSING).any())
    # Nearly every capture fails this, which saves it the rest.
    if not (has_launches or is_expected) or 2 * np.count_nonzero(
        starts[1:] - ends[:-1] >= _LEAST_FLOOR_NS
    ) < len(starts):
        return 0
    previous = previous_in_group(ints(kernels["stream_id"]))
    is_queued = previous != NO_ROW
    if has_launches:
        # The tasks of a graph share one launch, and wait for each other.
        is_queued &= (launch_ends != MISSING) & (launch_ends <= ends[previous])
        is_queued &= ints(kernels["model_id"]) == MISSING
    if len(gaps := (starts - ends[previous])[is_queued]) < _FEWEST_GAPS:
        return 0
    floor, usual = np.quantile(gaps, [0.05, 0.5], method="lower")
    return int(floor) if floor >= _LEAST_FLOOR_NS and usual <= _MOST_SPREAD * floor else 0
