"""What the records of `FRAMEWORK/` mean, on stories whose tables are worked out by hand."""

import random
import shutil

import pytest

import msprof_analysis as ma
from fixtures.framework import add_framework
from fixtures.generate import write_capture
from fixtures.raw import framework as raw
from fixtures.spec import Spec
from fixtures.unified_db import write_unified_db
from msprof_analysis.errors import InputError

from ..framework_files import BACKWARD, LAUNCHER, MAIN, new_files, ns, queued, wrapper_of
from ..support import START_NS, UPTIME_NS, counts, edit_json, export, rows, sql, store

pytestmark = pytest.mark.slow

TABLES = ["steps", "framework_ops", "framework_memory", "framework_allocations", "garbage_collections"]
LINKS = (
    "SELECT f.name, f.start_ns, k.op_name, k.start_ns AS ran_ns FROM framework_ops f JOIN framework_launches"
    " USING (op_id) JOIN ops k USING (connection_id) ORDER BY ALL"
)


@pytest.fixture
def exported(tmp_path):
    return lambda files, *launches, **more: export(
        wrapper_of(tmp_path / "run", files, launches, **more), tmp_path / "out"
    )


def linked(inventory):
    names = dict(rows(inventory, "framework_ops", "op_id", "name"))
    return {call: names[op] for op, call in rows(inventory, "framework_launches", "op_id", "connection_id")}


def by_value(inventory, table, *skipped):
    return sorted(repr({k: v for k, v in row.items() if k not in skipped}) for row in rows(inventory, table))


def generated(path, release="7.1.0", devices=(0,)):
    spec = Spec(tasks=150, raw=True, devices=devices)
    add_framework(write_capture(path / "PROF_1", spec), spec, release)
    return path


@pytest.mark.parametrize("devices", [(2,), (0, 1)])
def test_the_raw_and_db_forms_of_a_run_give_one_inventory(tmp_path, devices):
    wrapper = generated(tmp_path / "run", devices=devices)
    from_raw, from_db = (export(wrapper, tmp_path / own, source=own) for own in ("raw", "auto"))
    for inventory, source in ((from_raw, "raw"), (from_db, "db")):
        assert inventory.manifest["problems"] == []
        assert {file["source"] for own in TABLES for file in inventory.manifest["tables"][own]["files"]} == {
            source
        }
    for table in TABLES:
        assert by_value(from_raw, table, "op_id") == by_value(from_db, table, "op_id") != []
    assert from_raw.sql(LINKS).equals(from_db.sql(LINKS))
    assert len(from_raw.sql(LINKS)) == from_raw.tables["ops"]


@pytest.mark.parametrize("release", raw.RELEASES[:-1])
def test_every_release_gives_what_it_recorded(tmp_path, release):
    wrapper = generated(tmp_path / "run", release)
    from_raw, from_db = (export(wrapper, tmp_path / own, source=own) for own in ("raw", "auto"))
    is_oldest = release == "5.0.0"
    expected = [
        op for op in by_value(from_db, "framework_ops", "op_id") if not (is_oldest and "'trace'" in op)
    ]
    assert by_value(from_raw, "framework_ops", "op_id") == expected
    lacking = [
        name for name in rows(from_db, "framework_allocations")[0] if "active" in name or "stream" in name
    ]
    blocks = [by_value(own, "framework_allocations", *lacking * is_oldest) for own in (from_raw, from_db)]
    assert blocks[0] == blocks[1]


def test_call_stacks_survive_a_conversion_to_a_db(tmp_path):
    inventory = export(generated(tmp_path / "run"), tmp_path / "out", source="raw")
    ma.convert(inventory, "db", tmp_path / "run.db")
    stacks = rows(inventory, "framework_ops", "call_stack")
    assert rows(export(tmp_path / "run.db", tmp_path / "again"), "framework_ops", "call_stack") == stacks
    assert ("layers.py(0): forward;model.py(58): forward;train.py(12): <module>",) in stacks


def test_a_launch_goes_to_the_enqueue_with_its_id_and_not_with_its_turn(exported):
    files = new_files()
    files.operator("aclnnAdd", MAIN, 1100, 1200)
    files.operator("aten::add", MAIN, 1090, 1210)
    files.operator("aclnnMm", BACKWARD, 1105, 1150)
    files.operator("direct", MAIN, 2000, 2100)
    queued(files, "aclnnAdd", 2, (1110, 1190), (1500, 1600))
    queued(files, "aclnnMm", 1, (1120, 1130), (1300, 1400), BACKWARD)
    queued(files, "queued_before_the_start", 0, (), (1000, 1050))
    launches = [(LAUNCHER, 1310, 1320), (LAUNCHER, 1510, 1520), (LAUNCHER, 1530, 1540), (MAIN, 2010, 2020)]
    inventory = exported(files, *launches, (LAUNCHER, 1010, 1020), (LAUNCHER, 2010, 2020))
    assert linked(inventory) == {0: "aclnnMm", 1: "aclnnAdd", 2: "aclnnAdd", 3: "direct"}
    assert counts(inventory, "dropped", "framework_launches") == {"outside_operator": 2}


def test_an_end_mark_closes_the_latest_start(exported):
    files = new_files()
    for event, time in ((1, 1010), (0, 1020), (0, 1030), (1, 1040), (1, 1050), (2, 1060)):
        files.mark(event, "aclnnAdd", MAIN, time, 4)
    inventory = exported(files)
    assert rows(inventory, "framework_ops", "name", "start_ns", "end_ns") == [("Enqueue", ns(1030), ns(1040))]
    assert counts(inventory, "dropped", "framework_ops") == {"unpaired_event": 4}


def test_python_calls_are_those_of_a_stack(exported):
    chance, files, expected = random.Random(0), new_files(), []
    for thread in (MAIN, BACKWARD, LAUNCHER):
        stack = []
        for time in range(1000, 1400):
            if chance.random() < 0.5:
                stack.append((f"f{time % 7}", thread, ns(time)))
                files.python(chance.choice((raw.CALL, raw.C_CALL)), thread, time, stack[-1][0])
            else:
                files.python(chance.choice((raw.RETURN, raw.C_RETURN)), thread, time)
                expected += [(*stack.pop(), ns(time))] if stack else []
        expected += [(*call, ns(1399)) for call in reversed(stack)]
    assert rows(exported(files), "framework_ops", "name", "thread_id", "start_ns", "end_ns") == expected


def test_a_block_takes_its_own_releases(exported):
    files = new_files()
    files.operator("empty_tensor", MAIN, 1005, 1015)
    files.operator("aten::mm", MAIN, 1001, 1018)
    events = [raw.ALLOCATE, raw.RELEASE, raw.RELEASE, raw.ACTIVE_RELEASE]  # A repeat closes the block.
    events += [raw.ALLOCATE, raw.ALLOCATE, raw.ACTIVE_RELEASE]  # So does an allocation.
    for number, event in enumerate(events):
        files.memory(event, 64, 512, MAIN, 1010 + 10 * number, (number, 0, 0))
    files.memory(raw.ALLOCATE, 64, 8, MAIN, 1015, device=(raw.CPU, -1))
    files.memory(raw.ALLOCATE, 64, 8, MAIN, 1016, is_external=True)
    inventory = exported(files)
    columns = ("op_name", "allocation_ns", "release_ns", "active_release_ns", "release_total_allocated_bytes")
    assert rows(inventory, "framework_allocations", *columns) == [
        ("aten::mm", ns(1010), ns(1020), None, 1),
        (None, ns(1050), None, None, None),
        (None, ns(1060), None, ns(1070), 6),
    ]
    assert counts(inventory, "dropped", "framework_allocations") == {"no_start": 2, "external_memory": 1}


def test_the_graph_engine_has_a_pool_too(tmp_path):
    files = new_files()
    files.memory(raw.ALLOCATE, 64, 512, MAIN, 1020, (512, 1024, 512))
    files.memory(raw.ALLOCATE, 128, 64, MAIN, 1025, (64, 64, 64), is_workspace=True)
    wrapper = wrapper_of(tmp_path / "run", files)
    same = {
        "operator": "Conv",
        "addr": "4096",
        "thread_id": MAIN,
        "device_type": "NPU:0",
        "total_reserve_memory": 50,
    }
    graph = [
        same | {"size": size, "timestamp": at, "total_allocate_memory": max(size, 0)}
        for size, at in ((9, 1010), (-9, 1030))
    ]
    store(wrapper / "PROF_1/host", "task_memory.db", "NpuOpMemRaw", *graph)
    inventory = export(wrapper, tmp_path / "out")
    assert rows(inventory, "framework_memory", "component", "allocated_bytes", "reserved_bytes") == [
        ("GE", 9, 50),
        ("PTA+GE", 9, 50),
        ("PTA", 512, 1024),
        ("PTA+GE", 521, 1074),
        ("WORKSPACE", 64, 64),
        ("GE", 0, 50),
        ("PTA+GE", 512, 1074),
    ]
    assert rows(inventory, "framework_allocations", "op_name", "size_bytes", "release_ns")[2:] == [
        ("Conv", 9, ns(1030))
    ]


@pytest.mark.parametrize(("is_counted", "start"), [(True, 1100), (False, UPTIME_NS + 1000)])
@pytest.mark.parametrize("state", ["whole", "killed", "alone"])
def test_either_clock_is_converted(tmp_path, is_counted, start, state):
    files = new_files()
    files.operator("aten::add", MAIN, start, start)
    # Beside a capture, the drift of the clock in profiler_info must not count.
    drift_ns = 0 if state == "alone" else 457_000_000
    wrapper = wrapper_of(
        tmp_path / "run", files, (), state != "alone", is_counted=is_counted, drift_ns=drift_ns
    )
    if state == "killed":
        (wrapper / "profiler_info_3.json").unlink()
    assert rows(export(wrapper, tmp_path / "out"), "framework_ops", "start_ns") == [(START_NS + 1000,)]


def test_without_any_clock_the_cause_is_named(tmp_path):
    files = new_files()
    files.operator("aten::add", MAIN, 1100, 1200)
    files.write(tmp_path / "run")
    with pytest.raises(InputError, match=r"FRAMEWORK: its times have no clock"):
        export(tmp_path / "run", tmp_path / "out")


@pytest.mark.parametrize("drift_ns", [0, 457_000_000])
def test_without_a_capture_the_clock_must_fit_the_db(tmp_path, drift_ns):
    files = new_files()
    files.operator("aclnnAdd", MAIN, 1100, 1200)
    wrapper = wrapper_of(tmp_path / "run", files, with_capture=False, drift_ns=drift_ns)
    call = {"startNs": ns(1110), "endNs": ns(1120), "globalTid": MAIN, "connectionId": 5, "name": "launch"}
    write_unified_db(
        wrapper / "ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_3.db",
        CANN_API=[call | {"type": 10000}],
        ENUM_API_TYPE=[{"id": 10000, "name": "node"}],
    )
    inventory = export(wrapper, tmp_path / "out")
    if drift_ns:
        assert "framework_ops" not in inventory.tables
        assert any("holds only 0 of the db's 1 launches" in own for own in inventory.warnings)
    else:
        assert linked(inventory) == {5: "aclnnAdd"}


def test_beside_a_csv_alone_the_folder_is_named_and_not_read(tmp_path):
    files = new_files()
    files.operator("ProfilerStep#1", MAIN, 1100, 1200)
    wrapper = wrapper_of(tmp_path / "run", files, with_capture=False)
    (wrapper / "ASCEND_PROFILER_OUTPUT").mkdir()
    (wrapper / "ASCEND_PROFILER_OUTPUT/kernel_details.csv").write_text(
        "Step Id,Name,Start Time(us),Duration(us)\n1,Add,1700000000000001.5,2\n"
    )
    inventory = export(wrapper, tmp_path / "out")
    assert rows(inventory, "steps", "origin") == [("kernels",)]
    assert any("FRAMEWORK" in own and "cannot be aligned" in own for own in inventory.warnings)


@pytest.mark.parametrize("part", [".", "PROF_1", "FRAMEWORK", ".."])
def test_any_folder_of_a_run_leads_to_its_operators(tmp_path, part):
    files = new_files()
    files.operator("aten::add", MAIN, 1100, 1200)
    inventory = export((wrapper_of(tmp_path / "all/run", files) / part).resolve(), tmp_path / "out")
    assert rows(inventory, "framework_ops", "rank", "start_ns") == [(3, ns(1100))]


def test_a_damaged_db_is_replaced_by_the_files(tmp_path):
    wrapper = generated(tmp_path / "run")
    whole = export(wrapper, tmp_path / "whole")
    next(wrapper.rglob("ascend_pytorch*.db")).write_bytes(b"no database")
    inventory = export(wrapper, tmp_path / "out")
    assert by_value(inventory, "framework_ops", "op_id") == by_value(whole, "framework_ops", "op_id")
    assert [own for own in inventory.warnings if "FRAMEWORK/ is read in its place" in own] != []


def test_a_changed_file_is_read_again(tmp_path):
    wrapper, files = generated(tmp_path / "run"), new_files()
    export(wrapper, tmp_path / "out", source="raw")
    start = Spec().host_ticks(Spec().monotonic_ns)
    files.operator("aten::add", MAIN, start, start + 100)
    shutil.rmtree(wrapper / "FRAMEWORK")
    files.write(wrapper)
    assert export(wrapper, tmp_path / "out", source="raw", force=True).tables["framework_ops"] == 1


@pytest.mark.parametrize(
    "script", ["DELETE FROM PYTORCH_API", "DROP TABLE CONNECTION_IDS", "DROP TABLE CANN_API"]
)
def test_a_half_written_db_gives_way_to_the_files(tmp_path, script):
    wrapper = generated(tmp_path / "run")
    whole = export(wrapper, tmp_path / "whole")
    sql(next(wrapper.rglob("ascend_pytorch*.db")), script)
    inventory = export(wrapper, tmp_path / "out")
    assert inventory.tables == whole.tables
    assert inventory.sql(LINKS).equals(whole.sql(LINKS))


def test_the_files_of_another_run_are_left_out(exported):
    files = new_files()
    files.operator("ProfilerStep#1", MAIN, 10, 20)
    inventory = exported(files)
    assert not inventory.tables.keys() & set(TABLES)
    assert [own for own in inventory.warnings if "is of another run" in own] != []


def test_without_start_info_the_nearer_clock_counts(tmp_path):
    files = new_files()
    files.operator("aten::add", MAIN, 1100, 1200)
    edit_json(wrapper_of(tmp_path / "run", files) / "profiler_info_3.json", start_info=None)
    assert rows(export(tmp_path / "run", tmp_path / "out"), "framework_ops", "start_ns") == [(ns(1100),)]


def test_a_rank_without_its_capture_can_be_selected_and_gets_no_false_advice(tmp_path):
    files = new_files()
    files.operator("aten::add", MAIN, 1100, 1200)
    inventory = export(wrapper_of(tmp_path / "run", files, with_capture=False), tmp_path / "out", ranks=[3])
    assert [own["kind"] for own in inventory.manifest["problems"]] == ["no_device"]
    assert "profiler_level" not in str(ma.summary(inventory))
