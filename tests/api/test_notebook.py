import gc
import os

import pandas as pd
import pytest

import msprof_analysis as ma
from msprof_analysis.errors import CaptureWarning, InputError, UsageError
from msprof_analysis.processors import TaskProcessor

from ..support import TASK_DB, export, snapshot


def test_a_processor_returns_what_export_writes_and_writes_nothing(capture, tmp_path, out, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = snapshot(tmp_path)
    tasks = TaskProcessor(str(capture)).run()
    assert snapshot(tmp_path) == before
    assert tasks.attrs["dropped"] == {"before_collection_start": 2, "no_device_record": 2}
    pd.testing.assert_frame_equal(tasks, ma.export(capture, out).table("tasks"))
    pd.testing.assert_frame_equal(tasks, pd.read_parquet(out / "tasks"))
    assert (tasks["start_ns"].dtype, tasks["connection_id"].dtype) == ("int64", "Int64")


def test_a_failed_device_is_never_silent(capture, out):
    (capture / "device_0" / TASK_DB).write_text("junk")
    for load in (TaskProcessor(capture).run, lambda: export(capture, out).table("tasks")):
        with pytest.warns(CaptureWarning, match="device_0"):
            assert set(load()["device_id"]) == {1}
    with pytest.warns(CaptureWarning, match="incomplete"):
        assert not ma.export(capture, out).complete
    (capture / "device_1" / TASK_DB).write_text("junk")
    with pytest.raises(InputError, match="not a SQLite database"):
        TaskProcessor(capture).run()


def test_a_table_that_was_not_collected_is_empty_with_a_warning(capture):
    columns = list(TaskProcessor(capture).run())
    for path in capture.glob(f"*/{TASK_DB}"):
        path.unlink()
    with pytest.warns(CaptureWarning, match="not collected"):
        tasks = TaskProcessor(capture).run()
    assert (len(tasks), list(tasks)) == (0, columns)


def test_columns_come_in_the_order_asked(capture, out):
    ma.export(capture, out)
    frame = ma.open(out).table("tasks", columns=["task_type", "model_id"])
    assert (list(frame), frame["model_id"].dtype) == (["task_type", "model_id"], "Int64")


def test_a_wrong_name_gets_the_right_ones(capture, out):
    inventory = ma.export(capture, out)
    with pytest.raises(UsageError, match="it has: tasks"):
        inventory.table("task")
    with pytest.raises(UsageError, match=r"no column 'start'.*start_ns"):
        inventory.table("tasks", columns=["start"])


def test_open_takes_a_capture_and_cleans_up(capture):
    inventory = ma.open(capture)
    assert len(inventory.table("tasks")) == 282
    path = inventory.path
    del inventory
    gc.collect()
    assert not path.parent.exists()
    assert os.listdir(capture.parent) == [capture.name]


def test_an_inventory_shows_tables_rows_and_warnings(capture, out):
    (capture / "host/end_info").unlink()
    inventory = ma.export(capture.rename(capture.with_name("<script>")), out)
    for shown in (str(inventory), inventory._repr_html_()):
        assert all(part in shown for part in ("tasks", "282", "end_info"))
    assert "<script>" not in inventory._repr_html_()


def test_progress_rises_to_one(capture, out):
    shares = []
    ma.export(capture, out, progress=shares.append)
    assert shares == sorted(shares)
    assert 0 < shares[0] < shares[-1] == 1
