"""The gate on a part of each run."""

import json

import pytest

import msprof_analysis as ma
from msprof_analysis.errors import CaptureWarning

from ..inventories import inventory_of
from ..support import run
from .runs import MODEL, reasons, rows_of

SLOWER = MODEL | {"op7": [20_000]}


def job(path, *steps_of_ranks, numbered=True):
    """Rank 0 is on device 5, and rank 1 on device 4."""
    ranks = []
    for device, step in zip((5, 4), steps_of_ranks, strict=True):
        device = device if numbered else None
        rows = {name: [row | {"device_id": device} for row in own] for name, own in rows_of(step).items()}
        ranks.append(
            rows | {"profile": {"devices": [device]} if numbered else {"devices": [], "source": "csv"}}
        )
    return inventory_of(path, *ranks)


@pytest.mark.parametrize("numbered", [True, False], ids=["with device numbers", "by the ranks of the base"])
def test_a_device_is_judged_alone(tmp_path, numbered):
    base, new = job(tmp_path / "base", MODEL, MODEL), job(tmp_path / "new", MODEL, SLOWER, numbered=numbered)
    same, slower = (run("compare", base.path, new.path, "--device", device) for device in (5, 4))
    assert (same.returncode, slower.returncode) == (0, 1)
    assert slower.stdout.startswith("REGRESSION: op7 is 100% slower\n")
    assert ("so rank 1 was taken" in slower.stdout) is not numbered


def test_a_selection_that_matches_nothing_is_wrong_usage(tmp_path):
    base, bare = job(tmp_path / "base", MODEL, MODEL), job(tmp_path / "bare", MODEL, MODEL, numbered=False)
    file = ma.baseline(base, tmp_path / "baseline.json")
    for arguments, message in [
        ((base.path, bare.path, "--step", 3), "base: there is no step 3; the steps are 0"),
        ((file, bare.path, "--device", 5), "new: there is no device 5; no device is recorded"),
        ((file, file, "--rank", 0), "nothing but runs can be selected from a baseline file"),
    ]:
        result = run("compare", *arguments)
        assert (result.returncode, result.stderr) == (2, f"error: {message}\n")


def test_a_part_of_the_selection_that_matches_nothing_is_shown(tmp_path):
    base, path = job(tmp_path / "base", MODEL, MODEL), tmp_path / "baseline.json"
    absent = "there is no rank 2; the ranks are 0-1"
    assert ma.compare(base.select(ranks=1), base.select(ranks=[1, 2])).to_dict()["notes"] == [
        f"new: {absent}"
    ]
    with pytest.warns(CaptureWarning, match=absent):
        ma.baseline(base.select(ranks=[1, 2]), path)
    result = run("baseline", base.path, "-o", path, "--rank", "0,2")
    assert (result.returncode, result.stderr) == (0, f"warning: {base.path}: {absent}\n")
    assert json.loads(path.read_text())["ranks"] == [0]


def test_a_baseline_file_is_not_narrowed(tmp_path):
    base = job(tmp_path / "base", MODEL, MODEL)
    result = ma.compare(ma.baseline(base, tmp_path / "baseline.json"), base.select(ranks=0))
    assert reasons(result) == ["cannot_judge", "new: lacks rank 1 of the base"]


@pytest.mark.parametrize(("slow_step", "chosen"), [(0, [0, 1]), (1, [1, 2]), (3, [2, 3])])
def test_chosen_steps_are_neither_warm_up_nor_unfinished(make, slow_step, chosen):
    steps = [MODEL, MODEL, MODEL, {"op7": [10_000]}]
    base = make(*steps)
    steps[slow_step] = steps[slow_step] | {"op7": [30_000]}
    result = ma.compare(base.select(steps=chosen), make(*steps).select(steps=chosen))
    assert reasons(result)[:2] == ["regression", "op7 is 100% slower"]  # The mean of 10 and 30 us.
    assert result.to_dict()["notes"] == []


def test_a_slower_run_does_not_pass_by_fitting_less_into_the_selected_time(make):
    base, new = make(*[MODEL] * 5), make(*[{name: [10_500] for name in MODEL}] * 5)
    result = ma.compare(base.select(start_ms=0.995, end_ms=3), new.select(start_ms=0.995, end_ms=3))
    assert reasons(result) == ["regression", "kernel time: +5.0%, where +2.0% is allowed"]
    # Its step 2 begins at 2.1 ms, and 0.9 ms hold the starts of 86 calls of 10.5 us.
    assert "new: skipped 86 kernel calls of steps that the selected time cuts" in result.to_dict()["notes"]
