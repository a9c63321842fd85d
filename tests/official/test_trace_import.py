"""Official traces against the databases and CSVs of the same runs."""

import pytest

import msprof_analysis as ma
from msprof_analysis import analysis

from ..comparing import assert_same_frames, with_linked_calls
from ..support import export
from .captures import reference

_SPAN = "start_ns end_ns"
_TASK = f"device_id stream_id task_id context_id batch_id model_id connection_id {_SPAN}"
_COLUMNS = {
    "ops": f"{_TASK} op_name task_type grid_dim block_dim",
    "auxiliary_ops": f"{_TASK} op_name task_type",
    "api_calls": f"name level call_type item thread_id {_SPAN}",
    "comm_ops": f"device_id op_name group_name origin data_type element_count alg_type retried {_SPAN}",
    "markers": f"message domain event_type thread_id payload_value {_SPAN}",
    "step_trace": f"device_id model_id iteration_id forward_start_ns backward_end_ns {_SPAN}",
    "core_frequency": "device_id timestamp_ns frequency_mhz die_id",
}


@pytest.mark.parametrize(
    "name", ["910b-level1", "910b-mix-aicpu", "synthetic-hccl", "synthetic-all-tables", "synthetic-chip-950"]
)
def test_a_trace_gives_the_rows_of_the_databases(name, export_once, out):
    case = reference(f"captures/{name}")
    ours, inventory = export(case / "official/msprof.json.gz", out), export_once(case)
    compared = [table for table in _COLUMNS if table in inventory.tables and len(inventory.table(table))]
    assert "ops" in compared
    for table in compared:
        columns = _COLUMNS[table].split()
        frames = (with_linked_calls(own, table)[columns].drop_duplicates() for own in (ours, inventory))
        assert_same_frames(*frames, slack_ns=1)


def test_the_steps_of_collectives(export_once, out):
    case = reference("captures/synthetic-all-tables")
    columns = "device_id stream_id task_id step_type plane_id local_rank remote_rank size_bytes link_type"
    columns = f"{columns} transport_type notify_id group_name op_name {_SPAN}".split()
    ours, theirs = (
        own.table("comm_steps", columns=columns)
        for own in (export(case / "official/msprof.json.gz", out), export_once(case))
    )
    # The trace lacks a collective that began before the collection, and so its name.
    theirs.loc[theirs["op_name"].str.contains("_-1_"), ["op_name", "group_name"]] = None
    assert_same_frames(ours, theirs, slack_ns=1)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_trace_alone_tells_what_its_csv_tells(rank):
    folder = reference(f"cases/real/training-2rank-text/rank{rank}_ascend_pt/ASCEND_PROFILER_OUTPUT")
    trace, csv = (ma.open(folder / name) for name in ("trace_view.json", "kernel_details.csv"))
    for table, count in (("ops", 187), ("comm_ops", 4)):
        frames = [own.table(table, columns=["op_name", "start_ns", "duration_ns"]) for own in (trace, csv)]
        assert len(frames[0]) == count
        assert_same_frames(*frames, slack_ns=1)
    ours, theirs = (
        analysis.time_by_device(own).filter(regex="^(compute|exposed|free).*_ns") for own in (trace, csv)
    )
    assert ours.shape[1] == 3
    assert (ours - theirs).abs().max(axis=None) <= 4
    assert len(trace.table("comm_steps").dropna(subset="op_name")) == 296
    assert (trace.table("framework_ops")["kind"] == "op").sum() == 860
    assert trace.table("kernels")["operator"].notna().all()


@pytest.mark.parametrize(
    ("case", "kernels", "total_ns", "others"),
    [
        ("real/timeline-2023", 1390, 67_133_537, {"tasks": 4900, "comm_ops": 10, "step_trace": 10}),
        ("real/triton-steps", 10, 888_420, {"steps": 10, "framework_ops": 60}),
        ("real/triton-msprof", 9, 40_604, {}),
        ("faults/trace-json-only", 3, 264_506, {}),
    ],
)
@pytest.mark.parametrize("source", ["auto", "trace"])
def test_published_traces(out, case, kernels, total_ns, others, source):
    inventory = export(reference(f"cases/{case}"), out, source=source)
    durations = inventory.table("kernels")["duration_ns"]
    assert (len(durations), durations.sum()) == (kernels, pytest.approx(total_ns, abs=3))
    assert {table: len(inventory.table(table)) for table in others} == others
    assert not inventory.manifest["warnings"]
