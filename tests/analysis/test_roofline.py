"""Peaks, and kernels against them. Expected values are worked out by hand."""

import numpy as np
import pytest

from msprof_analysis import analysis
from msprof_analysis._analysis import Roofline, check_chip
from msprof_analysis._base.setup import Setup
from msprof_analysis.errors import UsageError

from ..inventories import cells, inventory_of
from ..shapes import device_of, device_tables, op

MIB = 2**20
SQUARE = ("MatMulV2", "1024,1024;1024,1024", "1024,1024")  # 2**31 FLOPs, on 3 * 2**20 elements.
ATTENTION = ("FlashAttentionScore", "1,2,1024,64;" * 3 + ";;;1024,1024", "1,2,1024,8;1,2,1024,8;;1,2,1024,64")
UNRECORDED = {"setup": Setup()}


@pytest.fixture
def make(out):
    return lambda *ops, **facts: inventory_of(out, **device_tables(*ops, **facts))


def test_a_matmul_against_the_peaks(make):
    # 20 cores at 1,800 MHz do 294,912 FLOPs in a nanosecond.
    inventory = make(op(*SQUARE, ns=20_000, mac=(0.5, 600_000), block_num=16), cores=20)
    roofline = Roofline(device_of(inventory))
    assert roofline.peaks[:6] == (20, 40, 1800, 294.912e12, 1.6e12, 192 * MIB)
    own = [roofline.flops, roofline.bytes, roofline.rate, roofline.blocks, roofline.mac_cycles]
    assert [values[0] for values in own] == [2**31, 6 * MIB, 8192, 16, 300_000]
    times = [roofline.compute_ns[0], roofline.memory_ns[0], roofline.attainable_ns[0]]
    assert times == pytest.approx([7281.78, 0, 8566.80], abs=0.01)
    columns = "count total_ns flops bytes flops_per_s bytes_per_s flops_per_byte peak_share wasted_ns"
    expected = (1, 20_000, 2**31, 6 * MIB, 107.3742e12, 314.5728e9, 341.3333, 0.364089, 11_433)
    assert cells(analysis.roofline(inventory), columns) == [pytest.approx(expected, rel=1e-5)]
    assert cells(analysis.roofline(inventory), "bound peak_flops_per_s") == [("compute", 294.912e12)]


def test_shapes_are_ranked_by_waste(make):
    large = ("Add", "67108864;67108864", "67108864")  # 384 MiB, which take 335,544 ns at 1,200 GB/s.
    inventory = make(
        op("Mul", "8;8", "8", ns=1_500),
        op("Mul", "8;8", "8", ns=900),
        op("matmul_kernel", "8,8;8,8", "8,8", ns=9_000_000),
        op("MatMulV2", "1,4096;4096,4096", "1,4096", ns=30_000),  # 33,570,816 bytes take 27,976 ns.
        op("MoeDistributeDispatch", "8", "8", ns=5_000_000),
        op(*large, ns=400_000),
    )
    assert cells(analysis.roofline(inventory), "op_type count bound wasted_ns") == [
        ("Add", 1, "memory", 64_456),
        ("MatMulV2", 1, "memory", 2_024),
        ("Mul", 2, "memory", 500),
        ("matmul_kernel", 1, None, None),
        ("MoeDistributeDispatch", 1, "memory", None),
    ]
    assert Roofline(device_of(inventory)).memory_ns[-1] == pytest.approx(192 * MIB / 1600)


def test_totals_state_the_unknown_share(make):
    inventory = make(
        op(*SQUARE, ns=30_000),
        op("PagedAttention", "4,8,64;900,128,2,64", "4,8,64", ns=6_000),
        op("fused_block", "8,8", "8,8", ns=4_000, mac=(0.6, 1000)),
        op("UpsampleBilinear2d", "1,3,8,8", "1,3,16,16"),
        op("AttentionUpdate", "8,8", "8,8", task_type="AI_VECTOR_CORE"),
    )
    roofline = Roofline(device_of(inventory))
    assert roofline.is_cube.tolist() == [True, True, True, False, False]
    ideal_ns = pytest.approx(2**31 / 353_894.4)
    assert roofline.totals(np.ones(5, bool)) == {"flops": 2**31, "ideal_ns": ideal_ns, "unknown_share": 0.25}
    assert roofline.totals(np.arange(5) > 0) == {"flops": None, "ideal_ns": None, "unknown_share": 1}
    assert roofline.totals(np.arange(5) > 2) == {"flops": None, "ideal_ns": None, "unknown_share": None}
    assert len(roofline.shapes(np.zeros(5, bool))) == 0


def test_sums_do_not_overflow(make):
    huge = op("MatMulV2", "1048576,1048576;1048576,1048576", "1048576,1048576", ns=10**13)
    inventory = make(*[huge] * 5, profile={"end_ns": None})
    assert Roofline(device_of(inventory)).totals(np.ones(5, bool))["flops"] == 5 * 2**61
    assert cells(analysis.roofline(inventory), "flops flops_per_s") == [(None, pytest.approx(2**61 / 1e4))]


CONVOLUTION = ("Conv2D", "1,1,8,8,8;1,1,16,8", "1,2,8,8,8")
IMAGES = {"formats": "NC1HWC0;FRACTAL_Z", "output_formats": "NC1HWC0"}
CAUSAL = (ATTENTION[0], "1,2,1024,64;" + "1,2,4096,64;" * 2 + ";;;2048,2048", ATTENTION[2])  # 2**31 in full.
GROUPED = ("GroupedMatmul", "1024,1024;4,1024,1024", "1024,1024")


@pytest.mark.parametrize(
    ("row", "flops", "rate"),
    [
        (op(*SQUARE, "FLOAT"), 2**31, 2048),
        (op(*SQUARE, "FLOAT", hf32_eligible=True), 2**31, 4096),
        (op(*SQUARE, "FLOAT", mac=(0.6, 2**20)), 2**31, 4096),
        (op(*SQUARE, "FLOAT", ns=15_000), 2**31, 4096),
        (op(*SQUARE, "FLOAT", mac=(0.4, 2**20)), None, 2048),
        (op(*CONVOLUTION, "FLOAT", **IMAGES), 16_384, 4096),
        (op(*CONVOLUTION, "FLOAT", **IMAGES, hf32_eligible=False), 16_384, 2048),
        (op(*SQUARE, hf32_eligible=True), 2**31, 8192),
        (op(*SQUARE, ns=6_000), None, 8192),
        (op(*SQUARE, ns=0), None, 8192),
        (op(*SQUARE, mac=(0.0, 0)), 2**31, 8192),  # Counters that were not read.
        (op(*SQUARE, mac=(0.002, 110_000_000)), 2**31, 8192),  # Rounded from 0.0024.
        (op("QuantBatchMatmulV3", *SQUARE[1:], "INT8", ns=6_000), 2**31, 16_384),
        (op("WeightQuantBatchMatmulV2", *SQUARE[1:], "DT_BF16;INT8"), 2**31, 8192),
        (op(*SQUARE, "DT_NEW"), 2**31, 0),
        (op(*GROUPED, mac=(0.1, 2**20)), None, 8192),
        (op(*GROUPED, "FLOAT", mac=(0.6, 2**20)), None, 2048),
        (op(*ATTENTION, mac=(0.9, 80_000)), 2**29, 8192),
        (op(*ATTENTION, mac=(0.9, 40_000)), 2**28, 8192),
        (op(*ATTENTION, ns=1_000), 2**28, 8192),
        (op(*ATTENTION, mac=(0.9, 20_000)), None, 8192),
        (op(*CAUSAL), None, 8192),
        (op(*CAUSAL, mac=(0.9, 400_000)), 7 * 2**28, 8192),
        (op(*CAUSAL, mac=(0.9, 50_000)), 2**28, 8192),
    ],
)
def test_disproved_flops_are_corrected_or_null(make, row, flops, rate):
    inventory = make(row)
    roofline = Roofline(device_of(inventory))
    assert (roofline.flops[0], roofline.rate[0]) == (flops or -1, rate)
    assert roofline.is_plain_float[0] == (rate == 2048 and row["op_type"] != "Conv2D")
    assert cells(inventory.table("kernels"), "flops") == [(flops,)]


def test_a_selection_keeps_the_peaks_of_the_whole(make):
    inventory = make(op(*SQUARE, block_num=24), op("Mul", "8;8", "8"), profile=UNRECORDED)
    roofline = Roofline(device_of(inventory.select(start_ms=1.5)))
    assert (roofline.peaks.cube_cores, roofline.bytes.tolist()) == (24, [48])


STREAMING = ("Add", "268435456;268435456", "268435456")  # 1,536 MiB.
# 16 blocks for 10 us at 1,650 MHz, of the 20 us of 20 cores.
COUNTERS = {"aic_total_cycles": 264_000, "aic_total_time_ns": 10_000, "cube_utilization_percent": 40}
COUNTED = op(*SQUARE, ns=20_000, block_num=16, counters=COUNTERS)
CSV = {"profile": UNRECORDED | {"chip": None}, "mhz": []}


@pytest.mark.parametrize(
    ("row", "facts", "chip", "expected", "said"),
    [
        (op(*SQUARE), {"mhz": [800, 1850, 1400]}, None, (24, 1850, 1600), "as on the 910B1"),
        (op(*SQUARE), {"mhz": [800]}, None, (24, 1850, 1600), "no reliable frequency"),
        (op(*SQUARE), {"mhz": [800]}, "910B2", (24, 1800, 1600), "no reliable frequency"),
        (op(*SQUARE), {}, "910B4", (24, 1800, 800), "not the 20"),
        (op(*SQUARE, block_num=22), {"profile": UNRECORDED}, None, (24, 1800, 1600), "block counts"),
        (op(*SQUARE, block_num=16), {"profile": UNRECORDED}, None, (20, 1800, 1600), "block counts"),
        (op(*SQUARE, block_num=16), {"profile": UNRECORDED}, "910B2", (24, 1800, 1600), ""),
        (op(*SQUARE, block_num=256), {"profile": UNRECORDED}, None, (None, 1800, 1600), "peak is unknown"),
        (op(*STREAMING, ns=2_000_000), {"cores": 20, "mhz": [1650]}, None, (20, 1650, 800), "name the chip"),
        (op(*STREAMING, ns=1_200_000), {"cores": 20, "mhz": [1650]}, None, (20, 1650, 1600), "910B4-1"),
        (op(*STREAMING, ns=5_000), {"cores": 20, "mhz": [1650]}, None, (20, 1650, 800), "910B4;"),
        (COUNTED, CSV, None, (20, 1650, 800), "910B4"),
        (op(*SQUARE), CSV, None, (None, None, None), "name the chip"),
        (op(*SQUARE), CSV, "Ascend910_9382", (24, 1800, 1600), "1800 MHz is assumed"),
        (op(*SQUARE), CSV, "910A", (32, 1000, None), "bandwidth is unknown."),
    ],
)
def test_peaks_come_from_the_best_evidence(make, row, facts, chip, expected, said):
    peaks = Roofline(device_of(make(row, **facts)), chip).peaks
    cores, mhz, bandwidth = expected
    assert (peaks.cube_cores, peaks.mhz, peaks.memory_bytes_per_s) == (
        cores,
        mhz,
        bandwidth and bandwidth * 1e9,
    )
    assert peaks.flops_per_s == (cores and cores * mhz * 8192e6)
    assert said in " ".join(peaks.assumed) if said else not peaks.assumed


@pytest.mark.parametrize(
    ("name", "variant"),
    [("ascend 910b4_1", "910B4-1"), ("Ascend910-9382", "910_9382"), ("Ascend950PR_9579", "950PR_957x")],
)
def test_a_chip_is_named_in_any_style(make, name, variant):
    assert Roofline(device_of(make(op(*SQUARE))), name).peaks.variant == variant


@pytest.mark.parametrize("name", ["910B", "", "H100", 910])
def test_an_unknown_chip_is_refused_with_the_choices(name):
    for refuse in (check_chip, lambda chip: analysis.roofline("no such input", chip)):
        with pytest.raises(UsageError, match="910B2, 910B2C"):
            refuse(name)
