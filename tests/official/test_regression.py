"""The gate on real reruns, with its default settings."""

import csv
import json
from collections import Counter
from decimal import Decimal

import pytest

import msprof_analysis as ma

from ..support import TASK_DB, copy_writable, run, sql
from .captures import SKIP_REASON, each_capture, find_cases, reference


@pytest.fixture(scope="module")
def real():
    cases = {case.name: case / "capture" for case in find_cases("capture")}
    return cases or pytest.skip(SKIP_REASON)


@pytest.mark.parametrize(
    ("base", "new", "forwards", "backwards"),
    [
        ("910b-matmul", "910b-matmul-rerun", "pass", "pass"),
        ("training-2rank", "training-2rank-rerun", "pass", "pass"),
        ("910b-mul-batch1", "910b-mul-batch16", "regression", "pass"),
    ],
)
def test_verdicts(real, tmp_path, base, new, forwards, backwards):
    base, new = ma.open(real[base]), ma.open(real[new])
    assert [ma.compare(base, new).verdict, ma.compare(new, base).verdict] == [forwards, backwards]
    assert ma.compare(ma.baseline(base, tmp_path / "baseline.json"), new).verdict == forwards


@pytest.mark.parametrize(
    ("one", "other", "reason"),
    [
        ("310b-2024", "310b-no-kernel", "no kernel ran"),
        ("310b-interrupted", "310b-interrupted", "may have been interrupted"),
        ("910b-2025", "310b-2024", "the chips differ"),
    ],
)
def test_what_cannot_be_judged(real, one, other, reason):
    one, other = ma.open(real[one]), ma.open(real[other])
    for result in (ma.compare(one, other), ma.compare(other, one)):
        assert result.verdict == "cannot_judge"
        assert reason in " ".join(result.to_dict()["reasons"])


def test_a_device_passes_against_the_csv_of_its_rank(real):
    result = run("compare", real["training-2rank"], real["training-2rank-rerun"], "--device", 0, "--json")
    assert result.returncode == 0
    rows = read_details(next(real["training-2rank-rerun"].glob("rank0_*/*/kernel_details.csv")))
    compute_us = sum(Decimal(row["Duration(us)"]) for row in rows if not row["Name"].startswith("hcom_"))
    # Spikes are capped, so the gate's sum is a little less.
    assert json.loads(result.stdout)["totals"][0]["after"] == pytest.approx(
        float(compute_us) * 1000, rel=0.002
    )


def test_a_db_a_csv_and_raw_files_of_one_run_pass(real, out):
    db, details = (next(real["torch-qwen"].rglob(name)) for name in ("*profiler.db", "kernel_details.csv"))
    decoded = ma.export(real["torch-qwen"], out, source="raw")
    for base, new in ((db, details), (details, decoded)):
        assert set(ma.compare(base, new).kernels["status"]) == {"unchanged"}


def read_details(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("key", "ranks"), [(("Name",), "*"), (("Name", "Input Shapes"), "*"), (("Name", "Input Shapes"), "1")]
)
def test_doubling_any_kernel_of_a_hundredth_is_caught_and_named(real, tmp_path, key, ranks):
    base = ma.baseline(real["training-2rank"], tmp_path / "baseline.json")
    copy = copy_writable(real["training-2rank-rerun"], tmp_path / "rerun")
    files = {path: read_details(path) for path in copy.glob(f"rank{ranks}_*/*/kernel_details.csv")}
    times = Counter()
    for row in (row for rows in files.values() for row in rows if not row["Name"].startswith("hcom_")):
        times[tuple(row[column] for column in key)] += Decimal(row["Duration(us)"])
    large = [kernel for kernel, time in times.items() if time >= times.total() / 100]
    assert len(large) >= 20
    for kernel in large:
        for path, rows in files.items():
            with path.open("w", newline="") as file:
                writer = csv.DictWriter(file, rows[0])
                writer.writeheader()
                for row in rows:
                    factor = 2 if tuple(row[column] for column in key) == kernel else 1
                    writer.writerow(row | {"Duration(us)": Decimal(row["Duration(us)"]) * factor})
        kernels = ma.compare(base, copy).kernels
        assert set(kernels["op_name"][kernels["status"] == "regressed"]) == {kernel[0]}, kernel


def test_a_benchmark_that_is_15_percent_slower_is_caught(real, tmp_path):
    copy = copy_writable(real["910b-matmul"], tmp_path / "slower")
    sql(next(copy.glob(f"*/device_0/{TASK_DB}")), "UPDATE AscendTask SET duration = duration * 1.15")
    assert "aclnnMatmul_BatchMatMulNd_BatchMatMulV2 is 15% slower" in repr(
        ma.compare(real["910b-matmul-rerun"], copy)
    )


@each_capture("official/op_summary.csv", "official/msprof.db", "capture/*/device_0/data/stars_soc*")
@pytest.mark.parametrize("export", ["op_summary.csv", "msprof.db"])
def test_a_capture_passes_against_its_own_official_export(case, export):
    ma.compare(case / "official" / export, case / "capture").assert_passed()


@pytest.mark.parametrize(
    ("case", "base", "new", "verdict", "words"),
    [
        ("autotune", "base", "more_tuning", "pass", "130 calls of 300 us and then 130 calls of 100 us"),
        ("cache-flush", "base", "slower", "regression", "my_kernel is 30% slower"),
        ("csv-step-gap", "base", "slow_loader", "regression", "400 us  4.00 ms"),
        ("empty-steps", "base", "holes", "cannot_judge", "29 steps"),
        ("graph-node-names", "base", "slow_gelu", "regression", "Gelu is 60% slower"),
        ("hashed-names", "base", "rerun", "pass", "no regression in 3 kernels"),
        ("numbered-names", "base", "renumbered", "pass", "no regression in 5 kernels"),
        ("one-name-two-cores", "base", "slower", "regression", "fused_relu is 20% slower"),
        ("outside-steps", "base", "slower", "regression", "kernel time: +28.6%"),
        ("overlap-faster", "serial", "overlapped", "pass", "beside a collective"),
        ("overlap-faster", "overlapped", "serial", "regression", "step time"),
        ("step-trace-csv", "base", "slow_host", "regression", "step time: +60.0%"),
        ("suite", "base", "rerun", "pass", "of 3 runs"),
        ("suite", "base", "slower", "regression", "batch1: scale_kernel"),
    ],
)
def test_each_case_has_its_verdict(tmp_path, case, base, new, verdict, words):
    base, new = (reference(f"cases/faults/{case}/{own}") for own in (base, new))
    for side in (base, ma.baseline(base, tmp_path / "baseline.json")):
        result = ma.compare(side, new)
        assert result.verdict == verdict
        assert words in " ".join(repr(result).split("\n  "))


@pytest.fixture(scope="module")
def passes():
    """Three passes of a real model, each of 14 kernels, 24 layers of 54, and 9."""
    rows = read_details(reference("captures/torch-qwen/official/op_summary.csv"))
    rows.sort(key=lambda row: Decimal(row["Task Start Time(us)"].strip()))
    return [rows[first : first + 1319] for first in range(0, 3957, 1319)]


def back_to_back(path, passes):
    now = Decimal("1780496172764284.125")
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, passes[0][0])
        writer.writeheader()
        for row in (row for own in passes for row in own):
            writer.writerow(row | {"Task Start Time(us)": now})
            now += Decimal(row["Task Duration(us)"] or 0) + 1
    return path


def test_edits_of_a_real_model(tmp_path, passes):
    def fused(rows):
        """In each layer: two norms of 8 kernels, and two rotations of 10."""
        layer = [rows[14 + n * 54 : 68 + n * 54] for n in range(24)]
        cuts = ((40, 48, "RmsNorm"), (21, 31, "Rope"), (11, 21, "Rope"), (0, 8, "RmsNorm"))
        for own in layer:
            for first, stop, name in cuts:
                own[first:stop] = [own[first] | {"Op Name": name, "Task Duration(us)": "15.0"}]
        return rows[:14] + [row for own in layer for row in own] + rows[-9:]

    def slower(rows):
        return [
            row | {"Task Duration(us)": Decimal(row["Task Duration(us)"]) * Decimal("1.05")} for row in rows
        ]

    base = back_to_back(tmp_path / "base.csv", passes)
    blanked = [*map(slower, passes)]
    blanked[1][-1] |= {"Task Duration(us)": ""}
    for verdict, edited in (
        ("pass", [*map(fused, passes)]),
        ("regression", [own[:14] + own[14 : 14 + 8 * 54] + own[14:] for own in passes]),
        ("cannot_judge", blanked),
    ):
        assert ma.compare(base, back_to_back(tmp_path / "new.csv", edited)).verdict == verdict
