"""Collectives that the AI CPU drives, on generated captures and on records put together by hand."""

import random

import pytest

from fixtures import raw
from fixtures.ai_cpu import add_ai_cpu
from fixtures.ascend950 import write_950_capture
from fixtures.generate import write_capture
from fixtures.raw import ai_cpu
from fixtures.spec import Spec

from ..comparing import assert_same_frames, with_linked_calls
from ..raw_capture import device_ns, ran, raw_capture
from ..support import counts, export, rows

pytestmark = pytest.mark.slow

GROUP, KERNEL_STREAM, MAIN, OTHER = 7001, 19, 20, 21
LEAD, SDMA = 20, 11  # Types of queue entries.


def capture_with(path, logs, reports=(), name="FusedAicpuKernel", groups=None, **streams):
    """One AI CPU kernel, launched as task 1."""
    listed = [ai_cpu.mc2_comm_info(group=GROUP, stream=KERNEL_STREAM, step_streams=[MAIN, OTHER])]
    return raw_capture(
        path / "PROF",
        names=[name],
        api=[raw.api_span(1100, 1200, item=name)],
        tasks=[raw.task_track(1150, stream=KERNEL_STREAM, kind="KERNEL_AICPU")],
        basic=[raw.node_basic_info(1150, name=name, task_type=1)],
        groups=listed if groups is None else groups,
        stars_soc=logs,
        aicpu=reports,
        **streams,
    )


def kernel(start=2000, end=3000):
    return ran(start, end, stream=KERNEL_STREAM, sqe=1)


def step(start, end, task, stream=MAIN, sqe=SDMA):
    return ran(start, end, stream=stream, task=task, sqe=sqe)


def described(*steps, stream=MAIN):
    """Each step is the time of its report, its task and its size."""
    halves = [ai_cpu.step_description(at, stream=stream, task=task, size=size) for at, task, size in steps]
    return ai_cpu.step_descriptions(halves)


@pytest.mark.parametrize("chip", [4, 5, 15])
def test_a_generated_capture_gives_the_same_rows_from_raw_and_sqlite(chip, tmp_path):
    spec = Spec(chip=chip, devices=(0, 1), tasks=20, raw=chip != 15)
    capture = (write_capture if spec.raw else write_950_capture)(tmp_path / "PROF", spec)
    add_ai_cpu(capture, spec)
    decoded, parsed = (export(capture, tmp_path / source, source=source) for source in ("raw", "sqlite"))
    assert not [warning for warning in decoded.warnings if "lpmFreqConv" not in warning]
    assert {"aicpu", "mc2"} <= {origin for (origin,) in rows(decoded, "comm_steps", "origin")}
    for name in ("tasks", "ops", "host_tasks", "comm_ops", "comm_steps", "kfc_turns", "mc2_groups"):
        ours, theirs = (with_linked_calls(inventory, name) for inventory in (decoded, parsed))
        assert_same_frames(ours, theirs)


def test_without_descriptions_every_step_within_the_kernel_counts(tmp_path, out):
    logs = [*kernel(), *step(1900, 2000, 1, sqe=LEAD), *step(2100, 3000, 1, OTHER), *step(2200, 3001, 2)]
    inventory = export(capture_with(tmp_path, logs), out)
    assert rows(inventory, "comm_steps", "stream_id", "is_master", "plane_id", "size_bytes", "op_name") == [
        (MAIN, True, None, None, "FusedAicpuKernel_001_0_1"),
        (OTHER, False, None, None, "FusedAicpuKernel_001_0_1"),
    ]
    assert counts(inventory, "dropped", "comm_steps") == {"no_matching_op": 1}
    assert rows(inventory, "comm_ops", "origin", "start_ns") == [("mc2", device_ns(1900))]


def test_steps_and_descriptions_without_each_other_are_counted(tmp_path, out):
    logs = [*kernel(), *step(2050, 2060, 0), *step(2100, 2200, 1, sqe=LEAD)]
    inventory = export(capture_with(tmp_path, logs, [described((2010, 1, 8), (2010, 3, 8))]), out)
    assert rows(inventory, "comm_steps", "task_id") == [(1,)]
    assert counts(inventory, "dropped", "comm_steps") == {"no_description": 1, "no_device_record": 1}
    assert inventory.warnings == []


def test_a_lead_moves_the_main_stream(tmp_path, out):
    logs = [*kernel(), *step(2100, 2110, 1, sqe=LEAD), *step(2200, 2210, 1, OTHER)]
    logs += [*step(2300, 2310, 2, OTHER, LEAD), *step(2400, 2410, 2)]
    reports = [described((2010, 1, 0), (2010, 2, 0), stream=stream) for stream in (MAIN, OTHER)]
    found = rows(export(capture_with(tmp_path, logs, reports), out), "comm_steps", "is_master", "plane_id")
    assert found == [(True, 0), (False, 1), (True, 0), (False, 2)]


def test_a_step_is_in_every_group_that_lists_its_stream_once(tmp_path, out):
    listed = [
        ai_cpu.mc2_comm_info(group=g, stream=KERNEL_STREAM, step_streams=[MAIN]) for g in (5, GROUP, GROUP)
    ]
    inventory = export(capture_with(tmp_path, [*kernel(), *step(2100, 2200, 1)], groups=listed), out)
    assert rows(inventory, "comm_steps", "group_name") == [("7001 Aicpu",)]


def test_the_kernel_that_sets_up_is_no_op(tmp_path, out):
    inventory = export(capture_with(tmp_path, [*kernel(), *step(2100, 2200, 1)], name="hcomAicpuInit"), out)
    assert counts(inventory, "dropped", "comm_steps") == {"no_matching_op": 1}


@pytest.mark.parametrize("lost", [False, True])
def test_each_replay_of_a_step_has_its_own_times_and_description(tmp_path, out, lost):
    starts = (2000, 4000, 6000)
    logs = [log for at in starts for log in (*kernel(at, at + 1000), *step(at + 100, at + 200, 1, sqe=LEAD))]
    reports = [described(*((at + 10, 1, at) for at in starts))]
    if lost:
        del logs[2:4]
    inventory = export(capture_with(tmp_path, logs, reports), out)
    assert (
        rows(inventory, "comm_steps", "op_name", "start_ns", "size_bytes")
        == [
            (f"FusedAicpuKernel_001_0_{replay}", device_ns(at + 100), at)
            for replay, at in enumerate(starts, 1)
        ][lost:]
    )


@pytest.mark.parametrize("flips", ["both", "ts_track", "aicpu"])
def test_steps_keep_their_descriptions_across_a_wrap_even_if_one_side_lost_its_flip(tmp_path, out, flips):
    logs = [*kernel(), *step(2100, 2200, 1, sqe=LEAD), *step(2600, 2700, 1)]
    reports = [described((2010, 1, 11), (2030, 1, 22)), ai_cpu.flip(2020, stream=MAIN, number=6)]
    track = [raw.ts_flip(2500, stream=MAIN, flip=6)] * (flips != "aicpu")
    capture = capture_with(tmp_path, logs, reports[: 1 + (flips != "ts_track")], ts_track=track)
    assert rows(export(capture, out), "comm_steps", "size_bytes") == [(11,), (22,)]


def test_rdma_payloads_share_the_time_until_they_are_confirmed(tmp_path, out):
    """4,000 bytes from tick 2100 to the end of the fourth step after them, 2700: 12 µs."""
    logs = [log for task in range(6) for log in step(2100 + 100 * task, 2200 + 100 * task, task)]
    halves = [
        ai_cpu.step_description(2010, stream=MAIN, task=task, name=task, size=size, rdma=int(size > 0))
        for task, size in enumerate([1000, 3000, 0, 0, 0, 0])
    ]
    inventory = export(capture_with(tmp_path, [*kernel(), *logs], [ai_cpu.step_descriptions(halves)]), out)
    found = [rate for (rate,) in rows(inventory, "comm_steps", "bandwidth_bytes_per_s")]
    assert found == pytest.approx([4000 / 12e-6] * 2 + [0] * 4)


def slow_assignment(ops, ends):
    remaining, found = sorted(ends), []
    for replay, (start, end) in enumerate(sorted(ops), 1):
        found += [(own, replay) for own in remaining if start <= own <= end]
        remaining = [own for own in remaining if own > end]
    return found


@pytest.mark.parametrize("seed", range(3))
def test_expanded_ops_that_overlap_take_their_steps_in_turn(tmp_path, out, seed):
    chance = random.Random(seed)
    ends = chance.sample(range(2000, 4000), 40)
    logs = [log for task, end in enumerate(ends) for log in step(end - 50, end, task)]
    reports, ops = [ai_cpu.op_description(2001, stream=KERNEL_STREAM, task=1, group=GROUP)], []
    for start in range(2000, 3600, 200):
        logs += kernel(start, start + 20)
        last = chance.choice([task for task, end in enumerate(ends) if start < end < start + 500])
        reports.append(ai_cpu.bound(start + 5, (KERNEL_STREAM, 1), (MAIN, last), last=True))
        ops.append((start, ends[last]))
    assert rows(export(capture_with(tmp_path, logs, reports), out), "comm_steps", "end_ns", "op_name") == [
        (device_ns(end), f"FusedAicpuKernel_001_0_{replay}") for end, replay in slow_assignment(ops, ends)
    ]


def test_turns_have_their_ids_unpacked(tmp_path, out):
    turn = ai_cpu.compute_turn([2000, 2010, 2030], (0x8000 | 300, 2), turn=1, turns=4)
    inventory = export(capture_with(tmp_path, kernel(), [turn], expand=[raw.expand_stream_spec()]), out)
    assert rows(
        inventory, "kfc_turns", "stream_id", "task_id", "phase", "turn", "turn_count", "duration_ns"
    ) == [
        (2, 300, "WaitCompute", 1, 4, 200),
        (2, 300, "Compute", 1, 4, 400),
    ]


def test_the_ai_cpus_marks_join_those_of_the_scheduler(tmp_path, out):
    reports = [ai_cpu.step_mark(2500, mark=11, index=2, model=7)]
    inventory = export(
        capture_with(tmp_path, kernel(), reports, ts_track=[raw.step_mark(2000, mark=11)]), out
    )
    assert rows(inventory, "device_markers", "mark_id", "model_id", "stream_id", "start_ns") == [
        (1, 1, 1, device_ns(2000)),
        (2, 7, None, device_ns(2500)),
    ]


@pytest.mark.parametrize(
    ("odd", "finding"),
    [
        (ai_cpu.report(77, 2000), "1 record of an unknown type skipped: 77"),
        (ai_cpu.report(13, 2000, level=1), "corrupt in places; 1 record lost"),
        (ai_cpu.report(12, 2000, bytes([0] * 8 + [9])), "1 record of an unknown bound skipped: 9"),
    ],
    ids=["type", "level", "bound"],
)
def test_an_odd_record_costs_only_itself(tmp_path, out, odd, finding):
    routine = [ai_cpu.report(kind, 2000) for kind in (0, 1, 3)]
    reports = [*routine, odd, *routine, described((2010, 1, 8))]
    inventory = export(capture_with(tmp_path, [*kernel(), *step(2100, 2200, 1)], reports), out)
    assert rows(inventory, "comm_steps", "size_bytes") == [(8,)]
    [warning] = inventory.warnings
    assert "aicpu.data.0.slice_0" in warning
    assert finding in warning


def test_steps_without_the_hosts_groups_are_named(tmp_path, out):
    inventory = export(capture_with(tmp_path, kernel(), [described((2010, 1, 8))], groups=[]), out)
    [warning] = inventory.warnings
    assert "mc2_comm_info" in warning
    assert "1 step" in warning


def test_steps_on_a_stream_that_no_group_lists_are_named(tmp_path, out):
    reports = [described((2010, 1, 8)), described((2010, 1, 8), stream=33)]
    inventory = export(capture_with(tmp_path, [*kernel(), *step(2100, 2200, 1)], reports), out)
    [warning] = inventory.warnings
    assert "mc2_comm_info.slice_0: missing or incomplete, so no collective is known for 1 step" in warning
    assert counts(inventory, "dropped", "comm_steps") == {"no_matching_op": 1}


@pytest.mark.parametrize("note", ["", "filesize:512"])
def test_the_op_in_which_the_reports_break_off_is_absent(tmp_path, out, note):
    logs = [*kernel(), *step(2100, 2200, 1, sqe=LEAD), *kernel(4000, 5000)]
    logs += [*step(4100, 4200, 2, sqe=LEAD), *step(4300, 4400, 3)]
    capture = capture_with(tmp_path, logs, [described((2010, 1, 8), (4010, 2, 8))])
    (capture / "device_0/data/aicpu.data.0.slice_0.done").write_text(note)
    inventory = export(capture, out)
    assert rows(inventory, "comm_ops", "start_ns", "end_ns") == [(device_ns(2100), device_ns(2200))]
    assert any("aicpu.data.0.slice_0: ends before 1 step" in warning for warning in inventory.warnings)


@pytest.mark.parametrize(("level", "warnings"), [("l0", 0), ("l1", 1), ("level2", 1)])
def test_from_level_1_on_steps_need_reports(tmp_path, out, level, warnings):
    capture = capture_with(tmp_path, [*kernel(), *step(2100, 2200, 1)], settings={"profLevel": level})
    found = export(capture, out).warnings
    assert len(found) == sum("*aicpu.*: missing" in warning for warning in found) == warnings


@pytest.mark.parametrize("chip", [1, 7])
def test_collectives_of_a_chip_without_their_rules_are_named(tmp_path, out, chip):
    capture = raw_capture(tmp_path / "PROF", chip=chip, aicpu=[described((2010, 1, 8)), ai_cpu.report(0, 1)])
    found = export(capture, out).warnings
    assert any("aicpu.data.0.slice_0: 1 record of collectives (types 10 to 13)" in own for own in found)


@pytest.mark.parametrize(
    "file", ["device_0/data/aicpu.data.0.slice_1", "host/data/aging.additional.mc2_comm_info.slice_1"]
)
def test_a_file_that_cannot_be_read_costs_only_its_records(tmp_path, out, file):
    logs, marks = [*kernel(), *step(2100, 2200, 1, sqe=LEAD)], [raw.step_mark(2000, mark=11)]
    capture = capture_with(tmp_path, logs, [described((2010, 1, 8))], ts_track=marks)
    (capture / file).symlink_to("nowhere")
    inventory = export(capture, out)
    assert inventory.manifest["failures"] == []
    assert {inventory.tables[name] for name in ("ops", "comm_ops", "comm_steps", "device_markers")} == {1}
    [warning] = inventory.warnings
    assert f"{file}: not a regular file; its records are lost" in warning
