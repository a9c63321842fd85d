"""Ranks of which only the communication files are left, or a part of the kernels."""

import json

import pytest

import msprof_analysis as ma
from fixtures.text_export import GROUP, KERNEL_NS, Job, write_job

pytestmark = pytest.mark.slow


def job_without_kernels(path, job, ranks, kept="*.json"):
    write_job(path, job)
    for rank in ranks:
        output = path / f"rank{rank}_ascend_pt/ASCEND_PROFILER_OUTPUT"
        for file in set(output.iterdir()) - set(output.glob(kept)):
            file.unlink()
    return path


@pytest.mark.parametrize(
    ("bare", "cause"), [((), "computing"), ((0,), "computing"), ((2,), "unknown"), ((0, 1, 2, 3), "unknown")]
)
def test_the_late_rank_is_named_and_its_cause_only_if_kernels_tell(tmp_path, bare, cause):
    summary = ma.summary(job_without_kernels(tmp_path, Job(late_rank=2), bare))
    found = summary.to_dict()
    [straggler] = found["stragglers"]
    assert (straggler["rank"], straggler["cause"]) == (2, cause)
    assert straggler["late_ns"] == pytest.approx(16 * KERNEL_NS, abs=1000)
    assert (straggler["computing_ns"] is None) == (cause == "unknown")
    assert found["finding"].startswith("Rank 2 holds the others up")
    assert [device["rank"] for device in found["devices"]] == [own for own in range(4) if own not in bare]
    assert not {own["rank"] for own in found["outliers"]} & set(bare)
    assert "no collective" not in repr(summary)


@pytest.mark.parametrize("bare", [(1,), (0, 1, 2, 3)])
def test_a_healthy_job_has_no_straggler_and_compare_cannot_judge_it(tmp_path, bare):
    path = job_without_kernels(tmp_path, Job(), bare)
    found = ma.summary(path).to_dict()
    assert (found["straggler_verdict"]["verdict"], found["outliers"], found["slow_links"]) == ("none", [], [])
    assert {own["rank"] for own in found["problems"] if own["kind"] == "not_measured"} == set(bare)
    assert ma.compare(path, path).to_dict()["verdict"] == "cannot_judge"


def test_nor_one_whose_rank_has_only_its_memory(tmp_path):
    path = job_without_kernels(tmp_path, Job(), [1], kept="memory_record.csv")
    assert ma.compare(path, path).to_dict()["verdict"] == "cannot_judge"


@pytest.mark.parametrize("steps", [(), (2,)])
def test_the_matrix_shows_a_slow_link(tmp_path, steps):
    path = job_without_kernels(tmp_path, Job(slow_link=(1, 3)), [1, 3])
    [link] = ma.summary(ma.open(path).select(steps=steps or None)).to_dict()["slow_links"]
    assert (link["rank"], link["peer_rank"], link["count"]) == (1, 3, 3 if steps else 6)
    assert link["bandwidth_ratio"] == pytest.approx(0.2)


def test_the_analyses_of_ranks_need_no_kernels(tmp_path):
    path = job_without_kernels(tmp_path, Job(late_rank=2, slow_link=(1, 3)), range(4))
    late, links = ma.analysis.stragglers(path), ma.analysis.slow_links(path)
    assert (late["rank"].tolist(), links["peer_rank"].tolist()) == ([2], [3])


def test_a_group_is_the_same_by_its_name_and_by_its_hash(tmp_path):
    path = job_without_kernels(tmp_path, Job(late_rank=2, slow_link=(1, 2)), range(4))
    groups = {GROUP: {"group_name": "dp", "group_rank": 2, "global_ranks": [0, 1, 2, 3]}}
    (path / "rank2_ascend_pt/profiler_metadata.json").write_text(json.dumps({"parallel_group_info": groups}))
    found = ma.summary(path).to_dict()
    assert [own["rank"] for own in found["stragglers"]] == [2]
    assert [own["peer_rank"] for own in found["slow_links"]] == [2]


def test_steps_select_the_sums_too(tmp_path):
    part = ma.open(write_job(tmp_path, Job(ranks=2))).select(steps=[2])
    for table in ("step_times", "comm_times", "comm_links"):
        assert set(part.table(table)["step_id"]) == {2}


def test_kernels_that_are_cut_off_between_two_rows_do_not_pass_for_idle_time(tmp_path):
    path = write_job(tmp_path, Job(ranks=1))
    [file] = path.glob("*/*/kernel_details.csv")
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join([*lines[:3], *lines[-2:]]))
    found = ma.summary(path).to_dict()
    assert found["findings"][0]["cause"] == "missing_kernels"
    assert not any("is idle" in own["text"] for own in found["findings"])
    assert "only 2.00 ms of the 16.0 ms" in found["problems"][0]["message"]
    assert ma.compare(path, path).to_dict()["verdict"] == "cannot_judge"
