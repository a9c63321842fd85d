"""The task rules, on rows made and worked out by hand."""

import pytest

from msprof_analysis._processors import context

from ..support import OFFSET_NS, START_NS, TASK_DB, UPTIME_NS, bare_capture, counts, export, rows, sql, task


@pytest.fixture
def exported(tmp_path, out):
    return lambda tasks, chip=5: export(
        bare_capture(tmp_path / "capture", tasks, chip), out, tables=["tasks"]
    )


@pytest.mark.parametrize(
    ("chip", "host", "device", "expected"),
    [
        (5, "KERNEL_AIVEC", "AI_CORE", "KERNEL_AIVEC"),
        (5, "FFTS_PLUS", "MIX_AIC", "MIX_AIC"),
        (5, "FFTS_PLUS", "3", "3"),
        (5, "UNKNOWN", "Notify Wait", "Notify Wait"),
        (5, "UNKNOWN", "-1", "-1"),
        (5, "UNKNOWN", "²", "²"),
        (5, "UNKNOWN", "", ""),
        (5, "UNKNOWN", "007", "Other"),
        (5, "UNKNOWN", "20", "C_CORE_SQE"),
        (5, "UNKNOWN", "21", "Other"),
        (5, None, "1", "AI_CPU"),
        *((chip, "UNKNOWN", "9", "VQ6_SQE") for chip in (5, 7, 8, 11, 15, 16)),
        *((chip, "UNKNOWN", "9", "SDMA_SQE") for chip in (0, 2, 3, 4, 9)),
        (4, "UNKNOWN", "11", "Other"),
        (1, "UNKNOWN", "0", "Other"),
        (1, "UNKNOWN", "AI_CORE", "AI_CORE"),
    ],
)
def test_task_type(exported, chip, host, device, expected):
    inventory = exported([task(host_task_type=host, device_task_type=device)], chip)
    assert rows(inventory, "tasks", "task_type", "host_task_type", "device_task_type") == [
        (expected, host, device)
    ]
    assert counts(inventory, "flagged") == ({"unknown_sqe_code": 1} if expected == "Other" else {})


def test_the_end_is_truncated_once(exported):
    inventory = exported([task(start_time=UPTIME_NS + 10.75, duration=5.5)])
    assert rows(inventory, "tasks", "start_ns", "end_ns", "duration_ns") == [
        (START_NS + 10, START_NS + 16, 6)
    ]


def test_the_start_filter_is_exact(exported):
    durations = {1: 99, 2: 99.999999, 3: 100, 4: 101}
    inventory = exported(
        [task(task_id=n, start_time=UPTIME_NS - 100, duration=d) for n, d in durations.items()]
    )
    assert rows(inventory, "tasks", "task_id") == [(3,), (4,)]
    assert counts(inventory, "dropped") == {"before_collection_start": 2}
    assert inventory.warnings == []


def test_tasks_without_a_device_record_are_dropped(exported):
    inventory = exported([task(device_task_type="UNKNOWN"), task(device_task_type=None), task(task_id=9)])
    assert rows(inventory, "tasks", "task_id") == [(9,)]
    assert counts(inventory, "dropped") == {"no_device_record": 2}


def test_sentinels_are_null(exported):
    inventory = exported(
        [task(host_task_type="N/A"), task(context_id=0, model_id=3, index_id=0, connection_id=2**53 + 1)]
    )
    assert rows(
        inventory, "tasks", "context_id", "model_id", "index_id", "connection_id", "host_task_type"
    ) == [
        (None, None, None, None, None),
        (0, 3, 0, 2**53 + 1, "KERNEL_AICORE"),
    ]


@pytest.mark.parametrize("column", ["start_time", "duration"])
@pytest.mark.parametrize(
    "value", [None, "abc", "12abc", "", b"\x01\x02", 1e19, -1e30, float("inf"), 2**63 - 1]
)
@pytest.mark.parametrize("position", [0, 1, 2])
def test_unusable_times_are_dropped_and_counted(exported, column, value, position):
    tasks = [task(start_time=UPTIME_NS + 10), task(start_time=UPTIME_NS + 123_456_789.25)]
    tasks.insert(position, task(**{column: value}))
    inventory = exported(tasks)
    assert rows(inventory, "tasks", "start_ns") == [(START_NS + 10,), (START_NS + 123_456_789,)]
    assert counts(inventory, "dropped") == {"invalid_time": 1}
    assert any("ascend_task.db: 1 row of tasks dropped" in warning for warning in inventory.warnings)


def test_an_id_that_is_no_number_is_null_and_reported(exported):
    inventory = exported(
        [task(stream_id="abc"), task(stream_id=1e30), task(stream_id=3.7), task(stream_id=4)]
    )
    assert rows(inventory, "tasks", "stream_id") == [(None,), (None,), (3,), (4,)]
    assert ["AscendTask.stream_id: 2 values read as null" in warning for warning in inventory.warnings] == [
        True
    ]


def test_a_lost_start_stays_with_a_warning(exported):
    inventory = exported([task(start_time=-500.5, duration=UPTIME_NS + 600)])
    assert rows(inventory, "tasks", "start_ns", "end_ns") == [(OFFSET_NS - 501, START_NS + 99)]
    assert counts(inventory, "flagged") == {"negative_start": 1}
    assert "negative start_time" in inventory.warnings[0]


def test_a_negative_duration_stays_with_a_warning(exported):
    inventory = exported([task(duration=-3)])
    assert rows(inventory, "tasks", "duration_ns") == [(-3,)]
    assert "negative duration" in inventory.warnings[0]


def test_text_that_is_not_utf8_is_escaped(tmp_path, out):
    capture = bare_capture(tmp_path / "capture", [task(), task(task_id=2)])
    sql(
        capture / "device_0" / TASK_DB,
        "UPDATE AscendTask SET host_task_type = CAST(x'41ff' AS TEXT) WHERE task_id = 2",
    )
    assert rows(export(capture, out), "tasks", "task_type") == [("KERNEL_AICORE",), ("A\\xff",)]


@pytest.mark.parametrize(
    "rowid", ["rowid + 100", "rowid * 2 + 100", "rowid * 1000000000000000 - 9000000000000000000"]
)
def test_gaps_in_row_ids_lose_nothing(tmp_path, out, monkeypatch, rowid):
    monkeypatch.setattr(context, "BATCH_ROWS", 3)
    capture = bare_capture(tmp_path / "capture", [task(task_id=n) for n in range(10)])
    sql(capture / "device_0" / TASK_DB, f"UPDATE AscendTask SET rowid = {rowid}")
    assert rows(export(capture, out), "tasks", "task_id") == [(n,) for n in range(10)]
