"""What all formats share: the command, the layout, and that nothing of the user's is replaced."""

import gzip
import json
import re
import resource
from collections import Counter

import pytest

import msprof_analysis as ma
from fixtures.cluster import Job, write_job
from fixtures.generate import write_capture
from fixtures.spec import Spec
from msprof_analysis.errors import CaptureWarning, OutputError, UsageError

from ..support import TASK_DB, rows, run, snapshot

OUTPUTS = [("csv", "out"), ("trace", "out.json"), ("db", "out.db")]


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
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))  # noqa: E731
    result = run("convert", inventory, "--to", form, "-o", tmp_path / name, preexec_fn=limit)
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
    assert (again.warnings, Counter(rows(again, "ops", *columns))) == (
        [],
        Counter(rows(original, "ops", *columns)),
    )


def test_a_trace_is_gzipped_by_its_name_and_cut_by_the_flags(capture, tmp_path):
    options = ("--to", "trace", "--device", "1", "--step", "1-2", "--start-ms", "1")
    for name in ("part.json", "part.json.gz"):
        assert run("convert", capture, *options, "-o", tmp_path / name).returncode == 0
    part = json.loads((tmp_path / "part.json").read_bytes())
    assert json.loads(gzip.decompress((tmp_path / "part.json.gz").read_bytes())) == part
    assert (
        0
        < len(part)
        < len(json.loads(ma.convert(capture, "trace", tmp_path / "whole.json").read_bytes())) / 2
    )


def test_wrong_usage(capture, out):
    with pytest.raises(UsageError, match="csv, trace, db"):
        ma.convert(capture, "xlsx", out)
    with pytest.raises(UsageError, match="only for a trace"):
        ma.convert(capture, "csv", out, steps=[1])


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
