"""The views `kernels` and `profiles`."""

import pytest

import msprof_analysis as ma
from fixtures.samples import capture_path
from msprof_analysis.errors import UsageError

from ..inventories import at, cells, inventory_of, kernel
from ..support import ROOT

BINARY = "Mul_93b3f8e9594b4018902b635fff3a83c5_high_performance_210000000"


def test_a_kernel_has_its_counters_its_step_and_its_operator(out):
    inventory = inventory_of(
        out,
        ops=[
            kernel(30, 40, "late"),
            kernel(10, 20, "mm", connection_id=5),
            kernel(20, 25, "hcom", is_communication=True),
            kernel(9, 3, "impossible"),
        ],
        pmu=[{"start_ns": 10, "stream_id": 1, "aic_mac_ratio": 0.5}],
        steps=[at(0, 8, step_id=4, origin="host")],
        api_calls=[at(5, 6, connection_id=5)],
        framework_ops=[
            at(1, 7, op_id=0, name="aten::mm", kind="op", thread_id=1),
            at(2, 4, op_id=1, name="aclnnMm", kind="op", thread_id=1),
        ],
        framework_launches=[{"op_id": 1, "connection_id": 5, "start_ns": 5}],
    )
    columns = "op_name aic_mac_ratio step_id operator run layer module flops bytes"
    expected = [("mm", 0.5, 4, "aten::mm", ".", *[None] * 4), ("late", None, None, None, ".", *[None] * 4)]
    assert (
        cells(inventory.table("kernels"), columns)
        == cells(inventory.sql("FROM kernels"), columns)
        == expected
    )


@pytest.mark.parametrize(
    ("columns", "op_type"),
    [
        ({"op_name": "aclnnCat_TransposeAiCore_Transpose"}, "Transpose"),
        ({"op_name": "aclnnMm_MatMulCommon_MatMulV2", "op_type": "Recorded"}, "Recorded"),
        ({"op_name": None, "kernel_name": BINARY}, "Mul"),
        ({"op_name": "add_custom"}, "add_custom"),
        ({"op_name": None}, "KERNEL_AIVEC"),
    ],
)
def test_at_level_0_the_type_comes_from_the_name(out, columns, op_type):
    inventory = inventory_of(
        out, ops=[kernel(0, 1, task_type=None, resolved_task_type="KERNEL_AIVEC", **columns)]
    )
    for rows in (inventory.table("kernels"), ma.analysis.kernel_stats(inventory, by="type")):
        assert cells(rows, "op_type task_type") == [(op_type, "KERNEL_AIVEC")]


def test_sql_and_frames_give_the_same_rows():
    inventory = ma.open(capture_path("synthetic-910b-training"))
    for name in ("kernels", "profiles"):
        frame = inventory.table(name)
        in_sql = inventory.sql(f"FROM {name}")
        assert cells(in_sql, " ".join(in_sql)) == cells(frame, " ".join(frame))
    assert cells(frame, "run device_id chip source path") == [
        (".", own, "Ascend 910B", "sqlite", ".") for own in (0, 1)
    ]
    assert inventory.table("kernels", ["aic_total_cycles"]).count().tolist() == [inventory.tables["pmu"]]


def test_an_inventory_of_the_first_release_has_the_views():
    inventory = ma.open(ROOT / "fixtures/inventories/format-1")
    assert len(inventory.table("kernels")) == (~inventory.table("ops")["is_communication"]).sum() > 0


def test_a_name_that_is_put_together_still_finds_the_rows(out):
    inventory = inventory_of(out, ops=[kernel(0, 1)])
    assert inventory.sql("SELECT count(*) n FROM query_table('ker' || 'nels')")["n"].tolist() == [1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: ma.open(3), "takes an Inventory or a path, or a list of them, not 3"),
        (lambda _: ma.open([]), "the list of paths is empty"),
        (lambda _: ma.summary(None), "takes an Inventory or a path"),
        (lambda own: ma.summary(own.table("ops")), "or a list of them, not DataFrame"),
        (lambda own: ma.open([own.select(ranks=0)]), "a list takes whole inventories"),
        (lambda own: ma.export(own.path, "x", jobs="2"), "a whole number, not '2'"),
        (lambda own: ma.convert(own, "csv", "x", progress=1), "progress takes a function"),
        (lambda _: ma.export(None), "expected a path"),
        (lambda own: own.table(None), "it has: ops, kernels, profiles"),
        (lambda own: own.table("ops", columns=3), "columns takes the name of a column"),
        (lambda own: own.sql(None), "expected SQL"),
        (lambda own: ma.report(own, None), "expected a path"),
        (
            lambda own: ma.analysis.kernel_stats(own, by=["type"]),
            "the choices are: type, kernel, name, shape",
        ),
        (lambda own: ma.analysis.longest_gaps(own, count="3"), "count takes a whole number"),
    ],
)
def test_a_wrong_argument_says_what_is_taken(out, call, message):
    with pytest.raises(UsageError, match=message):
        call(inventory_of(out))
