"""Runs, selections and views on the reference captures."""

import pytest

import msprof_analysis as ma
from msprof_analysis import analysis

from .captures import each_answer, each_capture


@each_answer("op_summary.csv")
def test_kernels_by_operator_in_sql_are_those_of_the_analysis(case, inventory):
    query = "SELECT coalesce(operator, '') o, sum(duration_ns) ns FROM kernels GROUP BY ALL"
    by_operator = analysis.time_by_operator(inventory).fillna({"operator": ""}).groupby("operator")
    assert dict(inventory.sql(query).to_numpy().tolist()) == by_operator["total_ns"].sum().to_dict()


@each_answer("op_summary.csv")
def test_every_row_of_counters_of_a_kernel_is_in_the_view(case, inventory):
    if "pmu" not in inventory.tables:
        pytest.skip("no counters were collected")
    metric = next(name for name, values in inventory.table("pmu").iloc[:, 9:].items() if values.notna().any())
    ids = ["device_id", "stream_id", "task_id", "context_id", "batch_id", "start_ns"]
    same = " AND ".join(f"k.{name} IS NOT DISTINCT FROM p.{name}" for name in ids)
    query = f"SELECT k.{metric} AS viewed, p.{metric} AS stored FROM kernels k LEFT JOIN pmu p ON {same}"
    both = inventory.sql(query)
    assert both["stored"].notna().any()
    assert both["viewed"].equals(both["stored"])


@each_capture("capture")
def test_every_capture_is_one_run(case):
    assert ma.open(case / "capture").runs == ["."]
