from collections import Counter

import msprof_analysis as ma

from ..support import rows, run
from .captures import each_capture, official_csv, official_id

IDS = {
    "device_id": "deviceId",
    "stream_id": "streamId",
    "task_id": "taskId",
    "context_id": "contextId",
    "batch_id": "batchId",
    "model_id": "modelId",
    "index_id": "indexId",
    "connection_id": "connectionId",
    "start_ns": "timestamp",
    "end_ns": "end",
}
TYPES = {"task_type": "taskType", "host_task_type": "hostType", "device_task_type": "deviceType"}


@each_capture("official/tasks.csv", "**/ascend_task.db")
def test_every_task_agrees(case, parsed, out):
    expected = [
        (*(official_id(row[name]) for name in IDS.values()), *(row[name] for name in TYPES.values()))
        for row in official_csv(case, "tasks")
    ]
    inventory = ma.export(parsed(case), out, tables=["tasks"])
    assert expected
    assert Counter(rows(inventory, "tasks", *IDS, *TYPES)) == Counter(expected)


@each_capture("capture/**/start_info")
def test_the_command_exports_every_capture(case, out):
    result = run("export", case / "capture", "-o", out)
    assert result.returncode == 0, result.stderr
    assert ("end_info" in result.stderr) == (not any(case.glob("capture/**/end_info")))
