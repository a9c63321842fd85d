"""The converted db against msprof's own, and against the inventory that it came from."""

import json
import sqlite3
from contextlib import closing

import pytest

import msprof_analysis as ma

from ..convert.test_convert_db import assert_round_trip, converted, query
from ..support import rows
from .captures import assert_same_rows, each_answer, each_capture

TEXTS = """name taskType opType inputFormats inputDataTypes inputShapes outputFormats outputDataTypes
    outputShapes attrInfo opState hf32Eligible gridDim blockDim opName groupName algType message domainId
    operatorName component mode metric coreType eventName args NPU_MEM.type NPU_OP_MEM.type HBM.type"""
# msprof cuts rates to whole bytes per second; those of PCIe per microsecond.
TOLERANCE = {"HBM": 1, "DDR": 1, "LLC": 1, "HCCS": 1, "PCIE": 1e6}
# Not compared row by row: see the tests below, and docs/differences.md.
APART = {"STRING_IDS", "META_DATA", "HOST_INFO", "SESSION_TIME_INFO", "RANK_DEVICE_MAP", "OVERLAP_ANALYSIS"}
COMPUTE, COMMUNICATION = 0, 1


def definitions(path):
    return dict(query(path, "SELECT name, replace(sql, ', ', ',') FROM sqlite_master"))


class Resolved:
    """The rows of a db, with each id replaced by what it links to."""

    def __init__(self, path):
        self.path, self.tables = path, definitions(path)
        self.strings = dict(query(path, "SELECT * FROM STRING_IDS"))
        tasks = self.select("TASK", "globalTaskId, deviceId, streamId, taskId, contextId")
        calls = self.select("CANN_API", "connectionId, startNs, endNs, type, globalTid")
        ops = self.select("COMMUNICATION_OP", "opId, deviceId, startNs")
        self.links = {
            name: {row[0]: str(row[1:]) for row in linked}
            for name, linked in (("globalTaskId", tasks), ("connectionId", calls), ("opId", ops))
        }

    def select(self, table, columns):
        return query(self.path, f"SELECT {columns} FROM {table}") if table in self.tables else []

    def cell(self, table, column, value):
        if column in self.links:
            return value if table == "MSTX_EVENTS" else self.links[column].get(value)
        is_text = {column, f"{table}.{column}"} & set(TEXTS.split()) and isinstance(value, int)
        return self.strings[value] if is_text else value

    def rows(self, table):
        with closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?immutable=1", uri=True)) as database:
            database.row_factory = sqlite3.Row
            stored = database.execute(f"SELECT * FROM {table}").fetchall()
        return [{name: self.cell(table, name, value) for name, value in dict(row).items()} for row in stored]


def comparable(table, found, is_official):
    """Less the differences that docs/differences.md states."""
    is_description = table in ("COMPUTE_TASK_INFO", "COMMUNICATION_SCHEDULE_TASK_INFO")
    if is_official and (is_description or table == "TASK_PMU_INFO"):
        found = [row for row in found if row["globalTaskId"]]  # The others ran before the collection.
    if is_description or table == "AICORE_FREQ":  # We repeat the one for replays, and msprof the other.
        found = list({tuple(row.values()): row for row in found}.values())
    for row in found:
        if table in ("CCU", "DPU_TASK"):
            facts = json.loads(row.pop("args"))
            for label, fact in zip(facts[::2], facts[1::2], strict=True):
                if label.startswith("Bandwidth"):  # msprof divides by a duration with a fraction.
                    row[label] = f"{fact:.3g}"
                elif not label.startswith("Maximum"):  # msprof searches the delay before the wait too.
                    row[label] = fact
            del row["globalTaskId"]
        if table == "SAMPLE_PMU_SUMMARY" and is_official and row["metric"] == "total_time":
            row["value"] /= 1000
    return found


def assert_same_table(table, ours, theirs):
    ours, theirs = comparable(table, ours, False), comparable(table, theirs, True)
    if table == "AICORE_FREQ":  # msprof rounds anchors past 2**53 ns of uptime.
        times = (sorted(row.pop("timestampNs") for row in side) for side in (ours, theirs))
        assert all(abs(a - b) <= 1 for a, b in zip(*times, strict=True))
    names = dict.fromkeys(name for row in ours + theirs for name in row)
    inexact = {name for name in names if any(isinstance(row.get(name), float) for row in ours + theirs)}
    inexact |= {name for name in names if table == "PCIE" and name.startswith(("rx", "tx"))}

    def cells(row):  # SQLite stores a whole float as an integer.
        floats = (None if row.get(name) is None else float(row[name]) for name in sorted(inexact))
        return (*(row.get(name) for name in names if name not in inexact), *floats)

    assert_same_rows(list(map(cells, ours)), list(map(cells, theirs)), TOLERANCE.get(table, 0))


def as_a_new_parse_has_them(tasks, official_tasks):
    """The parser of 2024 put tasks about 2 µs earlier, and linked only kernels to their calls."""
    shift = min(row["startNs"] for row in official_tasks) - min(row["startNs"] for row in tasks)
    assert 0 < shift < 2100
    calls = {row["globalTaskId"]: row["connectionId"] for row in official_tasks}
    for row in tasks:
        row.update(startNs=row["startNs"] + shift, endNs=row["endNs"] + shift)
        if not row["taskType"].startswith("KERNEL"):
            row["connectionId"] = calls[row["globalTaskId"]]


@pytest.fixture
def official(case):
    return case / "official/msprof.db"


@each_answer("msprof.db")
def test_the_tables_are_defined_as_officially(inventory, official, tmp_path):
    [path] = converted(inventory, tmp_path)
    assert definitions(path) == definitions(official)


@each_answer("msprof.db")
def test_the_values_are_the_official_ones(inventory, official, tmp_path):
    [path] = converted(inventory, tmp_path)
    ours, theirs = Resolved(path), Resolved(official)
    for table in sorted(theirs.tables.keys() - APART - {"TaskIndex", "CommunicationTaskIndex"}):
        actual, expected = ours.rows(table), theirs.rows(table)
        if inventory.manifest["profiles"][0]["chip"] == "Ascend 310B":
            if table == "TASK":
                as_a_new_parse_has_them(actual, expected)
            if table == "TASK_PMU_INFO":  # msprof links them to no task.
                assert all(row["globalTaskId"] for row in actual)
                actual, expected = (
                    [row | {"globalTaskId": 1} for row in side] for side in (actual, expected)
                )
        assert_same_table(table, actual, expected)
    assert set(query(official, "SELECT * FROM META_DATA")) < set(query(path, "SELECT * FROM META_DATA"))
    for facts in (
        "hostName FROM HOST_INFO",
        "deviceId FROM RANK_DEVICE_MAP",
        "endTimeNs FROM SESSION_TIME_INFO",
    ):
        assert sorted(query(path, f"SELECT {facts}")) == sorted(query(official, f"SELECT {facts}"))


@each_answer("msprof.db")
def test_the_overlap_is_the_official_one(inventory, official, tmp_path):
    [path] = converted(inventory, tmp_path)
    totals = "SELECT deviceId, type, sum(endNs - startNs), count(*) FROM OVERLAP_ANALYSIS GROUP BY 1, 2"
    bare = [row for row in rows(inventory, "ops") if row["op_name"] is None]
    for ours, theirs in zip(query(path, totals), query(official, totals), strict=True):
        assert ours[:2] == theirs[:2]
        surplus, slack = ours[2] - theirs[2], theirs[3]  # msprof's tasks can end 1 ns early.
        if not bare or ours[1] == COMMUNICATION:
            assert abs(surplus) <= slack
        elif ours[1] == COMPUTE:  # msprof takes the time of a kernel without a description for free.
            assert 0 < surplus <= slack + sum(row["duration_ns"] for row in bare)


@each_answer("msprof.db")
def test_exporting_the_db_gives_the_same_rows(inventory, tmp_path):
    assert_round_trip(inventory, tmp_path)


@each_capture("official/msprof.db", "capture/**/host/data/*api_event*", "capture/**/metric_summary.db")
def test_an_inventory_of_raw_files_gives_the_same_rows(case, tmp_path, out):
    assert_round_trip(ma.export(case / "capture", out, source="raw"), tmp_path)


@each_capture("capture/*/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_1.db")
def test_a_training_job_keeps_its_ranks_and_framework_tables(case, tmp_path, out):
    paths = assert_round_trip(ma.export(case / "capture", out), tmp_path)
    for rank, path in enumerate(paths):
        [original] = case.glob(f"capture/*/*/ascend_pytorch_profiler_{rank}.db")
        assert query(path, "SELECT rankId FROM RANK_DEVICE_MAP") == [(rank,)]
        for table in ("STEP_TIME", "PYTORCH_API", "CONNECTION_IDS", "MEMORY_RECORD", "OP_MEMORY"):
            assert definitions(path)[table] == definitions(original)[table]
        for question in (
            "SELECT duration, activeDuration FROM OP_MEMORY",
            "SELECT startNs, endNs, globalTid, sequenceNumber, fwdThreadId, type FROM PYTORCH_API",
        ):
            assert_same_rows(query(path, question), query(original, question))
