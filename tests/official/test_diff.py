"""What `diff` says of real captures."""

import numpy as np
import pandas as pd
import pytest

import msprof_analysis as ma

from .captures import reference


def test_a_rerun_differs_in_communication_and_the_program_did_not_change():
    pair = (
        ma.open(reference(f"captures/{name}/capture")) for name in ("training-2rank", "training-2rank-rerun")
    )
    result = ma.diff(own.select(ranks=0) for own in pair)
    assert result.runs[["step_ns", "compute_ns", "exposed_communication_ns", "free_ns"]].values.tolist() == [
        [124_219_742, 8_900_456, 90_080_699, 25_238_587],
        [129_862_874, 8_868_215, 95_962_024, 25_032_635],
    ]
    changes = result.changes
    assert changes["delta_ns"].sum() == 5_643_132
    assert changes.loc[0, ["kind", "delta_ns"]].tolist() == ["waiting", 5_881_325]
    assert changes["is_noise"].all()
    assert result.finding.startswith("The program did not change on rank 0")


def test_fusing_the_norms_is_one_line(tmp_path):
    capture = reference("captures/torch-qwen/capture")
    kernels = pd.read_csv(next(capture.rglob("kernel_details.csv")), dtype={"Start Time(us)": str})
    norms = np.flatnonzero(kernels["Name"].str.endswith("_Pows"))[:, None] + np.arange(-1, 7)
    saved_us = (
        kernels["Duration(us)"].to_numpy()[norms[49:]].sum() / 2 - 49 * 15
    )  # The first step is warm-up.
    kernels.loc[norms[:, 0], ["Name", "Duration(us)"]] = "aclnnRmsNorm_RmsNormAiCore_RmsNorm", 15
    kernels.drop(norms[:, 1:].ravel()).to_csv(tmp_path / "kernel_details.csv", index=False)
    result = ma.diff(capture, tmp_path)
    [change] = [own for own in result.to_dict()["changes"] if own["before"] or own["after"]]
    assert change["text"] == "8 kernels replaced by RmsNorm, 49 times a step"
    assert (
        change["delta_ns"] == result.runs["compute_ns"].diff()[1] == pytest.approx(-1000 * saved_us, abs=400)
    )
    assert "is bound by the host" in result.finding


def test_four_benchmarks_make_one_table():
    names = ["910b-matmul", "910b-matmul-rerun", "910b-mul-batch1", "910b-mul-batch16"]
    runs = ma.diff(reference(f"captures/{name}/capture") for name in names).runs
    assert runs["label"].tolist() == names
    assert runs["step_ns"].tolist() == [5420, 5440, 2760, 4300]
    assert runs["limit"].tolist() == ["scalar", "scalar", "scalar", "memory"]


@pytest.mark.parametrize(
    ("case", "other", "expected"),
    [
        ("numbered-names", "renumbered", []),
        ("hashed-names", "rerun", []),
        ("autotune", "more_tuning", []),
        ("csv-step-gap", "slow_loader", [("idle", [], 3_600_000)]),
        ("graph-node-names", "slow_gelu", [("slower", ["Gelu"], 36_000)]),
        ("cache-flush", "slower", [("slower", ["my_kernel"], 600)]),
    ],
)
def test_the_cases_of_the_gate_are_explained(case, other, expected):
    changes = ma.diff(*(reference(f"cases/faults/{case}/{side}") for side in ("base", other))).to_dict()[
        "changes"
    ]
    assert [
        (own["kind"], own["after"], own["delta_ns"]) for own in changes if not own["is_noise"]
    ] == expected
