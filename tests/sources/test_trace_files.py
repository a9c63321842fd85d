"""Traces that are saved in other ways, sliced, cut or garbled, and beside other files."""

import gzip
import json
import random

import pytest

import msprof_analysis as ma
from fixtures import trace
from fixtures.trace import ZERO_NS, operator, task, write_trace
from msprof_analysis._sources.trace import events as parser
from msprof_analysis._sources.trace import text
from msprof_analysis.errors import InputError

from ..support import export, rows

pytestmark = pytest.mark.slow

# A name may look like the place between two events, and args may hold such places.
EVENTS = [
    *trace.torch_events(12),
    task('算子}, {"x": NaN, "\\', 2_000_000, 7, 99),
    operator("odd", 0, 1, {"list": [{"a": 1}] * 300, "Input Dims": [[8, 64], []]}),
    {"ph": "i", "name": "instant", "args": None},
    {"ph": "i", "name": "instant", "args": []},
]
CLEAN = json.dumps(EVENTS)


@pytest.fixture(autouse=True, params=[97, 2**17])
def block_bytes(request, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", request.param)


def saved(folder, content, name="trace_view.json"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def tables(inventory):
    return {
        name: [row | {"profile_id": None} for row in rows(inventory, name)]
        for name in inventory.manifest["tables"]
    }


def kinds(inventory):
    return [problem["kind"] for problem in inventory.manifest["problems"]]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(EVENTS, indent=2).replace("\n", "\r\n") + "\r\n",
        json.dumps(EVENTS, separators=(",", ":"), sort_keys=True),
        json.dumps(EVENTS, ensure_ascii=False).encode("utf-8-sig"),
        json.dumps(EVENTS, ensure_ascii=False).encode("utf-16"),
        json.dumps({"unit": "ms", "traceEvents": EVENTS, "frames": [{"a": 1}, {"b": 2}]}),
        CLEAN[:-1] + ",]",
        gzip.compress(CLEAN.encode()),
    ],
    ids=["indented", "compact", "bom", "utf-16", "wrapped", "last-comma", "gzip"],
)
def test_another_way_to_save_it_gives_the_same_rows(tmp_path, content):
    clean = export(saved(tmp_path / "a", CLEAN), tmp_path / "clean")
    assert rows(clean, "ops", "op_name")[-1] == ('算子}, {"x": NaN, "\\',)
    other = export(saved(tmp_path / "b", content), tmp_path / "other")
    assert not kinds(other)
    assert tables(other) == tables(clean)


@pytest.mark.parametrize("damage", ["cut", "cut gzip", "garbled", "unclosed"])
def test_damage_keeps_the_events_before_it(tmp_path, out, damage):
    events = [task("k", 10 * number, 5, number) for number in range(40)]
    whole = json.dumps(events)
    at = len(json.dumps(events[:30])) + 20
    content = {
        "cut": whole[:at],
        "cut gzip": gzip.compress(whole.encode(), 0)[: at + 15],
        "garbled": whole[:at] + "\0\0" + whole[at:],
        "unclosed": json.dumps(events[:30])[:-1],
    }[damage]
    inventory = export(saved(tmp_path / "in", content), out)
    assert rows(inventory, "ops", "task_id") == [(number,) for number in range(30)]
    assert kinds(inventory) == ["lost_records"]
    assert ma.compare(write_trace(tmp_path / "base.json", events), inventory).verdict == "cannot_judge"


def test_an_unfinished_parse_gives_its_operators(tmp_path, out):
    inventory = export(saved(tmp_path / "in", json.dumps([operator("aten::add", 0, 5)])[:-1]), out)
    assert rows(inventory, "framework_ops", "name") == [("aten::add",)]
    assert set(kinds(inventory)) == {"no_device", "lost_records"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("Name,Duration\n", "JSON array of events"),
        ('{"a": 1}', "JSON array of events"),
        ("[1, 2]", "no task, host call or operator"),
        ("[" * 100_000, "cut off before its first"),
        (b"\x1f\x8b\x08\0" + bytes(range(200)), "damaged gzip"),
    ],
    ids=range(6),
)
def test_what_is_no_trace_is_refused(tmp_path, out, content, cause):
    with pytest.raises(InputError, match=rf"trace_view\.json: .*{cause}"):
        export(saved(tmp_path / "in", content), out)


def test_an_event_past_the_limit_ends_the_reading(tmp_path, out, monkeypatch):
    monkeypatch.setattr(parser, "LONGEST_EVENT", 100_000)
    events = [task("k", 0, 5), task("x" * 1_000_000, 10, 5), task("k", 20, 5)]
    inventory = export(write_trace(tmp_path / "in.json", events), out)
    assert (len(rows(inventory, "ops")), kinds(inventory)) == (1, ["lost_records"])


def test_flows_cross_slices_and_a_missing_slice_is_named(tmp_path, out):
    events = list(trace.torch_events(12))
    slices = [
        write_trace(
            tmp_path / f"in/msprof_slice_{n}_20260101000000.json", [*trace.metadata(), *events[n * 50 :][:50]]
        )
        for n in range(3)
    ]
    inventory = export(slices[1], out)
    assert (len(rows(inventory, "framework_launches")), kinds(inventory)) == (12, [])
    slices[0].unlink()
    assert kinds(export(tmp_path / "in", out, force=True)) == ["missing_slice"]


def test_random_damage_is_no_crash(tmp_path):
    chance = random.Random(19)
    for attempt in range(25):
        content = bytearray(CLEAN.encode())
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(content))
            content[at : at + chance.choice([0, 1, 1, 30])] = chance.choice(
                [b"", b"9" * 25, b"-", b'"', b"{", b"\xff", b"e9"]
            )
        try:
            inventory = export(saved(tmp_path / "in", bytes(content)), tmp_path / f"{attempt}")
        except InputError as error:
            assert "internal error" not in str(error)  # noqa: PT017
        else:
            assert inventory.complete, inventory.manifest["failures"]


def text_export(folder, launches=12, shift_ns=0):
    lines = ["Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us),Input Shapes,aic_mac_ratio"]
    for n in range(launches):
        times = f"{trace.ts(100_000 * n + 30_000 + shift_ns)}\t,{(40_000 + n * 101) / 1000}"
        lines.append(f'0,aclnnOp{n}_Op{n},Op{n},AI_VECTOR_CORE,{times},"8,{n}",0.{n + 10}')
    saved(folder, "\n".join([*lines, ""]), "kernel_details.csv")
    return write_trace(folder / "trace_view.json", trace.torch_events(launches))


def test_a_folder_gives_the_union_of_its_files(tmp_path, out):
    inventory = export(text_export(tmp_path / "in").parent, out)
    assert not kinds(inventory)
    columns = ["device_id", "task_id", "task_type", "input_shapes", "aic_mac_ratio", "operator", "start_ns"]
    assert inventory.table("kernels", columns=columns).values.tolist()[5] == (
        [3, 5, "AI_VECTOR_CORE", "8,5", 0.15, "aten::op5", ZERO_NS + 530_000]
    )
    only_ops = export(tmp_path / "in", tmp_path / "ops", tables=["ops"])
    assert rows(only_ops, "ops") == rows(inventory, "ops")
    assert "tasks" not in export(tmp_path / "in", tmp_path / "csv", source="csv").tables
    assert "pmu" not in export(tmp_path / "in", tmp_path / "trace", source="trace").tables


def test_a_changed_trace_changes_the_kernels_that_it_completes(tmp_path, out):
    path = text_export(tmp_path / "in")
    export(path.parent, out)
    path.write_text(path.read_text().replace('"Physic Stream Id": 2', '"Physic Stream Id": 8'))
    assert set(rows(export(path.parent, out), "ops", "stream_id")) == {(8,)}


def test_a_cut_trace_costs_a_csv_nothing(tmp_path, out):
    path = text_export(tmp_path / "in")
    whole = export(path.parent, tmp_path / "whole")
    path.write_text(path.read_text()[:-4000])
    inventory = export(path.parent, out)
    assert set(inventory.tables) == {"ops", "pmu", "steps", "framework_ops"}
    assert set(kinds(inventory)) == {"not_read"}
    assert ma.compare(whole, inventory).verdict == "pass"
    assert rows(inventory, "ops", "start_ns", "end_ns") == rows(whole, "ops", "start_ns", "end_ns")


def test_the_trace_of_another_rank_is_left_out(tmp_path, out):
    folder = tmp_path / "rank_ascend_pt/ASCEND_PROFILER_OUTPUT"
    inventory = export(text_export(folder, shift_ns=20_000).parents[1], out)
    assert set(inventory.tables) == {"ops", "pmu", "steps"}
    assert set(rows(inventory, "ops", "connection_id", "device_id")) == {(None, None)}
    assert "another run or rank" in inventory.manifest["problems"][0]["message"]


def test_loose_files_are_paired_although_a_trace_begins_earlier(tmp_path, out):
    folder = tmp_path / "in"
    text_export(folder)
    enable = task("PROFILING_ENABLE", -(10**10), 20, 77, "PLACE_HOLDER_SQE")
    write_trace(folder / "trace_view.json", [enable, *trace.torch_events(12)])
    assert len(export(folder, out).table("kernels").dropna(subset=["operator", "input_shapes"])) == 12
    write_trace(folder / "trace_view_later.json", [task("k", 10**11, 5), *trace.metadata()])
    by_source = export(folder, tmp_path / "two").table("profiles")["source"]
    assert (sorted(by_source), len(rows(tmp_path / "two", "ops"))) == (["csv", "trace"], 13)


def test_kernels_that_only_the_trace_has_are_read_too(tmp_path, out):
    path = text_export(tmp_path / "in", launches=8)
    write_trace(path, trace.torch_events(12))
    csv = path.with_name("kernel_details.csv")
    csv.write_text(csv.read_text().replace("aclnnOp3_Op3", "spelled_otherwise"))
    inventory = export(path.parent, out)
    assert rows(inventory, "ops", "task_id", "op_type") == [
        (n, f"Op{n}" if n < 8 else None) for n in range(12)
    ]
    assert [(own["kind"], own["count"]) for own in inventory.manifest["problems"]] == [("missing_names", 4)]


@pytest.mark.parametrize("twin", ["trace_view.json.gz", "trace_view_temp.json", "trace_view (1).json"])
def test_a_trace_that_is_there_twice_is_read_once(tmp_path, out, twin):
    path = text_export(tmp_path / "in")
    content = path.read_bytes()
    saved(path.parent, content[:3000] if "temp" in twin else gzip.compress(content), twin)
    inventory = export(path.parent, out)
    assert (len(rows(inventory, "tasks")), len(inventory.table("kernels")["operator"].dropna())) == (12, 12)


def test_a_loose_trace_gives_way_to_the_folder_that_it_is_from(tmp_path):
    path = text_export(tmp_path / "rank_ascend_pt/ASCEND_PROFILER_OUTPUT")
    saved(tmp_path, path.read_bytes())
    assert ma.open(tmp_path).table("kernels")["input_shapes"].notna().tolist() == [True] * 12


def test_each_iteration_of_2023_has_its_own_slices(tmp_path, out):
    folder = tmp_path / "PROF_1/device_0/timeline"
    for at, name in enumerate(["1_slice_0", "1_slice_1", "2_slice_1", "2_slice_2", "3"]):
        path = write_trace(folder / f"msprof_0_1_{name}.json", [task("k", 10 * at, 5, at)])
    saved(folder, gzip.compress(path.read_bytes()), f"{path.name}.gz")
    inventory = export(folder.parents[1], out)
    assert (len(rows(inventory, "ops")), kinds(inventory)) == (5, ["missing_slice"])
    assert "msprof_0_1_2_slice_1" in inventory.manifest["problems"][0]["file"]
