"""The columns `flops` and `bytes` of `kernels`. Expected values are worked out by hand."""

import random

import pytest

from msprof_analysis import analysis
from msprof_analysis._view import Tensor, tensors

from ..inventories import cells, inventory_of
from ..shapes import device_tables, op

NZ = "ND;FRACTAL_NZ"
STATISTICS = "2,4,32,8"
SCORES = 2 * 4 * 32 * 48  # B x N x Sq x Skv


def forward(query, key, value=None, mask="", statistics=STATISTICS):
    return op(
        "FlashAttentionScore",
        f"{query};{key};{value or key};;;;{mask}",
        f"{statistics};{statistics};;{query}",
    )


def backward(query, key, between):
    inputs = f"{query};{key};{key};{query};{between};{STATISTICS};{STATISTICS};;{query}"
    return op("FlashAttentionScoreGrad", inputs, f"{query};{key};{key}", "FLOAT")


FLOPS = [
    (op("MatMulV2", "3,5;5,7;7", "3,7"), 210),
    (op("MatMulV3", "3,5;7,5", "3,7"), 210),
    (op("MatMul", "5,3;5,7", "3,7"), 210),
    (op("MatMul", "3,5;5,7", "21"), 210),
    (op("MatMulV2", "2,3,5;5,7", "6,7"), 420),
    (op("MatMulV2", "12,64;2,4,16,16", "12,32", formats=NZ), 2 * 12 * 64 * 32),
    (op("MatMulV2", "12,64;2,4,16,16", "12,32"), 2 * 12 * 64 * 32),
    (op("MatMulV2", "12,64;1,4,16,16", "12,4", formats=NZ), 2 * 12 * 64 * 4),
    (op("MatMulV2", "4,1,16,16;60,32", "12,32", formats="FRACTAL_NZ;ND"), 2 * 12 * 60 * 32),
    (
        op(
            "MatMul",
            "4,1,16,16;2,4,16,16",
            "2,1,16,16",
            formats="FRACTAL_NZ;FRACTAL_NZ",
            output_formats="FRACTAL_NZ",
        ),
        65_536,
    ),
    (op("BatchMatMulV2", "2,6,3,5;1,7,5", "2,6,3,7"), 12 * 210),
    (op("BatchMatMul", "5,3;6,5,7", "6,3,7"), 6 * 210),
    (op("TransposeBatchMatMul", "3,6,5;6,5,7", "3,6,7"), 6 * 210),
    (op("QuantBatchMatmulV3", "9,64;4,4,16,32;128", "9,128", "INT8", NZ), 2 * 9 * 64 * 128),
    (op("WeightQuantBatchMatmulV2", "9,64;64,16", "9,128", "FLOAT16;INT32"), 2 * 9 * 64 * 128),
    (op("GroupedMatmul", "9,64;8,64,128;;;;;;8", "9,128"), 2 * 9 * 64 * 128),
    (op("GroupedMatmul", "9,64;8,64,128", "9,128", formats=NZ), 2 * 9 * 64 * 128),
    (op("GroupedMatmul", "9,64;8,4,4,16,32", "9,128", "INT8", NZ), 2 * 9 * 64 * 128),
    (op("GroupedMatmul", "9,64;9,128;;;;;;8", "8,64,128"), 2 * 9 * 64 * 128),
    (op("GroupedMatmulSwigluQuant", "9,64;8,4,4,16,32", "9,64;9", "INT8", NZ), 2 * 9 * 64 * 128),
    (op("MatmulReduceScatter", "6,5;5,7", "3,7"), 420),
    (op("AllGatherMatmul", "3,5;5,7", "6,7;6,5"), 420),
    (op("Conv2D", "2,3,8,8;4,3,3,3", "2,4,6,6", output_formats="NCHW"), 2 * 72 * 108),
    (op("Conv2D", "2,8,8,3;3,3,3,4", "2,6,6,4", output_formats="NHWC"), 2 * 72 * 108),
    (op("Conv2DBackpropInput", "4;9,1,16,16;2,1,6,6,16", "2,1,8,8,16", formats=";;NC1HWC0:1"), 2 * 72 * 2304),
    (op("Conv2DBackpropFilter", "2,1,8,8,16;;2,1,6,6,16", "9,1,16,16", formats=";;NC1HWC0"), 2 * 72 * 2304),
    (op("Conv2DBackpropInputD", "9,1,16,16;2,1,6,6,16", "2,1,8,8,16", formats=";NC1HWC0"), 2 * 72 * 2304),
    (op("Conv3DV2", "1,4,1,8,8,16;27,1,16,16", "1,2,1,6,6,16", output_formats="NDC1HWC0"), 2 * 72 * 6912),
    (forward("2,4,32,16", "2,4,48,16"), SCORES * 64),
    (forward("2,32,4,16", "2,48,2,16"), SCORES * 64),
    (forward("2,32,64", "2,48,16"), SCORES * 64),
    (forward("32,2,64", "48,2,64"), SCORES * 64),
    (forward("2,4,32,24", "2,1,48,24", "2,1,48,16"), SCORES * 80),
    (forward("2,4,32,16", "2,4,48,16", mask="2,1,32,48"), SCORES * 64),
    (forward("2,4,32,16", "2,4,32,16", mask="2048,2048"), 2 * 4 * 32 * 32 * 32),
    (forward("32,2,64", "48,2,64", mask="1,1,32,48", statistics="2048"), SCORES * 64),
    (backward("2,4,32,16", "2,2,48,16", ""), SCORES * 160),
    (backward("32,2,64", "32,2,64", "2048,2048"), 2 * 4 * 32 * 32 * 80),
    (backward("32,2,64", "32,2,64", ";;;2048,2048"), 2 * 4 * 32 * 32 * 80),
    (forward("64,4,16", "64,4,16", mask="2048,2048", statistics="64,4,8"), None),
    (forward("32,2,64", "48,2,64", statistics="2048"), None),
    (op("FusedInferAttentionScore", "4,8,128;900,128,128;900,128,128", "4,8,128"), None),
    (op("matmul_kernel", "3,5;5,7", "3,7"), None),
    (op("Add", "3,5;3,5", "3,5"), None),
    (op("MatMulV2", "3,5;6,7", "3,7"), None),
    (op("MatMulV2", "-1,5;5,7", "-1,7"), None),
    (op("MatMulV2", "3,5;5,7", None), None),
    (op("MatMulV2", None, None), None),
    (op("MatMulV2", f"{2**40},{2**40};{2**40},{2**40}", f"{2**40},{2**40}"), None),
    (op("BatchMatMul", "6,3,5;6,5,7", "2,3,7"), None),
    (op("Conv2D", "2,3,8,8;4,3,3,3", "2,4,6,6"), None),
]
BYTES = [
    (op("Mul", "10;", "10"), 40),
    (op("Cast", "5;3", "5", "DT_INT4;BOOL"), 3 + 3 + 3),
    (op("GatherV2", "1000,8;5;1", "5,8", "FLOAT;INT32;INT64"), 320 + 20 + 8),
    (op("StridedSliceD", "1000", "10"), 40),
    (op("IndexPutV2", "1000,8;5,8;5", "1000,8", "FLOAT;FLOAT;INT64"), 320 + 40),
    (op("ScatterNdUpdate", "1000,8;5,1;5,8", "1000,8", "FLOAT;INT64;FLOAT"), 320 + 40),
    (op("ReshapeAndCache", "5,8;5,8;900,8;900,8;5", None, "DT_BF16;" * 4 + "INT32"), 320 + 20),
    (op("ZerosLike", "10", "10"), 20),
    (op("ApplyAdamWV2", "10;10;10;10;1", None, "FLOAT"), 280),
    (op("MaxPoolGradWithArgmaxV1", "1,2,4,4,16;1,2,2,2,16;1,32,9,9,1,16", "1,2,4,4,16"), 2 * 1440),
    (op("GroupedMatmul", "2,4;8,4,6", "2,6"), 2 * (8 + 48 + 12)),
    (op("MemSet", "10", "10"), None),
    (op("PagedAttention", "4,8,64;900,128,2,64", "4,8,64"), None),
    (op("Add", "10;10", "10", "FLOAT;DT_NEW"), None),
    (op("Add", "10;1e3", "10"), None),
    (op("Add", "9" * 5000, "10"), None),
    (op("Add", None, None), None),
]


@pytest.mark.parametrize(("column", "cases"), [("flops", FLOPS), ("bytes", BYTES)])
def test_the_work_of_each_type(out, column, cases):
    inventory = inventory_of(out, **device_tables(*(row for row, _ in cases)))
    expected = [(row["op_type"], row["input_shapes"], value) for row, value in cases]
    assert cells(inventory.table("kernels"), f"op_type input_shapes {column}") == expected


def test_slots_keep_their_positions():
    found = tensors("2,3;;x;4", "DT_BF16;FLOAT;FLOAT", "ND")
    assert found[:2] == [Tensor((2, 3), "DT_BF16", "ND"), Tensor((), "FLOAT", None)]
    assert [(own.elements, own.size_bytes) for own in found] == [(6, 12), (0, 0), (None, None), (4, None)]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_no_shape_is_too_odd(out):
    choose = random.Random(0)
    sizes = ["0", "1", "1", "8", "8", "16", "2048", "-1", "", str(2**39), str(2**70)]

    def changed(shapes):
        slots = (shapes or "").split(";")[: choose.choice([1, 2, 20, 20, 20])]
        slots[choose.randrange(len(slots))] = ",".join(choose.choices(sizes, k=choose.randrange(7)))
        return ";".join(slots)

    rows = [
        row | {side: changed(row[side]), "ns": 10_000}
        for row, _ in (FLOPS + BYTES) * 40
        for side in ("input_shapes", "output_shapes")
    ]
    shapes = analysis.roofline(inventory_of(out, **device_tables(*rows)))
    assert shapes["flops"].min() > 0
    assert shapes["bytes"].min() > 0
    assert shapes["peak_share"].max() <= 1
