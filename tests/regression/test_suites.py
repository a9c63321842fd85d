"""Inputs that hold several runs."""

import itertools
import json
from xml.etree import ElementTree

import pytest

import msprof_analysis as ma
from msprof_analysis.errors import InputError

from ..inventories import inventory_of
from ..support import START_NS, run
from .runs import reasons, rows_of

pytestmark = pytest.mark.slow

HOUR = 3_600 * 10**9
BASE = ("small", 2_000), ("large", 90_000)


@pytest.fixture
def suite(tmp_path):
    """An inventory of runs, an hour apart. Each is its folder, and its kernel's duration in each step."""
    numbers = itertools.count()

    def inventory(*runs):
        profiles = []
        for hour, (folder, *durations) in enumerate(runs):
            start = START_NS + hour * HOUR
            facts = {
                "path": f"{folder}/PROF_{hour}",
                "start_ns": start,
                "end_ns": start + 10**9,
                "rank": None,
            }
            steps = ({"gemm": [duration]} for duration in durations)
            profiles.append(rows_of(*steps, now=hour * HOUR) | {"profile": facts})
        return inventory_of(tmp_path / f"suite{next(numbers)}", *profiles)

    return inventory


def verdicts(comparison):
    return {own["label"]: own["verdict"] for own in comparison.to_dict()["runs"]}


def test_a_small_benchmark_cannot_hide_beside_a_large_one_and_every_form_names_it(suite, tmp_path):
    base, new = suite(*BASE), suite(("large", 90_000), ("small", 3_000))
    files = ["--markdown", tmp_path / "a.md", "--junit", tmp_path / "a.xml"]
    result = run("compare", base.path, new.path, "--json", *files)
    data = json.loads(result.stdout)
    assert (result.returncode, data["verdict"]) == (1, "regression")
    assert [(own["label"], own["verdict"], own["totals"][0]["after"]) for own in data["runs"]] == [
        ("large", "pass", 90_000),
        ("small", "regression", 3_000),
    ]
    assert "| ` small ` | REGRESSION | +50.0% |" in (tmp_path / "a.md").read_text()
    failed = ElementTree.parse(tmp_path / "a.xml").findall("*/testcase[failure]")
    assert [case.get("classname") for case in failed] == [
        "runs",
        "small.totals",
        "small.totals",
        "small.kernels",
    ]
    comparison = ma.compare(base, new)
    assert repr(comparison).startswith("REGRESSION: small: gemm is 50% slower\n")
    assert comparison.kernels[["run", "status", "after_ns"]].to_numpy().tolist() == [
        ["small", "regressed", 3_000],
        ["large", "unchanged", 90_000],
    ]
    assert repr(ma.compare(base, base)).startswith("PASS: no regression in 2 kernels of 2 runs\n")


def test_one_run_on_each_side_is_a_pair_whatever_its_label(suite):
    result = ma.compare(suite(("before", 2_000)), suite(("after", 3_000)))
    assert reasons(result)[:2] == ["regression", "gemm is 50% slower"]
    assert (verdicts(result), result.kernels["run"].tolist()) == ({"after": "regression"}, ["after"])


def test_a_missing_run_cannot_be_judged_and_a_regression_outranks_that(suite):
    result = ma.compare(suite(*BASE), suite(("small", 2_000)))
    assert reasons(result) == ["cannot_judge", "large: new: lacks the run large; it has small"]
    assert verdicts(result) == {"large": "cannot_judge", "small": "pass"}
    assert ma.compare(suite(*BASE), suite(("small", 3_000))).verdict == "regression"
    assert ma.compare(suite(*BASE), suite(("other", 2_000))).verdict == "cannot_judge"


def test_a_new_run_is_named(suite):
    result = ma.compare(suite(*BASE), suite(*BASE, ("huge", 10**6)))
    assert verdicts(result) == {"large": "pass", "small": "pass"}
    assert result.to_dict()["notes"] == ["not judged, since the base lacks it: the new run huge"]


def test_runs_that_share_a_folder_need_latest_which_keeps_every_folder(suite):
    base, new = suite(*BASE), suite(("small", 2_000), ("small", 3_000), ("large", 90_000))
    assert reasons(ma.compare(base, new)) == [
        "cannot_judge",
        "small: new: the runs small@2023-11-14T22:13:20Z, small@2023-11-14T23:13:20Z share a folder; "
        "choose one with --latest or --run",
    ]
    expected = {"large": "pass", "small": "regression"}
    assert verdicts(ma.compare(base.select(latest=True), new.select(latest=True))) == expected
    result = run("compare", base.path, new.path, "--latest", "--json")
    assert {own["label"]: own["verdict"] for own in json.loads(result.stdout)["runs"]} == expected


def test_one_baseline_file_holds_a_suite(suite, tmp_path):
    path, new = tmp_path / "baseline.json", suite(("small", 3_000), ("large", 90_000))
    ma.baseline([suite(*BASE), suite(("small", 2_010), ("large", 90_100))], path)
    assert [(own["label"], own["runs"]) for own in json.loads(path.read_text())["suite"]] == [
        ("large", 2),
        ("small", 2),
    ]
    assert verdicts(ma.compare(path, new)) == {"large": "pass", "small": "regression"}
    assert verdicts(ma.compare(path, suite(BASE[0]))) == {"large": "cannot_judge", "small": "pass"}
    assert run("compare", path, new.path, "--run", "large").returncode == 0


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ([("small", 2_010)], "lacks the run large"),
        ([("small", 2_010), ("large", 90_100), ("huge", 1)], "lacks the run huge"),
        ([("small", 2_010), ("small", 2_020), ("large", 90_100)], "share a folder; choose one with --latest"),
    ],
)
def test_the_reruns_of_a_suite_have_each_run_once(suite, tmp_path, other, message):
    with pytest.raises(InputError, match=message):
        ma.baseline([suite(*BASE), suite(*other)], tmp_path / "baseline.json")


def test_yesterdays_capture_beside_todays_cannot_be_judged_against_a_file(suite, tmp_path):
    path, new = ma.baseline(suite(("base", 2_000)), tmp_path / "b.json"), suite(("ci", 2_000), ("ci", 3_000))
    assert (
        "ci@2023-11-14T23:13:20Z share a folder; choose one with --latest"
        in reasons(ma.compare(path, new))[1]
    )
    assert ma.compare(path, new.select(latest=True)).verdict == "regression"


def test_runs_that_lack_the_selected_step_are_never_paired_with_others_or_passed_unseen(suite):
    long_small, long_large = (("small", 2_000, 2_000), BASE[1]), (BASE[0], ("large", 2_000, 2_000))
    base, new = (suite(*runs).select(steps=1) for runs in (long_small, long_large))
    assert verdicts(ma.compare(base, new)) == {"large": "cannot_judge", "small": "cannot_judge"}
    result = ma.compare(base, base)
    assert verdicts(result) == {"small": "pass"}
    assert "new: the selection matches nothing of run large" in result.to_dict()["notes"]


def write_benchmark(folder, start_us, *durations_us):
    folder.mkdir(parents=True, exist_ok=True)
    rows = "".join(f"0,gemm,AI_CORE,{start_us + 100 * n},{us}\n" for n, us in enumerate(durations_us))
    header = "Device_id,Op Name,Task Type,Task Start Time(us),Task Duration(us)\n"
    (folder / "op_summary_1.csv").write_text(header + rows)


def test_a_fault_concerns_its_own_run_and_an_unreadable_folder_is_a_run(tmp_path):
    for side in ("base", "new"):
        write_benchmark(tmp_path / side / "a", START_NS // 1000, 2, 2)
        write_benchmark(tmp_path / side / "b", (START_NS + HOUR) // 1000, 9, 9)
    with (tmp_path / "new/b/op_summary_1.csv").open("a") as file:
        file.write("0,ge")
    assert verdicts(ma.compare(tmp_path / "base", tmp_path / "new")) == {"a": "pass", "b": "cannot_judge"}
    (tmp_path / "new/c").mkdir()
    (tmp_path / "new/c/msprof_1.db").write_text("junk")
    result = ma.compare(tmp_path / "base", tmp_path / "new")
    assert verdicts(result) == {"a": "pass", "b": "cannot_judge", "c": "cannot_judge"}
    assert "msprof_1.db" in reasons(result)[2]


def test_latest_does_not_fall_back_to_an_earlier_run_when_the_last_is_empty(tmp_path):
    write_benchmark(tmp_path / "base", START_NS // 1000, 2, 2)
    write_benchmark(tmp_path / "new/PROF_1", START_NS // 1000, 2, 2)
    write_benchmark(tmp_path / "new/PROF_2", (START_NS + HOUR) // 1000)
    result = run("compare", tmp_path / "base", tmp_path / "new", "--latest")
    assert result.returncode == 3
    assert "PROF_2" in result.stdout
