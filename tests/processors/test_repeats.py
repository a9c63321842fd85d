"""Which tasks repeat the time of others."""

import random

import pytest

from msprof_analysis._processors import context

from ..support import UPTIME_NS, bare_capture, counts, export, rows, task


def at(start, duration, is_repeat=False, **ids):
    return task(start_time=UPTIME_NS + start, duration=duration, connection_id=start, **ids), is_repeat


TASKS = [
    at(10, 20, True),
    at(12, 15, context_id=0),
    # The replays of that launch. The second lost its sub-task, and starts as the first ends.
    at(100, 20, True),
    at(105, 15, context_id=0),
    at(120, 20),
    at(200, 50, True),
    at(201, 20, context_id=0),
    at(225, 20, context_id=1),
    # At the same time as those sub-tasks, but another launch.
    at(202, 40, task_id=2),
    at(203, 40, stream_id=2),
    # A sub-task whose parent is lost.
    at(300, 5, task_id=3, context_id=0),
    at(400, 5, task_id=4),
]


@pytest.mark.parametrize("batch_rows", [1, 2, 3, 5, 100])
@pytest.mark.parametrize("order", ["by time", "parents first", "sub-tasks first", "shuffled"])
def test_a_parent_is_marked_wherever_its_sub_tasks_are_stored(tmp_path, out, monkeypatch, batch_rows, order):
    monkeypatch.setattr(context, "BATCH_ROWS", batch_rows)
    keys = {
        "by time": lambda row: row["start_time"],
        "parents first": lambda row: -row["context_id"],
        "sub-tasks first": lambda row: row["context_id"],
        "shuffled": lambda row: random.Random(row["start_time"]).random(),
    }
    tasks = sorted(TASKS, key=lambda pair: keys[order](pair[0]))
    early = task(start_time=1, task_id=9)
    capture = bare_capture(tmp_path / "capture", [early, *(row for row, _ in tasks)])
    inventory = export(capture, out, tables=["tasks"])
    expected = [(row["connection_id"], is_repeat) for row, is_repeat in tasks]
    assert rows(inventory, "tasks", "connection_id", "is_repeat") == expected
    assert (inventory.tables["tasks"], counts(inventory, "dropped")) == (12, {"before_collection_start": 1})
