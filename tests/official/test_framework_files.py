"""`FRAMEWORK/` against what torch_npu's readers made of the same bytes, and against a real db."""

import csv
import gzip
import shutil
from collections import Counter

import pytest

import msprof_analysis as ma

from ..support import copy_writable, export, rows, sql
from .captures import reference

LAYOUTS = ("5.0.0", "6.0.rc1", "6.0.rc2", "6.0.rc3", "current")
KINDS = {"50001": "op", "50002": "queue", "50003": "trace"}
SPAN = ("start_ns", "end_ns")
TOTALS = ("allocated", "reserved", "active")


def answer(path):
    path = reference(f"cases/synthetic/{path}")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def number(cell, *none):
    return None if cell in ("", *none) else int(cell)


def text(cell):
    return None if cell in ("", "N/A") else cell.replace("\r\n", "")


def official_ops(path):
    return Counter(
        (
            text(row["name"]),
            "mstx" if row["name"].startswith("mstx_") else KINDS[row["type"]],
            *map(int, (row["tid"], row["startNs"], row["endNs"])),
            number(row["sequenceNumber"], "-1"),
            number(row["fwdThreadId"], "0"),
            int(row["connectionIds"]) if row["type"] == "50002" else None,
            *map(text, (row["inputShapes"], row["inputDtypes"], row["callchain"])),
        )
        for row in answer(path)
    )


def our_ops(inventory):
    ids = ("sequence_number", "forward_thread_id", "queue_id")
    texts = ("input_shapes", "input_data_types", "call_stack")
    return rows(inventory, "framework_ops", "name", "kind", "thread_id", *SPAN, *ids, *texts)


def overlaid(case, wrapper):
    shutil.copytree(reference(f"cases/synthetic/{case}/FRAMEWORK"), wrapper / "FRAMEWORK")
    for info in reference(f"cases/synthetic/{case}").glob("profiler_info*.json"):
        shutil.copyfile(info, wrapper / info.name)
    return wrapper


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    captures = reference("cases/synthetic/framework-small/capture")
    return {own: export(captures / f"{own}_ascend_pt", tmp_path_factory.mktemp("small")) for own in LAYOUTS}


def test_the_newest_layout_gives_the_official_tables(small):
    ours, folder = small["current"], "framework-small/official/current"
    assert Counter(our_ops(ours)) == official_ops(f"{folder}/PYTORCH_API.csv")
    steps = [tuple(map(int, row.values())) for row in answer(f"{folder}/STEP_TIME.csv")]
    assert rows(ours, "steps", "step_id", *SPAN) == steps
    collections = [(int(r["startNs"]), int(r["endNs"]), 4100) for r in answer(f"{folder}/GC_RECORD.csv")]
    assert rows(ours, "garbage_collections", *SPAN, "thread_id") == collections

    def cells(name, *skipped):
        return [
            [cell for key, cell in row.items() if key not in skipped] for row in answer(f"{folder}/{name}")
        ]

    def spelled(table, *columns):
        found = rows(ours, table, *columns, "stream_address", "device_id")
        return [["" if cell is None else str(cell) for cell in row] for row in found]

    totals = [f"{total}_bytes" for total in TOTALS]
    assert spelled("framework_memory", "component", "timestamp_ns", *totals) == cells("MEMORY_RECORD.csv")
    block = ("op_name", "size_bytes", "allocation_ns", "release_ns", "active_release_ns")
    totals = [f"{event}_total_{total}" for event in ("allocation", "release") for total in totals]
    assert spelled("framework_allocations", *block, *totals) == cells(
        "OP_MEMORY.csv", "duration", "activeDuration"
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_tells_the_same_story(small, layout):
    def story(inventory):
        return [(*op[:3], *op[5:]) for op in our_ops(inventory) if layout != "5.0.0" or op[1] != "trace"]

    def blocks(inventory):
        found = rows(inventory, "framework_allocations", "op_name", "size_bytes", "release_ns")
        return {(name, size, release is None) for name, size, release in found}

    assert story(small[layout]) == story(small["current"])
    workspace = {("aten::addmm", 2097152, False)} if layout != "current" else set()
    assert blocks(small[layout]) == blocks(small["current"]) - workspace


@pytest.mark.parametrize("layout", LAYOUTS[1:])
def test_times_are_those_of_each_release(small, layout):
    files = (f"framework-small/official/{layout}/read_{own}.csv" for own in ("ops", "queue", "python"))
    theirs = [(int(row["start_ns"]), int(row["duration_ns"])) for file in files for row in answer(file)]
    assert sorted(rows(small[layout], "framework_ops", "start_ns", "duration_ns")) == sorted(theirs)


def test_the_oldest_release_has_times_in_doubles(small):
    theirs = sorted(float(row["start_us"]) for row in answer("framework-small/official/5.0.0/read_ops.csv"))
    ours = sorted(op[3] / 1000 for op in our_ops(small["5.0.0"]) if op[1] != "queue")
    assert ours == pytest.approx(theirs, abs=0.5, rel=0)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """The real db of a rank, and the same without the framework's tables but with its raw files."""
    real, folder = (
        reference("captures/training-2rank/capture/rank0_ascend_pt"),
        tmp_path_factory.mktemp("run"),
    )
    copy = overlaid("framework-training", copy_writable(real, folder / "rank0_ascend_pt"))
    tables = [
        "PYTORCH_API",
        "PYTORCH_CALLCHAINS",
        "CONNECTION_IDS",
        "STEP_TIME",
        "MEMORY_RECORD",
        "OP_MEMORY",
    ]
    sql(next(copy.rglob("ascend_pytorch*.db")), ";".join(f"DROP TABLE {name}" for name in tables))
    return export(real, folder / "real"), export(copy, folder / "raw")


def test_real_content_gives_the_real_tables(training):
    def story(inventory):
        """That release names no enqueue, and counts the queue's ids from elsewhere."""
        ops = our_ops(inventory)
        first = min(op[7] for op in ops if op[7])
        return Counter(
            (op[0].split("Enqueue@")[0] or "Enqueue", *op[1:7], op[7] and op[7] - first, *op[8:])
            for op in ops
        )

    def links(inventory):
        ops = dict(enumerate(rows(inventory, "framework_ops", "name", *SPAN)))
        found = rows(inventory, "framework_launches", "op_id", "connection_id", "thread_id", "start_ns")
        return [(ops[op], *launch) for op, *launch in found]

    real, raw = training
    assert story(raw) == story(real)
    assert Counter(op[1] for op in our_ops(raw)) == {"op": 860, "queue": 318, "trace": 1282}
    assert links(raw) == links(real)
    assert len(links(raw)) == 191
    for table, count in (("steps", 1), ("framework_memory", 990), ("framework_allocations", 184)):
        assert sorted(rows(raw, table), key=repr) == sorted(rows(real, table), key=repr)
        assert len(rows(raw, table)) == count
    assert raw.manifest["problems"] == real.manifest["problems"]


def test_the_conclusions_are_those_from_the_db(training):
    real, raw = (ma.summary(inventory).to_dict() for inventory in training)
    assert raw["findings"] == real["findings"]


def test_the_folder_alone_is_a_profile(tmp_path):
    inventory = export(reference("cases/synthetic/framework-training"), tmp_path / "out")
    counts = {name: table["rows"] for name, table in inventory.manifest["tables"].items()}
    assert counts == {
        "steps": 1,
        "framework_ops": 2460,
        "framework_memory": 762,
        "framework_allocations": 127,
    }
    assert [profile["rank"] for profile in inventory.manifest["profiles"]] == [0]


def test_operators_join_raw_kernels(tmp_path):
    [wrapper] = copy_writable(reference("captures/torch-qwen/capture"), tmp_path / "capture").iterdir()
    shutil.rmtree(wrapper / "ASCEND_PROFILER_OUTPUT")
    inventory = export(overlaid("framework-qwen", wrapper), tmp_path / "out")
    assert inventory.manifest["problems"] == []
    assert Counter(our_ops(inventory)) == official_ops("framework-qwen/official/PYTORCH_API.csv.gz")
    links = inventory.sql(
        "SELECT f.name, f.start_ns, l.start_ns, k.op_name FROM framework_ops f"
        " JOIN framework_launches l USING (op_id) JOIN ops k USING (connection_id)"
    )
    assert sorted(links.itertuples(index=False, name=None)) == sorted(
        (row["op_name"], int(row["op_start_ns"]), int(row["launch_start_ns"]), row["kernel_name"])
        for row in answer("framework-qwen/official/links.csv.gz")
    )
    kernels = inventory.sql("SELECT step_id, count(*) FROM kernels GROUP BY 1")
    assert kernels.iloc[:, 1].tolist() == [1319] * 3
    assert rows(inventory, "steps", "origin") == [("host",)] * 3
