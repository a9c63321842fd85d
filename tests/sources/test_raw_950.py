"""The tasks and counters of chips 15 and 16, on generated captures and on records put together by hand."""

import pytest

from fixtures import raw
from fixtures.ascend950 import write_950_capture
from fixtures.raw import ai_cpu
from fixtures.raw.ascend950 import fusion_log, pmu_block, pmu_task, step_mark, task_log
from fixtures.spec import Spec

from ..comparing import assert_same_frames, with_linked_calls
from ..raw_capture import device_ns, raw_capture
from ..support import counts, export, rows

EVENTS = "0x501,0x301,0x1,0x701,0x202,0x203,0x714,0x34,0x35"


@pytest.fixture
def decode(tmp_path, out):
    def decoded(group="PipeUtilization", events=EVENTS, **streams):
        settings = {f"{cores}_profiling_events": events for cores in ("ai_core", "aiv")}
        settings |= {"ai_core_metrics": group, "aiv_metrics": group}
        launch = {
            "api": [raw.api_span(1100, 1200)],
            "tasks": [raw.task_track(1150, stream=61, kind="KERNEL_MIX_AIC")],
            "basic": [raw.node_basic_info(1150, task_type=4)],
            "stars_soc": ran(2000, 3000),
        }
        inventory = export(
            raw_capture(tmp_path / "PROF", chip=15, settings=settings, **launch | streams), out
        )
        assert inventory.complete, inventory.manifest["failures"]
        return inventory

    return decoded


def ran(start, end, **ids):
    return [task_log(start, **ids), task_log(end, end=True, **ids)]


@pytest.mark.parametrize("chip", [15, 16])
def test_a_generated_capture_gives_the_same_rows_from_raw_and_sqlite(chip, tmp_path):
    capture = write_950_capture(tmp_path / "PROF", Spec(chip=chip, devices=(0, 2), tasks=20))
    decoded, parsed = (export(capture, tmp_path / source, source=source) for source in ("raw", "sqlite"))
    assert decoded.tables == parsed.tables
    assert not decoded.warnings
    assert {"tasks", "ops", "host_tasks", "pmu", "kernel_blocks", "fusion_tasks"} <= decoded.tables.keys()
    for name in decoded.tables:
        ignore = ["stream_id"] if name == "fusion_tasks" else []
        assert_same_frames(with_linked_calls(decoded, name), with_linked_calls(parsed, name), ignore=ignore)


def test_a_task_has_the_stream_of_whoever_queued_it(decode):
    inventory = decode(
        tasks=[raw.task_track(1150, stream=3000, task=5, flip=0x9000)],
        stars_soc=[
            *ran(2000, 2010, task=0x9000_0005),
            *ran(2020, 2030, task=5, sqe=9),
            *ran(2040, 2050, sqe=16),
        ],
        aicpu=[ai_cpu.step_descriptions([ai_cpu.step_description(1990, stream=20, task=5)])],
    )
    assert rows(inventory, "tasks", "stream_id", "task_id", "batch_id", "context_id", "task_type") == [
        (3000, 0x9000_0005, 0, None, "KERNEL_AICORE"),
        (20, 5, 0, None, "UBDMA"),
        (65535, 1, 0, None, "CCU_SQE"),
    ]


def test_there_are_neither_batches_nor_sub_tasks(decode):
    launches = [raw.task_flip(1140, stream=61), raw.task_track(1150, stream=61, kind="KERNEL_MIX_AIC")]
    track, contexts = [raw.ts_flip(1900, stream=61)], [raw.context_id_info(1150)]
    inventory = decode(tasks=launches, ts_track=track, contexts=contexts)
    for table in ("tasks", "ops", "host_tasks"):
        assert rows(inventory, table, "batch_id", "context_id") == [(0, None)]
    assert not inventory.warnings


def test_a_kernel_without_a_launch_is_named_unless_it_may_have_been_queued_earlier(decode):
    logs = [*ran(1500, 1600, task=7), *ran(2000, 2010), *ran(2100, 2200, task=8, sqe=5)]
    [warning] = decode(stars_soc=logs).warnings
    assert "1 kernel ran without a record on the host" in warning


def test_records_of_unknown_layout_are_named(decode):
    logs = [*ran(2000, 3000), bytes([30]) + task_log(2500)[1:]]
    inventory = decode(stars_soc=logs, ts_track=[bytes([1, 15]) + step_mark(2000)[2:]])
    assert inventory.tables["tasks"] == 1
    for finding in ("1 record of an unknown function skipped: 30", "1 block count not decoded"):
        assert any(finding in warning for warning in inventory.warnings)


def test_marks(decode):
    inventory = decode(ts_track=[step_mark(2000, mark=11, index=3, stream=3000, task=70_000)])
    assert rows(inventory, "device_markers", "mark_id", "stream_id", "task_id") == [(3, 3000, 70_000)]


@pytest.mark.parametrize(("named", "durations"), [(True, [4000, 800]), (False, [1000, 3800])])
def test_fused_parts_have_their_tasks_stream_and_their_own_ends(decode, named, durations):
    core, ccu = {"units": 0b100}, {"units": 0b1100, "mission": 9}
    logs = [fusion_log(2000, **core), fusion_log(2010, **ccu)]
    for count, part in ((2050, ccu), (2200, core)):
        logs.append(fusion_log(count, end=True, **part if named else {"units": 0}))
    inventory = decode(stars_soc=[*ran(2000, 3000), *logs, fusion_log(2900, task=2)])
    assert rows(
        inventory, "fusion_tasks", "stream_id", "part_type", "mission_id", "ccu_die_id", "duration_ns"
    ) == [
        (61, "AICORE", None, None, durations[0]),
        (61, "CCU", 9, 0, durations[1]),
    ]
    assert counts(inventory, "dropped", "fusion_tasks") == {"lost_end_log": 1}


def test_both_sides_of_a_mix_kernel(decode):
    main = pmu_task(
        2100, 2600, cycles=1000, counters=[500, 0, 0, 0, 0, 0, 0, 40, 1, 0], vector=True, mix=True
    )
    other = pmu_task(
        2100, 2350, cycles=400, counters=[0, 100, 0, 0, 0, 0, 300, 0, 0, 0], main=False, mix=True
    )
    inventory = decode(ffts_profile=[pmu_block(2100, 2150, vector=True, core=40), main, other])
    [row] = rows(inventory, "pmu")
    assert (row["aiv_total_time_ns"], row["aiv_vec_time_ns"], row["aiv_icache_miss_rate"]) == (
        10_000,
        5000,
        0.025,
    )
    assert (row["aic_total_time_ns"], row["aic_mac_time_ns"], row["aic_fixpipe_ratio"]) == (5000, 1250, 0.75)
    assert rows(
        inventory, "kernel_blocks", "stream_id", "core_type", "core_id", "start_ns", "duration_ns"
    ) == [(61, "AIV", 40, device_ns(2100), 1000)]


def test_a_replay_never_takes_the_other_side_of_another(decode):
    starts = (2000, 3000, 4000, 5000)
    records = [
        pmu_task(
            at + 10, at + 90, cycles=at, vector=other, main=not other, mix=True, sequence=2 * run + other
        )
        for run, at in enumerate(starts)
        for other in (False, True)
    ]
    del records[3:5]
    inventory = decode(stars_soc=[log for at in starts for log in ran(at, at + 100)], ffts_profile=records)
    cycles = rows(inventory, "pmu", "aic_total_cycles", "aiv_total_cycles")
    assert cycles == [(2000, 2000), (3000, None), (5000, 5000)]
    assert any("a record of 1 MIX kernel is missing" in warning for warning in inventory.warnings)


def test_counters_that_overflowed_are_left_out(decode):
    inventory = decode(ffts_profile=[pmu_task(2100, 2600, overflow=True)])
    assert counts(inventory, "dropped", "pmu") == {"counter_overflow": 1}


def test_other_groups_are_kept_as_counts_and_not_read_as_those_of_older_chips(decode):
    inventory = decode("Memory", "0x15", ffts_profile=[pmu_task(2100, 2600, cycles=9, counters=[7] * 10)])
    assert rows(inventory, "pmu", "aic_r15") == [(7,)]
    assert any("kept as plain counts: 0x15" in warning for warning in inventory.warnings)
