"""Comparing ranks: on generated jobs with a planted fault, and on collectives written out by hand."""

import functools
import json
import shutil

import numpy as np
import pytest

import msprof_analysis as ma
from fixtures.cluster import Job, write_job
from msprof_analysis import analysis

from ..inventories import at, cells, inventory_of, kernel
from ..support import START_NS, run

pytestmark = pytest.mark.slow

US, MS = 10**3, 10**6
SMALL = {"ranks": 6, "tensor_ranks": 2, "ranks_per_host": 2, "tasks": 300}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @functools.cache
    def inventory(**options):
        folder = tmp_path_factory.mktemp("job")
        return ma.export(write_job(folder / "job", Job(**SMALL | options)), folder / "out")

    return inventory


def lockstep(work, transfer=200 * US, group="tp865", op="allReduce"):
    """The tables of ranks that compute for `work[rank][i]`, and then meet in collective `i`."""
    ranks, now = [{"ops": [], "comm_ops": []} for _ in work], 0
    for index, durations in enumerate(np.transpose(work).astype(int).tolist()):
        end = now + max(durations) + transfer
        for rank, duration in zip(ranks, durations, strict=True):
            rank["ops"].append(kernel(now, now + duration))
            name = f"hcom_{op}__{group[-3:]}_{index}_1"
            rank["comm_ops"].append(at(now + duration, end, op_name=name, group_name=group))
        now = end
    return ranks


def jittered(ranks, count, seed=0, spread=0.05):
    return np.random.default_rng(seed).uniform(1 - spread, 1 + spread, (ranks, count)) * MS


def with_late_rank(ranks=2, count=20, seed=0):
    """Rank 1 arrives 1 ms after the others, every time."""
    work = np.repeat(jittered(1, count, seed, spread=0.5).round(), ranks, axis=0)
    work[1] += MS
    return lockstep(work)


def moved(rank, by, /, **profile):
    tables = {
        table: [row | {"start_ns": row["start_ns"] + by, "end_ns": row["end_ns"] + by} for row in rank[table]]
        for table in ("ops", "comm_ops")
    }
    return tables | {"profile": profile}


def renamed(rank, name):
    return rank | {"comm_ops": [row | {"op_name": name(i)} for i, row in enumerate(rank["comm_ops"])]}


def judged(path, *ranks):
    found = analysis.stragglers(inventory_of(path, *ranks))
    return found.attrs["verdict"], cells(found, "rank late_ns")


@pytest.mark.parametrize(
    ("options", "rank", "cause"),
    [
        ({"slow_compute": 3}, 3, "computing"),
        ({"slow_compute": 0, "slowdown": 1.1, "skew_us": 3_000_000, "seed": 1}, 0, "computing"),
        ({"slow_host": 4, "pipeline": True, "idle_rank": 1, "seed": 2}, 4, "host"),
    ],
)
def test_a_planted_straggler_alone_is_named_with_its_cause(exported, options, rank, cause):
    assert cells(analysis.stragglers(exported(**options)), "rank cause") == [(rank, cause)]


@pytest.mark.parametrize(
    "options", [{}, {"seed": 1, "jitter": 0.3}, {"seed": 2, "pipeline": True}, {"seed": 3, "idle_rank": 2}]
)
def test_a_healthy_job_has_no_straggler_and_no_slow_link(exported, options):
    data = ma.summary(exported(**options)).to_dict()
    assert (data["stragglers"], data["slow_links"]) == ([], [])
    assert {row["rank"] for row in data["outliers"]} == {options.get("idle_rank")} - {None}
    assert data["straggler_verdict"]["verdict"] == "none"


def test_a_missing_straggler_is_named_and_not_those_who_waited_for_it(tmp_path):
    job = write_job(tmp_path / "job", Job(**SMALL, slow_compute=3))
    shutil.rmtree(job / "rank_0003")
    summary = ma.summary(job)
    assert [(own["rank"], own["in_input"]) for own in summary.to_dict()["stragglers"]] == [(3, False)]
    assert "collect rank 3" in repr(summary)
    assert "warning: rank 3 is not in the input" in repr(summary)


def test_a_slow_link_is_found_and_makes_no_straggler(exported):
    inventory = exported(slow_link=2)
    links = analysis.slow_links(inventory)
    assert cells(links, "rank peer_rank link_type") == [(2, 3, "HCCS")]
    assert links["bandwidth_ratio"].tolist() == pytest.approx([0.25], rel=0.05)
    assert "slow links: rank 2 with rank 3, HCCS" in repr(summary := ma.summary(inventory))
    assert summary.to_dict()["stragglers"] == []


@pytest.mark.parametrize(
    "options", [{"slow_compute": 3}, {"slow_compute": 0, "slowdown": 1.1, "skew_us": 3_000_000, "seed": 1}]
)
def test_the_offsets_of_the_clocks_are_recovered(exported, options):
    job, offsets = Job(**SMALL | options), analysis.clock_offsets(exported(**options))
    planted = [job.clock_error_us(job.host_of(rank)) * US for rank in offsets["rank"]]
    assert offsets["offset_ns"].tolist() == pytest.approx(planted, abs=3 * US)
    assert offsets.groupby("host")["offset_ns"].nunique().tolist() == [1, 1, 1]


def test_the_command_names_the_straggler_on_the_screen_and_in_json(exported):
    path = exported(slow_compute=3).path
    assert "Rank 3 holds the others up" in run("summary", path).stdout
    data = json.loads(run("summary", path, "--json").stdout)
    assert [rank["rank"] for rank in data["stragglers"]] == [3]
    assert [(row["rank"], row["part"]) for row in data["outliers"]] == [(3, "compute")]


def test_a_collective_is_split_into_waiting_and_transfer(out):
    ranks = lockstep([[1 * MS], [2 * MS], [4 * MS], [9 * MS]], transfer=MS)
    ranks[0]["comm_ops"].append(at(10 * MS, 30 * MS, op_name="hcom_receive__865_1_1", group_name="tp865"))
    waits = analysis.collective_waits(inventory_of(out, *ranks))
    assert cells(waits, "rank is_point_to_point matched_ranks waiting_ns transfer_ns late_ns") == [
        (0, False, 4, 8 * MS, MS, 0),
        (0, True, None, None, None, None),
        (1, False, 4, 7 * MS, MS, 0),
        (2, False, 4, 5 * MS, MS, 0),
        (3, False, 4, 0, MS, 7 * MS),
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("ranks", "count"), [(2, 6), (2, 2000), (5, 40)])
def test_jitter_does_not_add_up(out, ranks, count, seed):
    inventory = inventory_of(out, *lockstep(jittered(ranks, count, seed, spread=0.4)))
    waits = analysis.collective_waits(inventory)
    assert (waits["matched_ranks"] == ranks).all()  # Or nobody could have been named.
    assert waits["late_ns"].sum() > 20 * US * count
    assert len(analysis.stragglers(inventory)) == 0


@pytest.mark.parametrize("seed", range(3))
def test_pauses_that_strike_every_rank_name_nobody(out, seed):
    pauses = (np.random.default_rng(seed + 100).random((6, 400)) < 0.02) * 10 * MS
    inventory = inventory_of(out, *lockstep(jittered(6, 400, seed) + pauses))
    assert analysis.collective_waits(inventory)["late_ns"].sum() > 100 * MS
    assert len(analysis.stragglers(inventory)) == 0


def test_what_a_late_rank_did_before_the_selected_time_counts(out):
    inventory = inventory_of(out, *lockstep([[MS] * 6, [2 * MS] * 6]))
    # It begins after rank 1 has arrived at the first collective.
    late = analysis.stragglers(inventory.select(start_ms=2.1))
    assert cells(late, "rank late_ns computing_ns cause") == [(1, 6 * MS, 6 * MS, "computing")]


def test_stragglers_are_sorted_latest_first(out):
    work = np.full((8, 40), MS)
    work[2, ::2] += MS
    work[5, 1::2] += 2 * MS
    assert judged(out, *lockstep(work)) == ("found", [(5, 40 * MS), (2, 20 * MS)])


def test_ranks_that_began_counting_at_different_collectives_are_aligned(out):
    first, second = with_late_rank()
    second = {table: rows[3:] for table, rows in second.items()}
    second = moved(renamed(second, lambda i: f"hcom_allReduce__865_{i}_1"), 7 * MS, host="other")
    assert judged(out, first, second) == ("found", [(1, 17 * MS)])


def test_replays_of_a_graph_are_aligned(out):
    first, second = with_late_rank()
    first = renamed(first, lambda i: f"hcom_allReduce__865_{i % 4}_{i // 4 + 1}")
    second = {table: rows[4:] for table, rows in second.items()}
    second = renamed(second, lambda i: f"hcom_allReduce__865_{i % 4}_{i // 4 + 1}")
    assert judged(out, first, second) == ("found", [(1, 16 * MS)])


def test_a_lost_record_costs_one_collective(out):
    first, second = with_late_rank()
    del second["comm_ops"][9]
    assert judged(out, first, second) == ("found", [(1, 19 * MS)])


def test_a_drifting_clock_is_followed(out):
    work = 100 * jittered(1, 400, spread=0.5).round()
    first, second = lockstep([work[0], work[0] + 2 * MS])
    for row in second["comm_ops"]:
        ahead = row["end_ns"] * 40 // 10**6
        row |= {"start_ns": row["start_ns"] + ahead, "end_ns": row["end_ns"] + ahead}
    assert judged(out, first, second | {"profile": {"host": "other"}}) == ("found", [(1, 800 * MS)])


def test_groups_that_share_a_tag_in_csv_files_are_told_apart(out):
    ranks = [*with_late_rank(), *lockstep(np.repeat(jittered(1, 20, 7, spread=0.5), 2, axis=0))]
    for rank in ranks:
        rank["comm_ops"] = [row | {"group_name": None} for row in rank["comm_ops"]]
    assert judged(out, *ranks) == ("found", [(1, 20 * MS)])


def test_each_profiling_window_is_a_run_with_its_own_verdict(out):
    windows = [
        moved(rank, start, rank=number, start_ns=START_NS + start, end_ns=START_NS + start + 100 * MS)
        for start in (0, 200 * MS, 400 * MS)
        for number, rank in enumerate(with_late_rank(count=20 + start // MS // 200))
    ]
    del windows[2]
    assert judged(out, *windows) == ("found", [(1, 20 * MS), (1, 22 * MS)])


def test_collectives_that_do_not_end_together_are_inconclusive(out):
    assert judged(out, with_late_rank(seed=1)[0], with_late_rank(seed=2)[1]) == ("inconclusive", [])


@pytest.mark.parametrize("change", [{"element_count": 2}, {"op_name": "hcom_allGather__865_0_1"}])
def test_collectives_of_another_size_or_type_are_inconclusive(out, change):
    ranks = with_late_rank()
    for rank, own in zip(ranks, ({}, change), strict=True):
        rank["comm_ops"] = [row | {"element_count": 1} | own for row in rank["comm_ops"]]
    assert judged(out, *ranks) == ("inconclusive", [])


def test_leaving_early_is_not_arriving_late(out):
    ranks = lockstep(np.repeat(jittered(1, 20, spread=0.5), 2, axis=0), transfer=3 * MS, op="broadcast")
    for row in ranks[1]["comm_ops"][::5]:
        row |= {"end_ns": row["end_ns"] - 2 * MS, "duration_ns": MS}
    assert judged(out, *ranks) == ("none", [])


def test_an_idle_rank_is_not_blamed(out):
    first, second = with_late_rank()
    found = analysis.stragglers(inventory_of(out, first, second | {"ops": [kernel(0, 100 * US)]}))
    assert (len(found), found.attrs["reason"]) == (0, "rank 1 is late, with almost no work to do")


def test_a_long_receive_is_no_proof(out):
    first, second = with_late_rank()
    first = renamed(first, lambda i: f"hcom_receive__865_{i}_1")
    second = renamed(second, lambda i: f"hcom_send__865_{i}_1")
    assert judged(out, first, second) == ("inconclusive", [])


def test_one_collective_is_too_few(out):
    assert judged(out, *with_late_rank(count=1)) == ("inconclusive", [])


def test_devices_without_ranks_take_part(out):
    ranks = [
        {table: [row | {"device_id": device} for row in rows] for table, rows in rank.items()}
        for device, rank in enumerate(with_late_rank())
    ]
    tables = {table: ranks[0][table] + ranks[1][table] for table in ranks[0]}
    summary = ma.summary(inventory_of(out, **tables, profile={"rank": None, "devices": [0, 1]}))
    assert "Device 1 holds the others up: it is 20.0 ms late" in repr(summary)


def test_a_single_rank_has_the_key_and_no_line(out):
    summary = ma.summary(inventory_of(out, with_late_rank()[0]))
    assert summary.to_dict()["stragglers"] == []
    assert "straggler" not in repr(summary)


def regular_job(path, delays_us, ranks=2, skew_us=0, host=lambda rank: f"h{rank}"):
    """A collective ends every 10 ms sharp. Rank 1 arrives late by `delays_us`, and the others together."""
    profiles = []
    for rank in range(ranks):
        ends = [(number + 1) * 10**7 + rank * skew_us * 1000 for number in range(len(delays_us))]
        starts = [
            end - 200_000 - (rank != 1) * delay * 1000 for end, delay in zip(ends, delays_us, strict=True)
        ]
        profiles.append(
            {
                "profile": {"host": host(rank), "end_ns": START_NS + 10**11},
                "ops": [kernel(end - 10**7, start) for start, end in zip(starts, ends, strict=True)],
                "comm_ops": [
                    at(start, end, op_name=f"hcom_allReduce__123_{number}_1", group_name="g")
                    for number, (start, end) in enumerate(zip(starts, ends, strict=True))
                ],
            }
        )
    return analysis.stragglers(inventory_of(path, *profiles))[["rank", "late_ns"]].to_numpy().tolist()


@pytest.mark.parametrize("options", [{"skew_us": 20_000}, {"skew_us": 10**6, "host": lambda _: "container"}])
def test_a_skew_of_whole_periods_does_not_shift_the_match(out, options):
    assert regular_job(out, [500] * 10, **options) == [[1, 5_000_000]]


@pytest.mark.parametrize(
    ("ranks", "delays_us"), [(4, [1000, 5000, 2000, 4000]), (2, [1000, 5000, 2000, 4000] * 2)]
)
def test_a_delay_that_varies_is_found(out, ranks, delays_us):
    assert regular_job(out, delays_us, ranks) == [[1, 1000 * sum(delays_us)]]
