"""The replay, through `what_if` and the floors of `advise`, against times worked out by hand."""

import numpy as np
import pytest

import msprof_analysis as ma
from fixtures.faults import write_run
from fixtures.transformer import write_transformer_job
from fixtures.transformer_job import TransformerJob
from msprof_analysis._replay.graph import Edges, Graph
from msprof_analysis.errors import CaptureWarning, InputError, UsageError

from ..inventories import at, inventory_of, kernel
from .runs import US, distinct, eager, launched


def edited_us(inventory, **edit):
    return ma.what_if(inventory, **edit)["edited_ns"].iloc[0] / US


@pytest.mark.parametrize("seed", range(20))
def test_the_longest_paths_are_those_of_a_plain_loop(seed):
    random, count = np.random.default_rng(seed), 60
    order = np.append(0, 1 + random.permutation(count - 1))
    later = np.concatenate([np.arange(1, count), random.integers(1, count, 150)])
    sources, targets = order[(random.random(len(later)) * later).astype(int)], order[later]
    lags, costs = random.integers(-50, 50, (2, len(later))), random.integers(0, 100, count) * 2
    factors = random.choice([0, 0.5, 1, 3], count)
    ends = {0: 0}
    for node in order[1:]:
        own = np.flatnonzero(targets == node)
        lag = lags[int(factors[node] == 0)]
        ends[node] = max(ends[sources[edge]] + lag[edge] for edge in own) + costs[node] * factors[node]
    schedule = Graph(costs, Edges(sources, targets, *lags)).play(factors)
    assert schedule.ends.tolist() == [ends[node] for node in range(count)]
    assert schedule.path_to(order[-1])[[0, -1]].tolist() == [0, order[-1]]


def test_a_cycle_is_noticed():
    assert Graph(np.ones(3, int), Edges.of(np.array([0, 1, 2]), np.array([1, 2, 1]))).has_cycle


def test_behind_a_slow_host_only_the_last_kernel_counts(tmp_path):
    run = inventory_of(tmp_path / "in", **eager(distinct(50), host_us=20, kernel_us=10))
    [device] = ma.advise(run).to_dict()["devices"]
    times = [device[f"{own}_ns"] / US for own in ("measured", "replayed", "host_floor", "device_floor")]
    assert times == [49 * 20 + 10, 990, 49 * 20, 50 * 10]
    assert device["critical_path"] == {"host": 980 * US, "kernels": 10 * US}
    assert edited_us(run, kernels=0.5) == 985
    assert edited_us(run, kernels=3) == 50 * 30
    assert edited_us(run, host=0.75) == 49 * 15 + 10
    assert edited_us(run, remove=["k1?X", "k20x"]) == 990 - 11 * 20
    assert edited_us(run, host={"launch": 3}) == 990 + 49 * 2


def test_a_busy_device_gains_only_down_to_the_host(tmp_path):
    run = inventory_of(tmp_path / "in", **eager(distinct(50), host_us=18, kernel_us=20))
    assert edited_us(run, kernels=0.5) == 49 * 18 + 10


def test_a_head_start_of_the_host_is_no_gain(tmp_path):
    run = inventory_of(tmp_path / "in", **eager(distinct(400), host_us=15, kernel_us=20))
    # The second half begins with the host a millisecond ahead, and it needs 200 x 15 us.
    assert edited_us(run.select(start_ms=4.007), kernels=0.1) == pytest.approx(3000, abs=30)


def test_launches_that_a_full_queue_blocks_are_not_the_hosts_work(tmp_path):
    def host_us(number):
        return 2 if number < 600 else 50

    run = inventory_of(tmp_path / "in", **eager(distinct(2000), host_us, kernel_us=50))
    assert edited_us(run, kernels=0.5) == 2000 * 25


def test_after_a_synchronising_call_the_host_starts_anew(tmp_path):
    run = inventory_of(tmp_path / "in", **eager(distinct(20), host_us=10, kernel_us=100, sync_after=[9]))
    assert edited_us(run) == 2000 + 15
    assert edited_us(run, kernels=0.5) == 1000 + 15


@pytest.mark.parametrize("skew_us", [-40, 300])
def test_clocks_that_disagree_change_nothing(tmp_path, skew_us):
    rows = eager(distinct(50))
    for call in rows["api_calls"]:
        call.update({side: call[side] - skew_us * US + 300 * US for side in ("start_ns", "end_ns")})
    for op in rows["ops"]:
        op.update({side: op[side] + 300 * US for side in ("start_ns", "end_ns")})
    assert edited_us(inventory_of(tmp_path / "in", **rows), host=0.75) == 49 * 15 + 10


def test_without_events_a_kernel_follows_the_work_that_ends_as_it_starts(tmp_path):
    ops = [
        kernel(0, 100 * US, "a"),
        kernel(101 * US, 201 * US, "b", stream_id=2),
        kernel(202 * US, 302 * US, "c"),
    ]
    assert edited_us(inventory_of(tmp_path / "in", ops=ops), kernels={"a": 0.5, "b": 2}) == 352


def test_without_launches_a_long_gap_keeps_the_order_of_the_streams(tmp_path):
    ops = [
        kernel(300 * n * US, (300 * n + 100) * US, name, stream_id=n % 2)
        for n, name in enumerate(distinct(4))
    ]
    [device] = ma.advise(inventory_of(tmp_path / "in", ops=ops)).to_dict()["devices"]
    assert device["device_floor_ns"] == 400 * US


def test_an_event_that_held_nothing_up_still_holds_after_an_edit(tmp_path):
    rows = [launched("side", 10, 15, 100, 1, stream_id=2), launched("a", 12, 17, 300, 2)]
    rows += [launched("EVENT_RECORD", 14, 115, 0, 3, stream_id=2), launched("EVENT_WAIT", 16, 317, 0, 4)]
    rows += [launched("b", 18, 317, 50, 5)]
    events = [
        at(own["start_ns"], own["end_ns"], task_type=own["op_name"])
        | {key: own[key] for key in ("stream_id", "connection_id")}
        for own, _ in rows[2:4]
    ]
    ops = [rows[place][0] for place in (0, 1, 4)]
    run = inventory_of(tmp_path / "in", ops=ops, tasks=events, api_calls=[call for _, call in rows])
    assert edited_us(run, kernels={"a": 0}) == 150


def test_a_replay_that_misses_gives_no_estimate(tmp_path):
    names = [f"aclnn{own}_{own}" for own in ("Swish", "Mul")] + distinct(30)
    rows = eager(names, host_us=5, kernel_us=100)
    for op in rows["ops"][20:]:  # Launched long before, and still late.
        op.update({side: op[side] + 1000 * US for side in ("start_ns", "end_ns")})
    run = inventory_of(tmp_path / "in", **rows)
    result = ma.advise(run)
    [device], [advice] = (result.to_dict()[key] for key in ("devices", "advice"))
    assert (device["measured_ns"], device["replayed_ns"]) == (4200 * US, 3200 * US)
    assert device["host_floor_ns"] is advice["gain_ns"] is result.to_dict()["together"]["gain_ns"] is None
    assert "is off by -24%" in repr(result)
    with pytest.warns(CaptureWarning, match="No estimate"):
        assert ma.what_if(run, kernels=0.5)["edited_ns"].isna().all()


def test_a_faster_rank_waits_for_the_slower_one(tmp_path):
    job = TransformerJob(2, 1, 1, late_rank=1, slowdown=2, jitter=0)
    run = ma.export(write_transformer_job(tmp_path / "job", job), tmp_path / "in")
    compute = ma.analysis.time_by_device(run)["compute_ns"]
    assert ma.what_if(run, kernels=0.5)["gain_ns"].tolist() == pytest.approx([compute[1] / 2] * 2, rel=0.01)


def test_hidden_transfers_gain_nothing_until_they_are_exposed(tmp_path):
    write_run(tmp_path / "job", "overlap_collectives", fixed=True)
    run = ma.export(tmp_path / "job", tmp_path / "in")
    times = ma.analysis.time_by_device(run).iloc[0]
    assert times["hidden_communication_ns"] > 3 * times["exposed_communication_ns"]
    gain = ma.what_if(run, collectives=0)["gain_ns"].iloc[0]
    assert 0.7 * times["exposed_communication_ns"] < gain <= times["exposed_communication_ns"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"kernels": -1}, "kernels takes a factor"),
        ({"host": float("nan")}, "host takes a factor"),
        ({"collectives": {"a": "2"}}, "collectives takes a factor"),
        ({"kernels": {"Mull": 0.5}}, "nothing matches 'Mull'"),
        ({"remove": 3}, "remove takes a pattern"),
        ({"host": 0.5}, "host calls"),
    ],
)
def test_a_wrong_edit_is_refused(tmp_path, edit, message):
    with pytest.raises(UsageError, match=message):
        ma.what_if(inventory_of(tmp_path / "in", ops=[kernel(0, 100, "Mul")]), **edit)


def test_nothing_can_be_replayed_without_kernels(tmp_path):
    with pytest.raises(InputError, match="nothing can be replayed"):
        ma.what_if(inventory_of(tmp_path / "in", ops=[]), kernels=0.5)
