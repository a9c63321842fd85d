"""Cut, garbled and missing files of `FRAMEWORK/`."""

import random
import tracemalloc

import pytest

from fixtures.raw import framework as raw
from msprof_analysis._sources.framework import records

from ..framework_files import LAUNCHER, MAIN, new_files, ns, queued, wrapper_of
from ..support import counts, export, rows

pytestmark = pytest.mark.slow

COUNT = 12
TABLES = [
    "steps",
    "framework_ops",
    "framework_launches",
    "framework_memory",
    "framework_allocations",
    "garbage_collections",
]
LAUNCHES = [(LAUNCHER, 1062 + 100 * number, 1064 + 100 * number) for number in range(COUNT)]
# By file: its table, the kind of its rows there, and how many records it has for each number.
FILES = {
    "op_range": ("framework_ops", "op", 1),
    "op_mark": ("framework_ops", "queue", 4),
    "python_tracer_func": ("framework_ops", "trace", 2),
    "memory_usage": ("framework_allocations", None, 1),
    "gc_record": ("garbage_collections", None, 1),
}


def story(release="7.1.0"):
    """The records of each file are of one size."""
    files = new_files(release)
    for number in range(COUNT):
        at = 1000 + 100 * number
        files.python(raw.CALL, MAIN, at + 5, "Linear", 4096 + number % 2)
        files.operator(f"aten::op{number:02}", MAIN, at + 10, at + 50, shapes="8,16;", stack="a.py(1): f")
        queued(files, "aclnnMm", number, (at + 20, at + 30), (at + 60, at + 70))
        files.memory(raw.ALLOCATE, 512 * number, 512, MAIN, at + 15)
        files.python(raw.RETURN, MAIN, at + 55)
        files.garbage_collection(at + 80, at + 90)
    return files


def spans(inventory, table, kind):
    times = ("allocation_ns",) if table == "framework_allocations" else ("start_ns", "end_ns")
    return {tuple(row[own] for own in times) for row in rows(inventory, table) if row.get("kind") == kind}


def exported(path, files):
    return export(wrapper_of(path / "run", files, LAUNCHES), path / "out", tables=TABLES)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("whole"), story())


DAMAGE = {
    "cut": lambda data, size: data[:-5],
    "overwritten": lambda data, size: data[: 5 * size] + b"\xff" * size + data[6 * size :],
    "zeroed": lambda data, size: data[: 5 * size] + bytes(size) + data[6 * size :],
    "shortened": lambda data, size: data[: 5 * size + 3] + data[6 * size :],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_record_costs_only_its_own_row(tmp_path, whole, name, damage):
    files, (table, kind, each) = story(), FILES[name]
    files.files[name] = DAMAGE[damage](files.files[name], len(files.files[name]) // (COUNT * each))
    inventory = exported(tmp_path, files)
    kept, expected = spans(inventory, table, kind), spans(whole, table, kind)
    assert kept < expected
    assert len(kept) == len(expected) - 1
    [problem] = inventory.manifest["problems"]
    assert (problem["kind"], problem["file"], problem["count"]) == (
        "lost_records",
        f"FRAMEWORK/torch.{name}",
        1,
    )
    assert counts(inventory, "dropped", table.replace("allocations", "memory"))["damaged_record"] == 1


@pytest.mark.parametrize("window", [7, 64, 100])
def test_the_size_of_a_window_changes_nothing(tmp_path, monkeypatch, window):
    files = story()
    files.files["op_range"][300:300] = bytes(range(200))
    expected = exported(tmp_path / "large", files)
    monkeypatch.setattr(records, "_WINDOW_BYTES", window)
    inventory = exported(tmp_path / "small", files)
    assert inventory.manifest["problems"] == expected.manifest["problems"] != []
    assert all(rows(inventory, own) == rows(expected, own) for own in TABLES[1:])


def test_no_span_reaches_across_a_hole(tmp_path, whole):
    files = story()
    marks, calls = (len(files.files[name]) // COUNT for name in ("op_mark", "python_tracer_func"))
    files.files["op_mark"][marks // 4 : marks + marks // 4] = bytes(marks)
    files.files["python_tracer_func"][calls // 2 : calls + calls // 2] = bytes(calls)
    inventory = exported(tmp_path, files)
    for kind in ("queue", "trace"):
        assert spans(inventory, "framework_ops", kind) < spans(whole, "framework_ops", kind)


def test_a_killed_run_gives_its_operators(tmp_path, whole):
    files = story()
    del files.files["python_tracer_hash"], files.files["gc_record"]
    wrapper = wrapper_of(tmp_path / "run", files, LAUNCHES)
    for path in [*wrapper.glob("profiler_info*"), *wrapper.rglob("end_info*")]:
        path.unlink()
    inventory = export(wrapper, tmp_path / "out")
    assert spans(inventory, "framework_ops", "op") == {
        (ns(1010 + 100 * n), ns(1050 + 100 * n)) for n in range(COUNT)
    }
    assert inventory.tables["framework_launches"] == COUNT
    assert rows(inventory, "framework_ops", "name")[0] == (str(2**63),)
    problems = {own["kind"]: own["count"] for own in inventory.manifest["problems"]}
    assert problems == {"no_end_record": None, "missing_labels": COUNT}


def test_what_is_not_decoded_is_named(tmp_path):
    files = story()
    files.files["something_new"] += b"1"
    files.files["memory_usage"] = b"\x03\0\x4e\0\0\0" + bytes(78)
    files.operator(b"\xff", MAIN, 5000, 5001)
    del files.files["op_mark"]
    inventory = exported(tmp_path, files)
    assert {(own["file"], own["kind"]) for own in inventory.manifest["problems"]} == {
        ("FRAMEWORK", "not_read"),
        ("FRAMEWORK/torch.memory_usage", "lost_records"),
        ("FRAMEWORK/torch.op_range", "missing_labels"),
        ("FRAMEWORK/torch.op_range", "unmatched_records"),
    }
    assert any("torch.something_new" in own for own in inventory.warnings)


def garbled(data, chance):
    at, size = chance.randrange(len(data)), chance.choice((1, 2, 4, 8, 50, 400))
    noise = chance.choice((chance.randbytes(size), b"\xff" * size, bytes(size), data[:size]))
    changes = (b"", noise + data[at + size :], noise + data[at:], data[at + size :])
    return data[:at] + chance.choice(changes)


@pytest.mark.parametrize("seed", range(8))
def test_garbled_files_never_crash(tmp_path, seed):
    chance = random.Random(seed)
    wrapper = wrapper_of(tmp_path / "run", story(), LAUNCHES)
    for number in range(6):
        files = story(raw.RELEASES[number])
        files.files |= {name: garbled(data, chance) for name, data in files.files.items()}
        for path in files.write(wrapper).iterdir():
            if path.name.removeprefix("torch.") not in files.files:
                path.unlink()
        tracemalloc.start()
        inventory = export(wrapper, tmp_path / str(number), tables=TABLES)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert [own for own in inventory.manifest["problems"] if own["severity"] == "error"] == []
        assert peak < 2**26


@pytest.mark.parametrize("offset", [6, 16])
def test_a_flipped_bit_in_the_first_event_costs_one_call(tmp_path, offset):
    files = story()
    files.files["python_tracer_func"][offset] ^= 0x10
    assert len(spans(exported(tmp_path, files), "framework_ops", "trace")) == COUNT - 1


def test_zeros_are_not_all_tried_as_the_id_of_a_process(tmp_path):
    files = raw.FrameworkWriter(pid=4096)
    files.python(raw.CALL, MAIN, 1100, "f")
    files.files["python_tracer_func"] += bytes(4 * 10**6)
    tracemalloc.start()
    exported(tmp_path, files)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26


@pytest.mark.parametrize("steps", [{0: (1000, 1100), 2: (1200, 1300)}, {0: (1000, 1100), 1: (1100, 900)}])
def test_no_step_is_better_than_one_with_the_kernels_of_two(tmp_path, steps):
    files = story()
    for number, span in steps.items():
        files.operator(f"ProfilerStep#{number}", MAIN, *span)
    inventory = exported(tmp_path, files)
    assert "steps" not in inventory.tables
    assert [own for own in inventory.warnings if "do not follow each other" in own] != []


@pytest.mark.parametrize("is_empty", [True, False])
def test_lost_operators_are_named(tmp_path, is_empty):
    files = story()
    files.files["op_range"].clear() if is_empty else files.files.pop("op_range")
    [problem] = exported(tmp_path, files).manifest["problems"]
    assert (problem["kind"], problem["file"]) == ("not_collected", "FRAMEWORK/torch.op_range")


def test_a_link_to_nothing_is_a_failure_that_costs_no_more_than_its_own_rows(tmp_path):
    wrapper = wrapper_of(tmp_path / "run", story(), LAUNCHES)
    (calls := wrapper / "FRAMEWORK/torch.python_tracer_func").unlink()
    calls.symlink_to("gone")
    inventory = export(wrapper, tmp_path / "out")
    assert not inventory.complete
    assert (inventory.tables["framework_ops"], inventory.tables["framework_launches"]) == (3 * COUNT, COUNT)
    (wrapper / "FRAMEWORK").rename(tmp_path / "elsewhere")
    (wrapper / "FRAMEWORK").symlink_to("gone")
    assert not export(wrapper, tmp_path / "again").complete
