"""The work of real kernels, against values worked out by hand and against what the chip can do."""

import numpy as np
import pytest

import msprof_analysis as ma
from msprof_analysis._analysis import Roofline
from msprof_analysis._api import opened

from .captures import reference

pytestmark = pytest.mark.filterwarnings("ignore::msprof_analysis.errors.CaptureWarning")

# By position in rank 0: the FLOPs, the bytes, and the percentage of its type's peak.
KERNELS = {
    10: (14_332_723_200, 25_117_440, 51.3),
    2: (11_993_907_200, 76_409_088, 21.5),
    152: (14_332_723_200, 25_116_688, 53.3),
    157: (14_332_723_200, 25_116_688, 77.6),
    39: (2_415_919_104, 152_715_264, 7.3),
    45: (262_144_000, 17_040_288, 5.2),
    83: (1_073_741_824, 68_157_440, 39.9),
    91: (2_415_919_104, 152_698_880, 37.6),
    0: (-1, 70_647_808, np.nan),
    86: (-1, 134_217_728, np.nan),
    94: (-1, 301_989_888, np.nan),
    183: (-1, 733_210_080, np.nan),
}
# The cube cores and the MHz, and whether the shapes of every cube kernel give its FLOPs.
CAPTURES = {
    "captures/310b-2024/capture": (1, 1224, None),
    "captures/910b-2025/capture": (20, 1650, None),
    "captures/910b-matmul/capture": (20, 1650, False),
    "captures/910b-mix-aicpu/capture": (20, 1650, None),
    "captures/torch-qwen/capture": (24, 1800, False),
    "captures/training-2rank/capture": (24, 1800, True),
    "captures/training-2rank-rerun/capture": (24, 1800, True),
    "cases/real/counter-groups": (20, 1800, True),
    "cases/real/decode-steps": (None, 1800, None),
    "cases/real/moe-excerpt": (24, 1800, False),  # Its GroupedMatmul's buffer is half empty.
    "cases/real/training-2023": (24, 1850, True),
    "cases/real/training-2rank-text": (24, 1800, True),
    "cases/real/triton-msprof": (24, 1800, False),
    "cases/real/triton-steps": (24, 1800, False),
    "cases/real/two-ranks-2023": (24, 1850, True),
}


def devices_of(inventory):
    return [own for run in opened(inventory).runs for profile in run.profiles() for own in profile.devices()]


def test_the_kernels_of_a_training_step(out):
    inventory = ma.export(reference("captures/training-2rank/capture"), out).select(ranks=0)
    [device] = devices_of(inventory)
    roofline = Roofline(device)
    totals = roofline.totals(np.ones(len(device.kernels), bool))
    assert (totals["flops"], totals["unknown_share"], roofline.is_cube.sum()) == (147_618_856_960, 0, 23)
    assert inventory.table("kernels")["flops"].sum() == 147_618_856_960

    starts = sorted(inventory.table("ops")["start_ns"])
    rows = np.searchsorted(device.kernels["start_ns"].to_numpy(), [starts[place] for place in KERNELS])
    flops, moved, percents = map(list, zip(*KERNELS.values(), strict=True))
    assert (roofline.flops[rows].tolist(), roofline.bytes[rows].tolist()) == (flops, moved)
    shares = roofline.compute_ns / device.kernels["duration_ns"].to_numpy()
    assert 100 * shares[rows] == pytest.approx(percents, abs=0.05, nan_ok=True)


@pytest.mark.parametrize("path", CAPTURES)
def test_no_kernel_exceeds_its_peak(path, out):
    cores, mhz, is_all_known = CAPTURES[path]
    unknown_shares = []
    for device in devices_of(ma.export(reference(path), out)):
        roofline, durations = Roofline(device), device.kernels["duration_ns"].to_numpy()
        assert (roofline.peaks.cube_cores, roofline.peaks.mhz) == (cores, mhz)
        unknown_shares.append(roofline.totals(np.ones(len(durations), bool))["unknown_share"])
        assert not (roofline.compute_ns > durations).any()
        assert not (roofline.memory_ns > durations).any()
    # A figure above the peak would be null, so it matters as much that none is lost.
    assert {share == 0 for share in unknown_shares if share is not None} == {is_all_known} - {None}
