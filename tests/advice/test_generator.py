"""The simulation of faults, against times that are worked out by hand."""

import pytest

import msprof_analysis as ma
from fixtures.faults import FAULTS, device, write_run
from fixtures.faults.operators import linear
from fixtures.faults.program import Collective, Group, Job, Kernel, Op, Rank, Synchronize, blocking
from fixtures.faults.simulation import simulate

from ..support import export, rows


@pytest.fixture(autouse=True)
def no_jitter(monkeypatch):
    monkeypatch.setattr(device, "JITTER", 0)


def op(ns):
    return Op("aten::add", [Kernel("aclnnAdd_AddAiCore_Add", [], [], ns)], python_ns=20_000)


def times(job):
    return [end - start for start, end in (rank.device.window() for rank in simulate(job, seed=0))]


@pytest.mark.parametrize(
    ("step", "level", "expected"),
    [
        # Queued kernels are 20 ns apart.
        (3 * [op(100_000)], 1, 3 * 100_000 + 2 * 20),
        # Short ones follow the Python thread: an operator and its enqueue.
        (3 * [op(1_000)], 1, 2 * 20_500 + 1_000),
        # Without the queue, it also makes the launch of 5 us, within a call that adds 1 us.
        (3 * [op(1_000)], 0, 2 * 26_000 + 1_000),
        # Between the two: waking, the operator, entering the dequeue and the call, the launch, the dispatch.
        ([op(100_000), Synchronize(), op(100_000)], 1, 200_000 + 4_020 + 20_500 + 1_000 + 5_000 + 8_000),
    ],
)
def test_the_time_of_one_rank(step, level, expected):
    assert times(Job([Rank([step])], queue_level=level)) == [expected]


def test_a_collective_begins_when_the_last_rank_arrives():
    reduce = blocking(Collective("allReduce", Group("dp", (0, 1)), 2 * 1_024_000))
    job = Job([Rank([[op(ns), *reduce]]) for ns in (200_000, 900_000)])
    # The events, a handshake, and two steps that each move half at 20 GB/s.
    assert times(job) == 2 * [900_000 + 80 + 15_000 + 2 * (4_000 + 51_200)]


def test_only_what_runs_while_throttled_is_slower():
    # The kernel starts at 1,034,500 ns. In 300 us at two thirds of the speed, it loses 100.
    assert times(Job([Rank([[op(1_000_000)]])], throttled=(1_500_000, 1_800_000))) == [1_100_000]


def test_a_matmul_runs_at_four_fifths_of_the_peak():
    [kernel] = linear(4096, 2048, 1024).kernels
    assert 2 * 4096 * 2048 * 1024 / kernel.ns == pytest.approx(0.8 * 353_894.4)


def test_a_pipeline_takes_as_long_as_its_micro_batches_and_its_bubble():
    job = FAULTS["pipeline_bubble"](False)
    first, *_ = simulate(job, seed=0)
    compute = sum(task.work.ns for task in first.device.tasks if isinstance(task.work, Kernel))
    assert times(job)[0] == pytest.approx(compute * (10 + 3) / 10, rel=0.04)


@pytest.mark.parametrize("fault", ["garbage_collection", "late_rank:absent"])
def test_the_capture_holds_the_simulated_run(tmp_path, out, fault):
    ns = write_run(tmp_path / "run", fault, fixed=False)
    inventory = export(tmp_path / "run", out)
    devices = ma.summary(inventory).to_dict()["devices"]
    last = max(devices, key=lambda own: own["end_ns"])
    assert inventory.complete
    assert (last["window_ns"], last["steps"]) == (ns, 4)
    launched = set(rows(inventory, "framework_launches", "rank", "connection_id"))
    assert set(rows(inventory, "ops", "rank", "connection_id")) <= launched
