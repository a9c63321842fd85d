"""The gate on real reruns, with its default settings."""

import csv
import json
from collections import Counter
from decimal import Decimal

import pytest

import msprof_analysis as ma

from ..support import TASK_DB, copy_writable, run, sql
from .captures import SKIP_REASON, each_capture, find_cases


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
