"""The trace, read as a viewer would."""

import json
import random
import tempfile
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pytest

import msprof_analysis as ma
from msprof_analysis.errors import UsageError

from ..inventories import at, inventory_of, kernel
from ..support import START_NS
from .converting import convert

MS = 10**6


class Span(NamedTuple):
    process: str
    label: str
    thread: str
    track: tuple
    name: str
    start: int
    end: int
    args: dict


class Trace:
    def __init__(self, text, warnings):
        self.text, self.warnings = text, warnings
        self.events = json.loads(text, parse_float=Decimal, parse_constant=pytest.fail)
        self.facts = self.events[0]["args"]
        self.origin = int(self.facts["origin_ns"])
        described = {(e["name"], e["pid"], e["tid"]): e["args"] for e in self.of("M")}
        self.processes = {
            pid: (args["name"], described["process_labels", pid, 0]["labels"])
            for (name, pid, _), args in described.items()
            if name == "process_name"
        }
        self.spans = [
            Span(
                *self.processes[e["pid"]],
                described["thread_name", e["pid"], e["tid"]]["name"],
                (e["pid"], e["tid"]),
                e["name"],
                int(e["ts"] * 1000),
                int((e["ts"] + e["dur"]) * 1000),
                e["args"],
            )
            for e in self.of("X")
        ]

    def of(self, phase):
        return [event for event in self.events if event["ph"] == phase]

    def names(self, process):
        return sorted(span.name for span in self.spans if span.process == process)

    def arrows(self):
        """The category, and the names of the spans at both ends. It fails if an end lies on no span."""
        starting = {(span.track, span.start): span.name for span in self.spans}
        starts, finishes = (
            {e["id"]: (e["cat"], starting[(e["pid"], e["tid"]), e["ts"] * 1000]) for e in self.of(phase)}
            for phase in "sf"
        )
        assert list(starts) == list(finishes)
        assert len(starts) == len(self.of("s")) == len(self.of("f"))  # No id is used twice.
        assert len(self.of("s")) == len(self.of("f"))
        return sorted((*starts[number], finishes[number][1]) for number in starts)


def trace_of(inventory, **options):
    with tempfile.TemporaryDirectory() as folder:
        warnings = convert(inventory, "trace", path := Path(folder, "trace.json"), **options)
        return Trace(path.read_text(), warnings)


def assert_sound(trace):
    tracks = defaultdict(list)
    for span in trace.spans:
        assert 0 <= span.start <= span.end
        tracks[span.track].append(span)
    for spans in tracks.values():
        assert spans == sorted(spans, key=lambda span: (span.start, -span.end))
        for number, first in enumerate(spans):
            for later in range(number + 1, len(spans)):
                if spans[later].start >= first.end:
                    break
                assert spans[later].end <= first.end, (first, spans[later])
    trace.arrows()


def call(start, end, name="launch", **columns):
    return at(start, end, **{"name": name, "level": "node", "thread_id": 7} | columns)


def two_steps():
    """The host is a step ahead of the device."""
    return {
        "steps": [
            at(n * 10 * MS, (n + 1) * 10 * MS, step_id=n, origin="host", device_id=None) for n in (0, 1)
        ],
        "framework_ops": [at(MS, 3 * MS, op_id=0, name="aten::add", kind="op", thread_id=7)],
        "framework_launches": [{"op_id": 0, "connection_id": 1, "start_ns": 2 * MS}],
        "api_calls": [
            call(2 * MS, 3 * MS, "a", connection_id=1),
            call(11 * MS, 12 * MS, "b", connection_id=2),
        ],
        "ops": [
            kernel(13 * MS, 15 * MS, "A", connection_id=1),
            kernel(25 * MS, 26 * MS, "B", connection_id=2),
        ],
        "core_frequency": [{"timestamp_ns": n * MS, "frequency_mhz": 800 + n} for n in (0, 5, 30)],
    }


@pytest.fixture
def run(tmp_path):
    return inventory_of(tmp_path / "i", **two_steps())


@pytest.mark.parametrize("seed", range(40))
def test_random_spans_are_all_kept_and_none_crosses_another(tmp_path, seed):
    chance = random.Random(seed)
    reach, longest = chance.choice([10, 100, 2000]), chance.choice([3, 30, 300])
    rows = [
        (chance.randrange(2), str(n), start := chance.randrange(reach), start + chance.randrange(longest))
        for n in range(chance.randrange(1, 200))
    ]
    calls = [call(s, e, name, thread_id=track, connection_id=int(name)) for track, name, s, e in rows]
    ops = [kernel(s, e, name, stream_id=track, connection_id=int(name)) for track, name, s, e in rows]
    trace = trace_of(inventory_of(tmp_path / "i", api_calls=calls, ops=ops))
    assert_sound(trace)
    shift = trace.origin - START_NS
    drawn = [(s.thread, s.name, s.start + shift, s.end + shift) for s in trace.spans if s.process == "CANN"]
    assert sorted(drawn) == sorted((f"Thread {track}", f"Node@{name}", s, e) for track, name, s, e in rows)
    assert len(trace.names("Ascend Hardware")) == len(trace.arrows()) == len(rows)


def test_only_crossing_spans_move_and_a_chain_needs_two_tracks(tmp_path):
    calls = [call(0, 1000), *(call(10 * n, 10 * n + 15) for n in range(6)), call(500, 600)]
    trace = trace_of(inventory_of(tmp_path / "i", api_calls=calls))
    assert [span.start for span in trace.spans if span.track[1] != 7] == [10, 30, 50]
    assert len({span.track for span in trace.spans}) == 2


def test_times_are_exact_and_count_from_the_first_event(tmp_path):
    trace = trace_of(inventory_of(tmp_path / "i", ops=[kernel(7, 8), kernel(123_456_796, 123_457_846)]))
    assert trace.facts == {"origin_ns": str(START_NS + 7), "clock_offsets_ns": {}}
    assert '"ts":0.000,"dur":0.001' in trace.text
    assert '"ts":123456.789,"dur":1.050' in trace.text


def test_clock_offsets_are_subtracted_and_recorded(tmp_path):
    def rank(host, ahead):
        names = (f"hcom_allReduce__1_{n}_1" for n in range(20))
        facts = {"group_name": "g", "op_type": "hcom_allReduce_", "rank_size": 2}
        collectives = [
            at(ahead + n * MS + 10, ahead + n * MS + 1000, op_name=name, **facts)
            for n, name in enumerate(names)
        ]
        return {"profile": {"host": host}, "comm_ops": collectives}

    inventory = inventory_of(tmp_path / "i", rank("a", 0), rank("b", 503) | {"ops": [kernel(510, 520)]})
    trace = trace_of(inventory, align_clocks=True)
    assert [span.start for span in trace.spans if span.name in ("Add", "hcom_allReduce__1_0_1")] == [3, 0, 3]
    assert trace.facts == {"origin_ns": str(START_NS + 7), "clock_offsets_ns": {"p0": "0", "p1": "503"}}
    assert trace_of(inventory, align_clocks=True, ranks=[1]).facts == trace.facts


def test_each_run_starts_at_zero_and_its_offset_is_listed(tmp_path):
    inventory = inventory_of(
        tmp_path / "i",
        {"profile": {"path": "a", "rank": 0}, "ops": [kernel(7, 8), kernel(2 * MS, 3 * MS)]},
        {"profile": {"path": "b", "rank": 0}, "ops": [kernel(5 * MS, 6 * MS)]},
    )
    trace = trace_of(inventory, end_ms=1)
    assert [(span.label, span.start) for span in trace.spans if span.name == "Add"] == [
        ("NPU 0, rank 0, run a", 0),
        ("NPU 0, rank 0, run b", 0),
    ]
    assert trace.facts == {"origin_ns": str(START_NS + 7), "clock_offsets_ns": {"p0": "0", "p1": "4999993"}}


def test_inventories_with_the_same_profile_id_each_have_their_offset(tmp_path):
    paths = [inventory_of(tmp_path / name, ops=[kernel(n, 9 + n * MS)]).path for n, name in enumerate("ab")]
    assert trace_of(ma.open(paths)).facts["clock_offsets_ns"] == {"a/p0": "0", "b/p0": "1"}


def test_a_time_before_zero_is_exact(tmp_path):
    """Among all kernels it is impossible, and so does not move zero. On its device it is all there is."""
    ops = [*(kernel(n, n + 1) for n in range(5)), kernel(-(10**10) - 250, -(10**10), "Early", device_id=1)]
    trace = trace_of(inventory_of(tmp_path / "i", ops=ops, profile={"devices": [0, 1]}))
    assert [trace.origin + s.start for s in trace.spans if s.name == "Early"] == [START_NS - 10**10 - 250]


def test_arrows_lead_from_launches_and_operators_to_kernels(run):
    assert trace_of(run).arrows() == [
        ("HostToDevice", "Node@a", "A"),
        ("HostToDevice", "Node@b", "B"),
        ("async_npu", "aten::add", "A"),
    ]


def test_a_step_has_its_calls_and_the_kernels_that_they_launched(run):
    trace = trace_of(run, steps=(1,))
    assert (trace.names("CANN"), trace.names("Ascend Hardware")) == (["Node@b"], ["B"])
    assert trace.arrows() == [("HostToDevice", "Node@b", "B")]
    assert trace.origin == START_NS


def test_a_window_keeps_spans_whole_and_no_half_of_an_arrow(run):
    trace = trace_of(run, start_ms=11.5, end_ms=14)
    assert (trace.names("CANN"), trace.arrows()) == (["Node@b"], [])
    assert [(s.name, s.start, s.end) for s in trace.spans if s.thread == "Stream 1"] == [
        ("A", 13 * MS, 15 * MS)
    ]
    assert [(e["ts"], e["args"]) for e in trace.of("C")] == [(11_500, {"MHz": 805})]


def test_ranks_and_devices(tmp_path):
    second = {"profile": {"devices": [0, 3]}, "ops": [kernel(5, 6), kernel(7, 8, device_id=3)]}
    inventory = inventory_of(tmp_path / "i", two_steps(), second)

    def labels(**selection):
        trace = trace_of(inventory, **selection)
        assert trace.origin == START_NS
        return {span.label for span in trace.spans}

    assert labels(ranks=(1,)) == {"NPU 0, rank 1", "NPU 3, rank 1"}
    assert labels(devices=(3,)) == {"NPU 3, rank 1"}
    assert labels(ranks=(0,), devices=(0,)) == {"CPU, rank 0", "NPU 0, rank 0"}
    assert trace_of(inventory, ranks=(1, 9)).warnings == ["there is no rank 9; the ranks are 0-1"]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"steps": (5,)}, "no step 5; the steps are 0-1"),
        ({"ranks": (5,)}, "no rank 5; the ranks are 0"),
        ({"devices": (5,)}, "no device 5; the devices are 0"),
        ({"start_ms": 31}, "from 0 to 30.000 ms"),
        ({"start_ms": 27, "end_ms": 28}, "from 0 to 30.000 ms"),
        ({"start_ms": 2, "end_ms": 1}, "from 0 to 30.000 ms"),
        ({"end_ms": float("nan")}, "end_ms takes a number"),
    ],
)
@pytest.mark.parametrize("form", ["trace", "csv", "db"])
def test_a_selection_of_nothing_says_what_there_is(run, tmp_path, form, selection, message):
    with pytest.raises(UsageError, match=message):
        ma.convert(run, form, tmp_path / "out", **selection)
    assert list(tmp_path.iterdir()) == [run.path]


def test_the_steps_of_a_graph_bring_their_launches(tmp_path):
    tables = two_steps() | {"steps": []}
    tables["step_trace"] = [at(12 * MS, 16 * MS, iteration_id=1), at(24 * MS, 27 * MS, iteration_id=2)]
    trace = trace_of(inventory_of(tmp_path / "i", **tables), steps=(2,))
    assert trace.names("Ascend Hardware") == ["B", "Iteration 2"]
    assert trace.arrows() == [("HostToDevice", "Node@b", "B")]


def test_a_task_gives_way_only_to_its_kernel_and_to_its_own_subtasks(tmp_path):
    def task(start, end, name, **ids):
        return at(start, end, **{"host_task_type": name, "stream_id": 1, "task_id": 1} | ids)

    tasks = [task(0, 9, "parent"), task(1, 5, "part", context_id=0), task(20, 25, "same ids")]
    tasks += [task(30, 35, "described", stream_id=stream) for stream in (1, 2)]
    tasks.append(task(30, 35, "same start", stream_id=3))
    ops = [kernel(30, 35, stream_id=stream, task_id=1) for stream in (1, 2)]
    trace = trace_of(inventory_of(tmp_path / "i", tasks=tasks, ops=ops))
    assert trace.names("Ascend Hardware") == ["Add", "Add", "part", "same ids", "same start"]


def test_odd_names(tmp_path):
    names = ['a"b\\', "line\nbreak\x00\x1b", "算子😀", "", "{0}", "\u2028"]
    ops = [kernel(n, n + 1, name, task_type=name) for n, name in enumerate(names)]
    samples = [{"timestamp_ns": 0, "series": name, "bandwidth_bytes_per_s": 1.0} for name in names]
    samples.append({"timestamp_ns": 0, "series": "x", "bandwidth_bytes_per_s": float("inf")})
    trace = trace_of(inventory_of(tmp_path / "i", ops=ops, qos=samples))
    assert [(s.name, s.args["Task Type"]) for s in trace.spans if s.args] == [(n, n) for n in names]
    assert [event["name"] for event in trace.of("C")] == [f"QoS {name}" for name in names]


def test_impossible_times_are_left_out_with_a_warning(tmp_path):
    ops = [*(kernel(n, n + 1) for n in range(5)), kernel(-START_NS, 9, "Early"), kernel(9, 8, "Reversed")]
    trace = trace_of(inventory_of(tmp_path / "i", ops=ops))
    assert (trace.origin, trace.names("Ascend Hardware")) == (START_NS, ["Add"] * 5)
    assert trace.warnings == ["NPU 0, rank 0: left out 2 rows of ops with impossible times"]


def test_rows_of_a_device_that_the_profile_lacks_are_left_out_with_a_warning(tmp_path):
    trace = trace_of(inventory_of(tmp_path / "i", ops=[kernel(0, 5), kernel(0, 5, device_id=4)]))
    assert trace.warnings == ["p0: left out 1 row of ops on none of its devices"]


def test_kernels_of_an_unknown_device_and_stream(tmp_path):
    ops = [kernel(0, 5, device_id=None, stream_id=None)]
    trace = trace_of(inventory_of(tmp_path / "i", ops=ops, profile={"devices": [], "rank": None}))
    assert [(s.label, s.thread) for s in trace.spans] == [("NPU", "Stream unknown"), ("NPU", "Computing")]


def test_an_empty_inventory_gives_an_empty_trace(tmp_path):
    assert trace_of(inventory_of(tmp_path / "i")).spans == []
