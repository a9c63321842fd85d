"""The raw decoder against Huawei's parser."""

from collections import Counter

import pandas as pd
import pytest

import msprof_analysis as ma

from ..comparing import assert_same_frames, with_linked_calls
from ..support import counts, lasting, rows
from ..windowed import assert_same_in_windows
from .captures import each_capture, official_id, official_rows

LOGS = "capture/**/data/[sh][tw][at][rs]*.data.*slice_0"


@pytest.fixture
def decoded(case, out):
    return ma.export(case / "capture", out, source="raw")


@each_capture(LOGS)
def test_every_table_equals_the_parsers(case, decoded, inventory):
    assert decoded.tables.keys() == inventory.tables.keys()
    parsed_long_ago = inventory.table("host_tasks")["thread_id"].isna().all()
    is_310b = decoded.manifest["profiles"][0]["chip_code"] == 7
    for name in inventory.tables:
        ours, theirs = with_linked_calls(decoded, name), with_linked_calls(inventory, name)
        ignore = ["thread_id", "kernel_name"] if parsed_long_ago and name != "api_calls" else []
        if is_310b and name in ("tasks", "host_tasks"):  # That parser linked kernels only.
            ignore.append("connection_id")
        if name == "core_frequency":  # The parser stored some changes twice.
            ours, theirs = ours.drop_duplicates(), theirs.drop_duplicates()
        if name in ("tasks", "ops") and counts(inventory, "flagged", name).get("negative_start"):
            theirs = theirs[theirs["duration_ns"] < 10**15]
        if name == "comm_steps" and (unknown := theirs["bandwidth_bytes_per_s"] == -1e9).any():
            key = ["stream_id", "task_id"]  # The Python parser gives up on some RDMA payloads.
            ours = ours[
                ~pd.MultiIndex.from_frame(ours[key]).isin(pd.MultiIndex.from_frame(theirs[unknown][key]))
            ]
            theirs = theirs[~unknown]
        # The parser of 2024 lacked a correction of 2 µs. The next test has a fresh parse of those captures.
        assert_same_frames(ours, theirs, slack_ns=2100 if is_310b else 4, ignore=ignore)


@each_capture(LOGS, "official/msprof.db")
def test_tasks_are_within_4_ns_of_a_fresh_parse(case, decoded):
    query = "SELECT streamId, taskId, contextId, startNs, endNs FROM TASK WHERE endNs - startNs < 1e15"
    theirs = sorted(
        (stream, task, official_id(context) or 0, *span)
        for stream, task, context, *span in official_rows(case, query)
    )
    columns = ("stream_id", "task_id", "context_id", "start_ns", "end_ns")
    ours = sorted(
        (stream, task, context or 0, *span)
        for stream, task, context, *span in rows(decoded, "tasks", *columns)
    )
    assert [row[:3] for row in ours] == [row[:3] for row in theirs]
    assert (
        max(
            abs(a - b)
            for mine, other in zip(ours, theirs, strict=True)
            for a, b in zip(mine, other, strict=True)
        )
        <= 4
    )


@each_capture("capture/**/data/hwts.data.*slice_0")
def test_an_end_log_without_a_start_is_counted_as_lost(decoded, inventory):
    assert counts(decoded, "dropped")["lost_start_log"] == counts(inventory, "flagged")["negative_start"] == 1
    assert decoded.tables["tasks"] == inventory.tables["tasks"] - 1


@each_capture(LOGS)
def test_every_run_gives_the_same_inventory(case, decoded, tmp_path):
    again = ma.export(case / "capture", tmp_path / "again", source="raw", jobs=1)
    assert lasting(again.manifest) == lasting(decoded.manifest)
    assert rows(again, "tasks") == rows(decoded, "tasks")
    assert rows(again, "api_calls") == rows(decoded, "api_calls")


@each_capture(LOGS)
def test_windows_and_temporary_files_change_nothing(case, decoded, tmp_path):
    assert_same_in_windows(case / "capture", tmp_path, max(2, decoded.tables["tasks"] // 7))


@each_capture(LOGS, "capture/**/kernel_details.csv", "capture/**/ascend_pytorch_profiler.db")
@pytest.mark.parametrize(
    ("source", "columns"),
    [
        ("db", "device_id op_name start_ns end_ns block_num stream_id task_id context_id model_id op_type"),
        ("csv", "device_id op_name start_ns end_ns block_num op_type task_type"),
    ],
)
def test_the_frameworks_exports_give_the_same_ops(case, decoded, tmp_path, source, columns):
    imported = ma.export(case / "capture", tmp_path / source, source=source)
    assert imported.manifest["profiles"][0]["source"] == source
    wanted = ["profile_id", *columns.split()]
    assert Counter(rows(imported, "ops", *wanted)) == Counter(rows(decoded, "ops", *wanted))


@each_capture("capture/*/host/data/*api_event.data.slice_0", "capture/*/device_0/start_info.0")
def test_host_calls_are_decoded_with_or_without_device_data(case, decoded):
    stored = sum(path.stat().st_size for path in case.glob("capture/*/host/data/*api_event.data.slice_?"))
    events_that_close_a_call = int((decoded.table("api_calls")["level"] == "model").sum())
    assert (
        decoded.tables["api_calls"] + sum(counts(decoded, "dropped", "api_calls").values())
        == stored // 40 - events_that_close_a_call
    )
