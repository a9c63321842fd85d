"""The analyses against the framework's and msprof's own figures."""

import csv
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal

import pytest

import msprof_analysis as ma
from msprof_analysis import analysis

from .captures import each_answer, each_capture, nanoseconds, official_csv, official_rows

OURS = [
    "compute_ns",
    "communication_ns",
    "exposed_communication_ns",
    "hidden_communication_ns",
    "free_ns",
    "window_ns",
]


@each_capture("capture/**/analysis.db")
def test_the_breakdown_equals_the_frameworks_to_the_nanosecond(case):
    query = "SELECT computing, communication, communication_not_overlapped, overlapped, free, stage"
    query += " FROM StepTraceTime"
    theirs = []
    for path in sorted(case.glob("capture/**/analysis.db")):
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
            theirs += [[round(Decimal(str(us)) * 1000) for us in row] for row in database.execute(query)]
    inventory = ma.open(case / "capture")
    assert [
        [device[name] for name in OURS] for device in ma.summary(inventory).to_dict()["devices"]
    ] == theirs
    if "steps" in inventory.tables:
        assert analysis.time_by_step(inventory)[OURS].to_numpy().tolist() == theirs


@each_answer("msprof.db")
def test_communication_equals_msprofs_and_compute_differs_only_as_documented(case, inventory):
    query = "SELECT deviceId, type, sum(endNs - startNs), count(*) FROM OVERLAP_ANALYSIS GROUP BY 1, 2"
    theirs = {(device, kind): (total, count) for device, kind, total, count in official_rows(case, query)}
    if not theirs:
        pytest.skip("the official db has no overlap analysis")
    counts_other_tasks = "auxiliary_ops" in inventory.tables or inventory.table("ops")["op_name"].isna().any()
    for device in analysis.time_by_device(inventory).itertuples():
        for kind, ours in enumerate([device.compute_ns, device.communication_ns]):
            if kind or not counts_other_tasks:
                total, intervals = theirs.get((device.device_id, kind), (0, 0))
                assert ours == pytest.approx(total, abs=4 * intervals)  # It cuts each duration to whole ns.


def assert_same_statistics(ours, theirs, count, total, least, most):
    assert ours.keys() == theirs.keys()
    for key, row in theirs.items():
        mine = ours[key]
        assert mine.count == int(row[count]), key
        # The official figures rest on durations with fractions of a nanosecond.
        assert mine.total_ns == pytest.approx(nanoseconds(row[total]), abs=4 * mine.count), key
        assert [mine.min_ns, mine.max_ns] == pytest.approx(
            [nanoseconds(row[least]), nanoseconds(row[most])], abs=4
        )


@each_answer("op_statistic.csv")
def test_kernel_statistics(case, inventory):
    theirs = {
        (int(row["Device_id"]), row["OP Type"], row["Core Type"]): row
        for row in official_csv(case, "op_statistic")
    }
    listed = Counter(row["OP Type"] for row in official_csv(case, "op_summary"))
    counted = Counter(row["OP Type"] for row in theirs.values() for _ in range(int(row["Count"])))
    # On some synthetic captures the official statistics leave out a kernel that the official summary lists.
    compared = {name for name in counted if counted[name] == listed[name]}
    compared -= set(inventory.table("ops").query("is_communication")["op_type"])
    stats = analysis.kernel_stats(inventory, by="type")
    ours = {(r.device_id, r.op_type, r.task_type): r for r in stats.itertuples() if r.op_type in compared}
    theirs = {key: row for key, row in theirs.items() if key[1] in compared}
    assert ours
    assert_same_statistics(ours, theirs, "Count", "Total Time(us)", "Min Time(us)", "Max Time(us)")


@each_capture("capture/*/*/op_statistic.csv")
def test_kernel_statistics_from_a_csv(case):
    for path in case.glob("capture/*/*/op_statistic.csv"):
        with path.open(newline="") as file:
            theirs = {(row["OP Type"], row["Core Type"]): row for row in csv.DictReader(file)}
        ours = {
            (row.op_type, row.task_type): row
            for row in analysis.kernel_stats(path.parent, by="type").itertuples()
        }
        assert_same_statistics(ours, theirs, "Count", "Total Time(us)", "Min Time(us)", "Max Time(us)")
        assert {key: 100 * row.share for key, row in ours.items()} == pytest.approx(
            {key: float(row["Ratio(%)"]) for key, row in theirs.items()}, abs=2e-3
        )


@each_answer("api_statistic.csv")
def test_host_call_statistics(case, inventory):
    theirs = {
        (row["Level"].replace("hccl", "communication"), row["API Name"]): row
        for row in official_csv(case, "api_statistic")
    }
    ours = {(row.level, row.name): row for row in analysis.host_call_stats(inventory).itertuples()}
    assert_same_statistics(ours, theirs, "Count", "Time(us)", "Min(us)", "Max(us)")


@each_answer("communication_statistic.csv")
def test_collective_statistics(case, inventory):
    theirs = {
        (int(row["Device_id"]), row["OP Type"]): row for row in official_csv(case, "communication_statistic")
    }
    fused = inventory.table("comm_ops").query("origin == 'mc2'")["op_type"]  # Officially left out.
    stats = analysis.collective_stats(inventory)
    ours = stats[~stats["op_type"].isin(fused)].groupby(["device_id", "op_type"])
    merged = ours.agg({"count": "sum", "total_ns": "sum", "min_ns": "min", "max_ns": "max"})
    assert_same_statistics(
        {row.Index: row for row in merged.itertuples()},
        theirs,
        "Count",
        "Total Time(us)",
        "Min Time(us)",
        "Max Time(us)",
    )


@each_capture("capture")
def test_every_capture_has_a_summary_of_one_screen_that_adds_up(case):
    inventory = ma.open(case / "capture")
    summary = ma.summary(inventory)
    lines = repr(summary).splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100
    data = summary.to_dict()
    for row in data["devices"] + data["steps"]:
        assert row["compute_ns"] + row["exposed_communication_ns"] + row["free_ns"] == row["window_ns"]
    for row in data["devices"]:
        causes = [row[f"free_{cause}_ns"] for cause in ("host", "wait", "other_tasks", "unknown")]
        assert (sum(causes), min(causes) >= 0) == (row["free_ns"], True)
