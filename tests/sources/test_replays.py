"""A replayed graph that loses records: a row is right or null, never another replay's."""

import random
from typing import NamedTuple

import pytest

from fixtures import raw
from fixtures.spec import NO_ID

from ..raw_capture import DEVICE_TICK_NS, device_ns, raw_capture
from ..support import OFFSET_NS, bare_capture, counts, export, rows, store, task

pytestmark = pytest.mark.slow

MIX_BLOCKS = 2


class Run(NamedTuple):
    task: int
    start: int
    end: int
    cycles: int


def replayed(source, kernels, replays):
    return [
        Run(number % kernels, start := 2000 + 100 * number, start + source.randint(10, 80), 1000 + number)
        for number in range(kernels * replays)
    ]


def graph_capture(path, kernels, is_graph=True):
    """Its kernels run on both kinds of core."""
    return raw_capture(
        path,
        names=["mm"],
        captures=[raw.capture_stream_info(1050)] * is_graph,
        tasks=[raw.task_track(1100 + n, task=n, kind="KERNEL_MIX_AIC") for n in range(kernels)],
        captured=[raw.capture_op_info(1100, task=n, name="mm", mix_ratio=MIX_BLOCKS) for n in range(kernels)],
    )


def logs(runs):
    return [
        raw.subtask_log(time, end=bool(end), task=run.task, sequence=2 * number + end)
        for number, run in enumerate(runs)
        for end, time in enumerate((run.start, run.end))
    ]


def counter_records(runs):
    records = []
    for run in runs:
        same = {"task": run.task, "cycles": run.cycles, "subtask_type": 6}
        records.append(raw.pmu_task(run.start, run.end, ffts_type=4, sequence=len(records), **same))
        for _ in range(MIX_BLOCKS):
            records.append(raw.pmu_block(run.start, run.end, sequence=len(records), **same))
    return records


def write_slices(capture, kind, slices):
    (capture / "device_0/data").mkdir(exist_ok=True)
    for number, content in enumerate(slices):
        if content is not None:
            (capture / f"device_0/data/{kind}.data.0.slice_{number}").write_bytes(content)


def damaged(source, records):
    """Slices, of which one or two are missing, after some records were cut out or overwritten."""
    records = list(records)
    for _ in range(source.randint(0, 2)):
        first, count = source.randrange(len(records)), source.choice([1, 2, 4, 6, 16])
        # Records are numbered modulo 16, so nothing shows that exactly 16 were cut out.
        filler = bytes(len(records[0])) if count == 16 or source.random() < 0.5 else b""
        records[first : first + count] = [filler] * len(records[first : first + count])
    data, size = b"".join(records), source.choice([1024, 1024, 2048, 1000, 384])
    slices = [data[start : start + size] for start in range(0, len(data), size)]
    for _ in range(source.randint(1, 2)):
        slices[source.randrange(len(slices) - 1)] = None
    return slices


@pytest.mark.parametrize("seed", range(40))
def test_raw_files_with_holes(tmp_path, out, seed):
    source = random.Random(seed)
    kernels = source.choice([1, 2, 4, 8, 3])
    runs, capture = replayed(source, kernels, 96 // kernels), graph_capture(tmp_path / "PROF", kernels)
    for kind, records in (("stars_soc", logs(runs)), ("ffts_profile", counter_records(runs))):
        # Without the first record, slices end between a start and its end.
        write_slices(capture, kind, damaged(source, records[source.randint(0, 1) :]))
    inventory = export(capture, out, tables=["ops", "pmu"])
    by_start = {device_ns(run.start): run for run in runs}
    ops = rows(inventory, "ops", "start_ns", "task_id", "end_ns")
    for start, number, end in ops:
        assert (number, end) == (by_start[start].task, device_ns(by_start[start].end))
    counters = rows(inventory, "pmu", "start_ns", "aic_total_cycles", "aiv_total_cycles")
    for start, cube, vector in counters:
        assert cube == by_start[start].cycles
        assert vector in (None, MIX_BLOCKS * cube)
    assert len(ops) > 30
    assert len(counters) > 10
    assert "missing_slice" in {problem["kind"] for problem in inventory.manifest["problems"]}


@pytest.mark.parametrize(("is_graph", "kept"), [(True, 0), (False, 1)])
def test_only_a_task_that_ran_once_spans_a_hole(tmp_path, out, is_graph, kept):
    capture = graph_capture(tmp_path / "PROF", 1, is_graph)
    start, end = logs([Run(0, 2000, 9000, 0)])
    write_slices(capture, "stars_soc", [start, None, end])
    inventory = export(capture, out)
    assert inventory.tables["tasks"] == kept
    assert counts(inventory, "dropped").get("lost_end_log", 0) == 1 - kept


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_parsed_counters_with_holes(tmp_path, out, seed, has_times):
    source = random.Random(seed)
    runs = replayed(source, kernels=6, replays=5)
    logged = [run for run in runs if source.random() > 0.1]
    # The parser that stores no times stores only the counters of executions that it has.
    counted = [run for run in (runs if has_times else logged) if source.random() > 0.1]
    capture = bare_capture(
        tmp_path / "PROF",
        [
            task(
                task_id=run.task,
                start_time=device_ns(run.start) - OFFSET_NS,
                duration=(run.end - run.start) * DEVICE_TICK_NS,
            )
            for run in logged
        ],
    )
    stored = [
        {"stream_id": 1, "task_id": run.task, "subtask_id": NO_ID, "batch_id": 0, "total_cycles": run.cycles}
        | ({"end_time": device_ns(run.end) - OFFSET_NS} if has_times else {})
        for run in counted
    ]
    store(capture / "device_0", "metric_summary.db", "MetricSummary", *stored)
    inventory = export(capture, out, tables=["pmu"])
    in_doubt = set() if has_times else {run.task for run in logged if run not in counted}
    expected = [
        (device_ns(run.start), run.cycles) for run in counted if run in logged and run.task not in in_doubt
    ]
    assert rows(inventory, "pmu", "start_ns", "total_cycles") == expected
    assert counts(inventory, "dropped", "pmu").get("ambiguous_counters", 0) == len(counted) - len(expected)
