"""What all formats share: the command, the layout, and that nothing of the user's is replaced."""

import gzip
import json
import re
from collections import Counter

import pytest

import msprof_analysis as ma
from fixtures.cluster import Job, write_job
from fixtures.generate import write_capture
from fixtures.spec import Spec
from msprof_analysis.errors import CaptureWarning, OutputError, UsageError

from ..inventories import inventory_of, kernel
from ..support import TASK_DB, rows, run, run_on_full_disk, snapshot
from .converting import convert

pytestmark = pytest.mark.slow

OUTPUTS = [("csv", "out"), ("trace", "out.json"), ("db", "out.db"), ("torch", "out")]


@pytest.mark.parametrize(("form", "name"), OUTPUTS)
def test_only_force_replaces_a_result(capture, tmp_path, form, name):
    arguments = ("convert", capture, "--to", form, "-o", tmp_path / name)
    assert run(*arguments).returncode == 0
    before = snapshot(tmp_path)
    refused = run(*arguments)
    assert (refused.returncode, snapshot(tmp_path)) == (3, before)
    assert "--force" in refused.stderr
    assert run(*arguments, "--force").returncode == 0
    assert {path.name for path in tmp_path.iterdir()} == {"input", name}


def test_force_deletes_no_file_of_another_kind(capture, out):
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    with pytest.raises(OutputError, match=r"would delete .*notes\.txt"):
        ma.convert(capture, "csv", out, force=True)


@pytest.mark.parametrize(("form", "name"), OUTPUTS)
def test_a_full_disk_leaves_nothing(capture, tmp_path, form, name):
    inventory = ma.export(capture, tmp_path / "input/run.inventory").path
    result = run_on_full_disk(3000, "convert", inventory, "--to", form, "-o", tmp_path / name)
    assert (result.returncode, [path.name for path in tmp_path.iterdir()]) == (3, ["input"])
    assert result.stderr.startswith(f"error: cannot write {tmp_path / name}")


@pytest.mark.parametrize(
    ("form", "file"),
    [("db", r"msprof_\d{14}\.db"), ("csv", r"mindstudio_profiler_output/op_summary_\d{14}\.csv")],
)
def test_each_profile_gets_a_folder_from_which_its_rank_is_found(tmp_path, form, file):
    for rank in (3, 4):
        write_capture(tmp_path / f"job/PROF_{rank}", Spec(seed=rank, rank=rank, devices=(rank,)))
    original, shares = ma.open(tmp_path / "job"), []
    output = ma.convert(original, form, tmp_path / "out", progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    for rank, folder in enumerate(sorted(output.glob("PROF_*")), 3):
        assert json.loads((folder / f"device_{rank}/info.json.{rank}").read_text())["rank_id"] == rank
        assert any(re.fullmatch(file, name) for name in snapshot(folder))
    again = ma.export(output, tmp_path / "again")
    columns = ("rank", "device_id", "op_name", "start_ns", "end_ns")
    assert [own["kind"] for own in again.manifest["problems"] if own["file"]] == ["missing_ranks"]
    assert Counter(rows(again, "ops", *columns)) == Counter(rows(original, "ops", *columns))


def test_a_trace_is_gzipped_by_its_name_and_cut_by_the_flags(capture, tmp_path):
    options = ("--to", "trace", "--device", "1", "--step", "1-2", "--start-ms", "1")
    for name in ("part.json", "part.json.gz"):
        assert run("convert", capture, *options, "-o", tmp_path / name).returncode == 0
    part = json.loads((tmp_path / "part.json").read_bytes())
    assert json.loads(gzip.decompress((tmp_path / "part.json.gz").read_bytes())) == part
    labels = {event["args"]["labels"] for event in part if event["name"] == "process_labels"}
    assert {label.split(",")[0] for label in labels} == {"CPU", "NPU 1"}
    assert min(event["ts"] + event["dur"] for event in part if event["ph"] == "X") >= 1000


def test_wrong_usage(capture, out):
    with pytest.raises(UsageError, match="csv, trace, db"):
        ma.convert(capture, "xlsx", out)
    with pytest.raises(UsageError, match="only for a trace"):
        ma.convert(capture, "csv", out, align_clocks=True)
    with pytest.raises(UsageError, match="steps takes a whole number"):
        ma.convert(capture, "csv", out, steps="1")


def test_a_partial_capture_is_converted_and_exits_4(capture, out):
    (capture / "device_1" / TASK_DB).write_text("junk")
    result = run("convert", capture, "--to", "csv", "-o", out)
    assert (result.returncode, len(list(out.glob("op_summary*")))) == (4, 1)
    assert "device_1" in result.stderr


def test_aligned_clocks_make_collectives_end_together(tmp_path):
    job = ma.open(
        write_job(tmp_path / "job", Job(ranks=2, tasks=200, tensor_ranks=2, ranks_per_host=1, skew_us=50_000))
    )

    def distance_us(**options):
        events = json.loads(
            ma.convert(job, "trace", tmp_path / "trace.json", force=True, **options).read_bytes()
        )
        name = job.table("comm_ops")["op_name"][0]
        first, second = (
            event["ts"] + event["dur"] for event in events if event["ph"] == "X" and event["name"] == name
        )
        return abs(first - second)

    assert distance_us(align_clocks=True) < 50 < 1000 < distance_us()


def test_force_does_not_delete_the_input(capture, out):
    ma.convert(capture, "db", out)
    with pytest.raises(OutputError, match="would delete the input"):
        ma.convert(next(out.iterdir()), "csv", out, force=True)


def test_csvs_without_a_device_come_back(tmp_path):
    for rank in (0, 1):
        (tmp_path / f"kernel_details_{rank}.csv").write_text(
            f"Name,Start Time(us),Duration(us)\nAdd,1700000000000000.125,{rank + 1}\n"
        )
    with pytest.warns(CaptureWarning, match="written as 0|no table tasks"):
        output = ma.convert(ma.open(tmp_path), "csv", tmp_path / "out")
    assert ma.analysis.time_by_device(output)["compute_ns"].tolist() == [1000, 2000]


@pytest.mark.parametrize(("form", "name"), [("csv", "out"), ("db", "out.db")])
def test_the_flags_select_in_csv_and_db(tmp_path, form, name):
    ops = [kernel(ms * 10**6, ms * 10**6 + 5, f"at{ms}", device_id=ms % 2, task_id=ms) for ms in range(6)]
    inventory = inventory_of(tmp_path / "i", {"ops": ops[:1]}, {"ops": ops, "profile": {"devices": [0, 1]}})
    arguments = ("convert", inventory.path, "--to", form, "-o", tmp_path / name, "--rank")
    refused = run(*arguments, "2")
    assert (refused.returncode, (tmp_path / name).exists()) == (2, False)
    assert "the ranks are 0-1" in refused.stderr
    assert run(*arguments, "1", "--device", "1", "--start-ms", "2").returncode == 0
    assert (tmp_path / name).is_file() == (form == "db")
    assert rows(ma.open(tmp_path / name), "ops", "device_id", "op_name") == [(1, "at3"), (1, "at5")]


def test_a_selected_inventory_is_narrowed_further(tmp_path):
    inventory = inventory_of(tmp_path / "i", *({"ops": [kernel(0, 5, f"of{rank}")]} for rank in range(3)))
    convert(inventory.select(ranks=[0, 1]), "db", tmp_path / "a.db", ranks=[1, 2], steps=(), devices=[])
    assert rows(ma.open(tmp_path / "a.db"), "ops", "rank", "op_name") == [(1, "of1")]


@pytest.mark.parametrize("form", ["csv", "db", "torch"])
def test_the_output_holds_the_same_runs(tmp_path, form):
    def profile(path, rank, hour, duration):
        start = 1_700_000_000 * 10**9 + hour * 3600 * 10**9
        facts = {"path": path, "rank": rank, "start_ns": start, "end_ns": start + 10**9}
        return {"profile": facts, "ops": [kernel(hour * 3600 * 10**9, hour * 3600 * 10**9 + duration)]}

    places = [
        (".", 0, 0),
        ("a/b", 0, 1),
        ("a/b", 1, 1),
        ("c", 0, 2),
        ("c", 0, 3),
        ("d:", 0, 4),
        ("d?", 0, 5),
        ("../e", 0, 6),
    ]
    inventory = inventory_of(tmp_path / "i", *(profile(*place, 100 * n) for n, place in enumerate(places, 1)))
    convert(inventory, form, tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} == {"i", "out"}
    devices = ma.analysis.time_by_device(tmp_path / "out")
    assert devices.groupby("run", observed=True)["compute_ns"].agg(list).to_dict() == {
        ".": [100],
        "a/b": [200, 300],
        "c@2023-11-15T00-13-20Z": [400],
        "c@2023-11-15T01-13-20Z": [500],
        "d-": [600],
        "d-_": [700],
        "-./e": [800],
    }


@pytest.mark.parametrize("ranks", [2, None])
def test_a_conversion_inside_its_input_changes_no_figure(tmp_path, ranks):
    job = tmp_path / "job"
    if ranks:
        write_job(job, Job(ranks=ranks, tasks=200, tensor_ranks=2))
    else:
        write_capture(job / "PROF_1", Spec())

    def figures():
        summary = ma.summary(job).to_dict()
        parts = ("findings", "devices", "steps", "stragglers")
        # An export lengthens the id of a profile that it finds twice.
        return {part: [row | {"profile_id": None} for row in summary[part]] for part in parts}

    before = figures()
    assert len(before["devices"]) == (ranks or 1)
    for form in ("csv", "db"):
        warnings = convert(job, form, job / form)
        assert figures() == before
    assert len(list(job.glob("db/PROF_*"))) == (ranks or 1)
    assert any("is converted once: csv" in warning for warning in warnings)


@pytest.mark.filterwarnings("ignore::msprof_analysis.errors.CaptureWarning")
@pytest.mark.parametrize("via", ["folder", "link", "inventory"])
@pytest.mark.parametrize(
    ("form", "part"),
    [("torch", "*_pt"), ("torch", "*/ASCEND*"), ("db", "*/*/ascend*.db"), ("trace", "*/*/trace_view.json")],
)
def test_force_replaces_no_part_of_the_input(tmp_path, form, part, via):
    source = ma.convert(inventory_of(tmp_path / "i", ops=[kernel(0, 5000)]), "torch", tmp_path / "job")
    output = next(source.glob(part))
    (tmp_path / "other").mkdir()
    if via == "inventory":
        source = ma.export(source, tmp_path / "other/inventory").path
    elif via == "link":
        (tmp_path / "other/a_ascend_pt").symlink_to(next(source.iterdir()))
        source = tmp_path / "other"
    before = snapshot(tmp_path)
    with pytest.raises(OutputError, match="would delete the input"):
        ma.convert(source, form, output, force=True)
    assert snapshot(tmp_path) == before


def test_a_conversion_that_is_newer_than_the_inventory_is_no_input(capture, tmp_path):
    inventory = ma.export(capture, tmp_path / "inventory")
    for _ in range(2):
        convert(inventory, "trace", capture / "out.json", force=True)
