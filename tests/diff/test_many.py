"""Many runs, their labels, and the forms of the result."""

import io
import json
from pathlib import PurePath

import pandas as pd
import pytest

import msprof_analysis as ma
from msprof_analysis._diff.labels import labels_of, variants_and_sizes
from msprof_analysis.errors import CaptureWarning, InputError, UsageError

from ..support import run, snapshot
from .runs import FUSED, US, model, rows_of

HOSTILE = "=1|<b>\x1b[31m`x"


def write_csv(folder, calls, begin_s=0):
    rows = rows_of(calls * 20, marked=False)["ops"]
    starts = [f"{1_790_000_000_000_000 + begin_s * 10**6 + 2 * own['start_ns'] // US}.013" for own in rows]
    columns = {
        "Name": [own["op_name"] for own in rows],
        "Duration(us)": [own["duration_ns"] / US for own in rows],
    }
    folder.mkdir(parents=True)
    pd.DataFrame(columns | {"Start Time(us)": starts}).to_csv(folder / "kernel_details.csv", index=False)
    return folder


@pytest.fixture
def suite(tmp_path):
    times = {"torch_b2": [("Mul", 6), ("Add", 4)], "torch_b16": [("Mul", 12), ("Add", 8)]}
    times |= {"triton_b2": [("fused", 5)], "triton_b16": [("fused", 30)]}
    for number, (label, calls) in enumerate(times.items()):
        write_csv(tmp_path / "suite" / label, calls, number)
    return tmp_path / "suite"


def test_a_folder_gives_variants_by_size(suite):
    result = ma.diff(suite)
    assert result.runs[["label", "step_ns", "ratio", "variant", "size", "ratio_at_size"]].values.tolist() == [
        ["torch_b2", 10 * US, 1, "torch", "b2", 1],
        ["torch_b16", 20 * US, 2, "torch", "b16", 1],
        ["triton_b2", 5 * US, 0.5, "triton", "b2", 0.5],
        ["triton_b16", 30 * US, 3, "triton", "b16", 1.5],
    ]
    assert result.finding == "The fastest: triton at b2; torch at b16."
    assert "triton   5.00 us  0.50x  30.0 us  1.50x" in repr(result)
    assert result.changes.empty


def test_a_call_is_without_pauses_warm_up_tuning_and_what_is_ignored(written):
    loops = [
        [[("gemm", 900), 50]] + [[("gemm", 10 + n % 3), 50] for n in range(33)],
        [[("gemm", 40), 5]] * 60 + [[("gemm", 20), 5]] * 30,
        [[("flush", 500), ("gemm", 30), 5]] * 30,
    ]
    result = ma.diff([written(rows_of(*own, marked=False)) for own in loops], ignore="fl*")
    figures = result.runs[["unit", "step_ns", "low_ns", "high_ns", "count"]].values.tolist()
    assert figures == [
        ["call", 11 * US, 10 * US, 12 * US, 33],
        ["call", 20 * US, 20 * US, 20 * US, 30],
        ["call", 30 * US, 30 * US, 30 * US, 29],
    ]


def test_marked_steps_beside_calls_are_calls_unless_they_are_a_model(repeated):
    loop, marked = repeated([("gemm", 10)], pause_us=50, marked=False), repeated([("gemm", 20)], pause_us=50)
    assert ma.diff(loop, marked).runs["step_ns"].tolist() == [10 * US, 20 * US]
    runs = ma.diff(loop, marked, repeated(model(), pause_us=16)).runs
    assert runs["step_ns"].tolist() == [10 * US, 20 * US, 2400 * US]
    assert runs["ratio"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("runs", "labels"),
    [
        (["/p/old/capture", "/p/new/capture"], ["old", "new"]),
        (["/p/a.inventory", "/q/r/b.inventory"], ["a", "b"]),
        (["/p/torch/x/b8/PROF_1", "/p/triton/x/b16/PROF_2"], ["torch/b8", "triton/b16"]),
        (["/p/PROF_1", "/p/PROF_2"], ["PROF_1", "PROF_2"]),
        (["/p/a", "/p/a"], ["a", "a#2"]),
        (["/p/a:b1", "/p/a:b2"], ["b1", "b2"]),
        (["/p/a:b1", "/p/a:b2", "/p/c:b1", "/p/c:b2"], ["a/b1", "a/b2", "c/b1", "c/b2"]),
    ],
)
def test_labels_are_what_differs(runs, labels):
    assert labels_of([(PurePath(own.split(":")[0]), own.partition(":")[2] or ".") for own in runs]) == labels


@pytest.mark.parametrize(
    ("labels", "first"),
    [
        ("v1_b8 v1_b16 v2_b8 v2_b16", ("v1", "b8")),
        ("my_op_b8_s64 my_op_b8_s128 ref_b8_s64", ("my_op", "b8_s64")),
        ("n64/torch n64/triton n128/torch n128/triton", ("torch", "n64")),
        ("b8_block32 b8_block64 b16_block32 b16_block64", ("block32", "b8")),
        ("a_b8 a_b16 a_b32", None),
        ("a_b8 b_b16 c_b32", None),
        ("torch triton cann", None),
    ],
)
def test_labels_make_a_grid(labels, first):
    assert (variants_and_sizes(labels.split()) or [None])[0] == first


def test_the_command_prints_every_format_and_leaves_the_input_alone(suite):
    before, expected = snapshot(suite), ma.diff(suite)
    assert run("diff", suite).stdout == f"{expected!r}\n"
    assert json.loads(run("diff", suite, "--json").stdout) == expected.to_dict()
    assert run("diff", suite, "--format", "markdown").stdout == expected.to_markdown()
    rows = pd.read_csv(
        io.StringIO(
            run("diff", suite, "--format", "csv", "--run", "*_b2", "--label", "x", "--label", "y").stdout
        )
    )
    assert rows[["label", "step_ns"]].values.tolist() == [["x", 10 * US], ["y", 5 * US]]
    assert snapshot(suite) == before


def test_an_unreadable_run_is_named_and_the_rest_is_shown(suite):
    (suite / "torch_b2/kernel_details.csv").write_text("no,table\n1,2\n")
    result = run("diff", suite)
    assert (result.returncode, "triton_b16" in result.stdout) == (4, True)
    assert "torch_b2/kernel_details.csv" in result.stdout
    with pytest.warns(CaptureWarning, match="torch_b2"):
        ma.diff(suite)
    result = run("diff", *sorted(suite.iterdir()), "--json")
    assert result.returncode == 4
    assert [own["step_ns"] for own in json.loads(result.stdout)["runs"]] == [20 * US, None, 30 * US, 5 * US]


def test_a_ranking_says_what_may_mislead(repeated):
    flushed = [repeated([("flush", 150), ("gemm", us)], marked=False) for us in (10, 5, 7)]
    assert "flush takes most of the time in every run" in repr(ma.diff(flushed))
    assert ma.diff(flushed, ignore="flush").finding == "The fastest: b."
    with pytest.raises(InputError, match="all its kernels are ignored"):
        ma.diff(flushed[:2], ignore="*")
    paused = [repeated([("gemm", us)], pause_us=pause) for us, pause in ((10, 100), (5, 200), (7, 300))]
    assert (
        ma.diff(paused).finding == "The fastest: d. But the device idles much, and by compute alone it is: e."
    )


def test_a_label_that_is_no_text_is_spelt_out(repeated):
    pair = repeated([("gemm", 10)]), repeated([("gemm", 20)])
    assert ma.diff(pair, labels=["a\udcb0", "b"]).runs["label"].tolist() == ["a\\udcb0", "b"]


def test_wrong_input_is_refused(suite, tmp_path):
    with pytest.raises(UsageError, match="needs two runs, and has 1 run"):
        ma.diff(suite / "torch_b2")
    with pytest.raises(UsageError, match="1 label for 4 runs: torch_b2"):
        ma.diff(suite, labels="x")
    with pytest.raises(UsageError, match="a label of its own"):
        ma.diff(suite, labels=["x", "y", "z", "x"])
    result = run("diff", ma.baseline(suite, tmp_path / "base.json"), suite)
    assert (result.returncode, "a baseline file has no timeline" in result.stderr) == (3, True)
    (tmp_path / "mine.html").write_text("mine")
    assert run("diff", suite, "-o", tmp_path / "mine.html").returncode == 3
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_names_stay_text(repeated):
    pair = repeated([(HOSTILE, 10)]), repeated([(HOSTILE, 20)])
    result = ma.diff(*pair, labels=[HOSTILE, "new"])
    assert "\x1b" not in repr(result) + result.to_markdown()
    assert "| `` =1\\|<b>\\x1b[31m`x slower `` |" in result.to_markdown()
    assert "<b>" not in result._repr_html_()
    paths = [own.path for own in pair]
    line = run("diff", *paths, "--label", HOSTILE, "--label", "new", "--format", "csv").stdout.splitlines()[1]
    assert not line.lstrip('"').startswith("=")


def test_a_failed_comparison_points_to_diff(repeated):
    fast, slow = repeated(model(FUSED)), repeated(model())
    assert "msprof-analyze diff" in repr(ma.compare(fast, slow))
    assert "msprof-analyze diff" not in repr(ma.compare(slow, fast))
