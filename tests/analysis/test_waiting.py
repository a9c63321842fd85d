"""Waiting and transfer, absent ranks and pipelines: on generated jobs, and on steps written out by hand."""

import functools
import json
import shutil

import pytest

import msprof_analysis as ma
from benchmarks.causes import outcome
from fixtures.transformer import write_transformer_job
from fixtures.transformer_job import CAUSES, TransformerJob
from msprof_analysis import analysis

from ..inventories import at, cells, inventory_of, kernel
from ..view.test_structure import forward, ops_of
from .test_stragglers import MS, US, jittered, judged, lockstep

pytestmark = pytest.mark.slow

SMALL = {"micro_batches": 2, "steps": 1}


@pytest.fixture(scope="module")
def job_folder(tmp_path_factory):
    return functools.cache(
        lambda **options: write_transformer_job(
            tmp_path_factory.mktemp("job") / "job", TransformerJob(**SMALL | options)
        )
    )


@pytest.mark.parametrize("cause", CAUSES)
def test_the_first_finding_names_the_planted_cause(cause):
    job = next(job for seed in range(99) if (job := TransformerJob.random(seed, cause)).ranks <= 4)
    assert outcome(job) == (True, False)


@pytest.mark.parametrize("records_groups", [False, True])
def test_a_heavy_stage_is_named_and_makes_no_straggler(job_folder, records_groups):
    inventory = ma.open(job_folder(tensor=1, pipeline=3, heavy_stage=1, records_groups=records_groups))
    data = ma.summary(inventory).to_dict()
    assert data["finding"].startswith("Pipeline stage 1 (ranks 2-3) is the slowest")
    assert (data["stragglers"], data["outliers"]) == ([], [])
    stages = analysis.pipeline_stages(inventory)
    assert cells(stages, "rank stage") == [(rank, rank // 2) for rank in range(6)]
    assert [own["ranks"] for own in data["pipeline"]] == [[0, 1], [2, 3], [4, 5]]
    assert stages["compute_ns"][2] / stages["compute_ns"][4] == pytest.approx(1.5, rel=0.05)
    assert stages["stage"][stages["waiting_ns"].idxmin()] == 1
    assert ma.report(inventory, job_folder().parent / "report.html").stat().st_size


def test_one_stage_alone_says_which_rank_to_collect(job_folder):
    summary = ma.summary(job_folder(tensor=1, data=1, heavy_stage=1, records_groups=True) / "rank0_ascend_pt")
    assert summary.to_dict()["findings"][0]["cause"] == "pipeline_bubble"
    assert "collect rank 1 too" in repr(summary)


@pytest.mark.parametrize(("records_groups", "rank"), [(True, 2), (False, None)])
def test_one_rank_alone_names_the_absent_one_only_if_its_number_is_known(job_folder, records_groups, rank):
    folder = job_folder(pipeline=1, late_rank=2, records_groups=records_groups) / "rank3_ascend_pt"
    assert cells(analysis.stragglers(folder), "rank remote_rank in_input") == [(rank, 0, False)]


def test_an_absent_rank_that_only_waited_for_the_straggler_is_not_named(job_folder, tmp_path):
    job = shutil.copytree(
        job_folder(tensor=4, pipeline=1, late_rank=2, steps=3, records_groups=True), tmp_path / "job"
    )
    shutil.rmtree(job / "rank1_ascend_pt")
    assert cells(analysis.stragglers(job), "rank in_input") == [(2, True)]


def test_the_setup_is_recorded_without_foreign_variables(job_folder, tmp_path, out):
    folder = shutil.copytree(
        job_folder(pipeline=1, late_rank=2, records_groups=True) / "rank3_ascend_pt", tmp_path / "in"
    )
    metadata = json.loads((folder / "profiler_metadata.json").read_text())
    metadata["ENV_VARIABLES"] = {"ASCEND_LAUNCH_BLOCKING": "1", "HF_TOKEN": "secret"}
    metadata["parallel_group_info"]["odd"] = {"global_ranks": [3, 0, 1]}
    metadata["parallel_group_info"]["broken"] = {"global_ranks": ["x"]}
    (folder / "profiler_metadata.json").write_text(json.dumps(metadata))
    config = {"common_config": {"with_stack": True}, "experimental_config": {"_l2_cache": False}}
    (folder / "profiler_info_3.json").write_text(json.dumps({"config": config}))
    ma.export(folder, out)
    setup = json.loads((out / "manifest.json").read_text())["profiles"][0]["setup"]
    assert setup["environment"] == {"ASCEND_LAUNCH_BLOCKING": "1"}
    assert setup["switches"].items() >= {"with_stack": True, "l2_cache": False}.items()
    groups = setup["parallel_groups"]
    assert groups["group_dp_1"] == {
        "role": "dp",
        "size": 2,
        "first_rank": 1,
        "stride": 2,
        "uneven_ranks": None,
    }
    assert (groups["odd"]["uneven_ranks"], "broken" in groups) == ([3, 0, 1], False)
    assert cells(ma.open(out).table("profiles"), "cube_cores vector_cores") == [(24, 48)]


def step(start, end, step_type, size=0, remote=1, **columns):
    names = {"op_name": "hcom_allReduce__1_0_1", "group_name": "g", "local_rank": 0}
    return at(
        start * US, end * US, step_type=step_type, size_bytes=size, remote_rank=remote, **names | columns
    )


@pytest.mark.parametrize(
    ("steps", "transfer_us"),
    [
        (
            [
                step(8000, 8500, "Memcpy", 10**6),
                step(8000, 8400, "Memcpy", 10**6, 2),
                step(8520, 9000, "Memcpy", 10**6),
            ],
            1000,
        ),
        ([step(10, 510, "Memcpy", 10**6), step(9000, 9500, "Memcpy", 10**6)], 1000),
        ([step(0, 300, "Memcpy", 10**6, 0), step(8000, 9000, "Reduce_Inline", 10**6)], 1000),
        (
            [
                step(0, 1, "RDMASend", 4, transport_type="RDMA"),
                step(8000, 8001, "RDMASend", 10**6, transport_type="RDMA"),
            ],
            2000,
        ),
        ([], None),
    ],
    ids=["lanes and a handshake", "a wait between", "a copy on the chip", "rdma", "no data"],
)
def test_a_single_rank_splits_a_collective_by_its_steps(out, steps, transfer_us):
    op = at(
        0, 10 * MS, op_name="hcom_allReduce__1_0_1", group_name="g", element_count=10**6, data_type="FP16"
    )
    waits = [step(0, 50, "Notify_Wait"), step(0, 8000, "Notify_Wait", remote=2)]
    inventory = inventory_of(out, comm_ops=[op], comm_steps=waits + steps)
    parts = (transfer_us * US, 10 * MS - transfer_us * US) if transfer_us else (None, None)
    assert cells(analysis.collective_waits(inventory), "transfer_ns waiting_ns remote_rank") == [(*parts, 2)]
    rate = transfer_us and pytest.approx(2e12 / transfer_us)
    assert cells(analysis.collective_stats(inventory), "bandwidth_bytes_per_s") == [(rate,)]


def test_a_profiler_that_starts_late_makes_no_straggler(out):
    work = jittered(4, 12)
    work[2, 0] += 900 * MS
    ranks = lockstep(work)
    ranks[2]["ops"][0] = kernel(900 * MS, ranks[2]["ops"][0]["end_ns"])
    data = ma.summary(inventory_of(out, *ranks)).to_dict()
    assert (data["stragglers"], data["findings"][0]["cause"]) == ([], "start_skew")
    assert [own["rank"] for own in data["problems"] if own["kind"] == "start_skew"] == [2]


def test_without_steps_a_rank_that_waits_long_itself_is_not_blamed(out):
    ranks = lockstep([[MS] * 10, [2 * MS] * 10], transfer=20 * MS)
    ranks = [rank | {"comm_ops": [row | {"rank_size": 8} for row in rank["comm_ops"]]} for rank in ranks]
    assert judged(out, *ranks) == ("inconclusive", [])


@pytest.mark.parametrize("name", ["MoeDistributeCombineV2", "aclnnMatmulAllReduce_MatmulAllReduce"])
def test_kernels_that_wait_take_part(out, name):
    ranks = lockstep([[MS] * 10, [MS] * 10, [3 * MS] * 10])
    ranks = [
        {"ops": own["ops"] + [kernel(row["start_ns"], row["end_ns"], name) for row in own["comm_ops"]]}
        for own in ranks
    ]
    assert judged(out, *ranks) == ("found", [(2, 20 * MS)])


@pytest.mark.parametrize("window", [{"end_ms": 9}, {"start_ms": 14}])
def test_a_pipeline_that_fills_or_drains_has_no_slowest_stage(job_folder, window):
    part = ma.open(job_folder(tensor=1, data=1, pipeline=3)).select(**window)
    assert "pipeline_imbalance" not in [own["cause"] for own in ma.summary(part).to_dict()["findings"]]


def test_a_ring_of_sends_is_no_pipeline(out):
    ranks = lockstep([[MS] * 12, [MS] * 12, [2 * MS] * 12])
    for rank in ranks:
        for number, row in enumerate(rank["comm_ops"]):
            row["op_name"] = f"hcom_{('send', 'receive')[number % 2]}__865_{number}_1"
    assert ma.summary(inventory_of(out, *ranks)).to_dict()["pipeline"] == []


def test_inferred_steps_that_the_ranks_number_differently_get_a_warning(out):
    ops = ops_of(forward() * 4)
    part = inventory_of(out, {"ops": ops}, {"ops": ops[100:]}).select(steps=1)
    assert "misaligned_steps" in [own["kind"] for own in ma.summary(part).to_dict()["problems"]]
