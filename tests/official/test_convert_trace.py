"""Our trace against msprof's."""

import gzip
import json
import re
from collections import Counter, defaultdict
from decimal import Decimal

import pytest

import msprof_analysis as ma

from ..convert.converting import convert
from ..convert.test_convert_db import query
from ..convert.test_convert_trace import assert_sound, trace_of
from .captures import each_answer, each_capture, nanoseconds

# The official trace of the capture that is left out has other times than its own official db.
each_trace = pytest.mark.parametrize(
    "case", [c for c in each_answer("msprof.json.gz").args[1] if c.id != "synthetic-sample-pmu"]
)
OTHER_SERIES = ("Acc PMU", "Stars Chip Trans", "Ub")  # Here each link or accelerator is a series.


def official(case, phase):
    """By process, device and thread name; for counters, by process, device, name and series."""
    events = json.loads(gzip.decompress((case / "official/msprof.json.gz").read_bytes()), parse_float=Decimal)
    described = {(e["name"], e["pid"], e["tid"]): e["args"] for e in events if e["ph"] == "M"}
    processes = {pid: args["name"] for (name, pid, _), args in described.items() if name == "process_name"}
    found = defaultdict(list)
    for event in (event for event in events if event["ph"] == phase):
        process, pid = processes[event["pid"]], event["pid"]
        unit = "CPU" if pid & 31 == 31 else f"NPU {pid & 31}"
        thread = described.get(("thread_name", pid, event["tid"]), {}).get("name")
        found["mstx" if process == "app" else process].append(
            event | {"unit": unit, "thread": thread, "ns": nanoseconds(event["ts"])}
        )
    return found


def their_spans(case, process):
    return [
        (e["unit"], e["thread"], unnumbered(e["name"]), e["ns"], e["ns"] + e["dur"] * Decimal(1000))
        for e in official(case, "X")[process]
        if process != "CANN" or e["unit"] == "CPU"  # The tasks of a DPU are in a process of their own here.
    ]


def our_spans(trace, process):
    return [
        (s.label.split(",")[0], s.thread, unnumbered(s.name), trace.origin + s.start, trace.origin + s.end)
        for s in trace.spans
        if s.process == process
    ]


def unnumbered(name):
    """Officially the count of all-reduces runs on from one device to the next."""
    return re.sub("^(Reduce_[0-9]+)_[0-9]+$", r"\1", name)


def assert_same_spans(ours, theirs, start_slack=0):
    """The official durations have fractions of a nanosecond, or are cut."""
    assert len(ours) == len(theirs)
    for own, other in zip(sorted(ours), sorted(theirs), strict=True):
        assert own[:3] == other[:3]
        assert abs(own[3] - other[3]) <= start_slack, own
        assert abs(own[4] - other[4]) <= 1, own


@each_trace
def test_the_same_spans_at_the_same_times(case, inventory):
    trace = trace_of(inventory)
    # Officially, the steps of collectives are left out at level 0, where they have no type.
    trace.spans = [s for s in trace.spans if "Plane" not in s.thread or "task type" in s.args]
    for process in ("CANN", "Ascend Hardware", "Communication", "mstx", "OS Runtime API"):
        assert_same_spans(our_spans(trace, process), their_spans(case, process))


@each_trace
def test_the_units_of_the_950_have_each_official_span(case, inventory):
    trace = trace_of(inventory)
    ours = {(s.process, trace.origin + s.start) for s in trace.spans}
    theirs = official(case, "X")
    assert {(p, e["ns"]) for p in ("CCU", "Biu Perf", "Block Detail") for e in theirs[p]} <= ours
    assert {("DPU", e["ns"]) for e in theirs["CANN"] if e["unit"] != "CPU"} <= ours
    # Officially the parts of fused tasks start before the collection.
    assert {ns for p, ns in ours if p == "Fusion Task"} <= {e["ns"] for e in theirs["Fusion Task"]}


@each_trace
def test_the_same_args(case, inventory):
    trace, theirs = trace_of(inventory), official(case, "X")
    ours = {
        (s.process, s.label.split(",")[0], s.thread, s.name, trace.origin + s.start, key, str(value))
        for s in trace.spans
        for key, value in s.args.items()
    }
    shared = {  # Not the connection ids: each parse numbers them anew.
        "CANN": ["Thread Id", "Mode", "level", "id", "item_id"],
        "Ascend Hardware": ["Model Id", "Task Type", "Physic Stream Id", "Task Id", "Subtask Id", "size(B)"],
        "Communication": ["data_type", "count", "relay", "retry", "stream id", "task id", "link type"],
    }
    expected = {
        (process, e["unit"], e["thread"], e["name"], e["ns"], key, str(e["args"][key]))
        for process, keys in shared.items()
        for e in theirs[process]
        for key in keys
        if e["args"].get(key) not in (None, "N/A") and (process != "CANN" or e["unit"] == "CPU")
    }
    assert expected - ours == set()


@each_trace
def test_the_same_overlap(case, inventory):
    ours, theirs = our_spans(trace_of(inventory), "Overlap Analysis"), their_spans(case, "Overlap Analysis")
    if case.name == "910b-mix-aicpu":  # Its kernel without a description officially does not compute.
        ours, theirs = ([span for span in spans if span[1] == "Communication"] for spans in (ours, theirs))
    assert_same_spans(ours, theirs, start_slack=1)


@each_trace
def test_the_same_counters(case, inventory):
    trace = trace_of(inventory)
    ours = {
        (process, label.split(",")[0], e["name"], trace.origin + int(e["ts"] * 1000), series): float(value)
        for e in trace.of("C")
        for process, label in [trace.processes[e["pid"]]]
        for series, value in e["args"].items()
    }
    # The official values are bytes under a label of MB, and a fraction under a label of percent.
    factors = {("DDR", "Read(MB/s)"): 2**-20, ("DDR", "Write(MB/s)"): 2**-20, ("LLC", "Hit Rate(%)"): 100}
    theirs = {
        (process, e["unit"], e["name"], e["ns"], series): float(value) * factors.get((process, series), 1)
        for process, events in official(case, "C").items()
        for e in events
        for series, value in e["args"].items()
        if process not in OTHER_SERIES and (e["name"], series) != ("PCIe_nonpost_latency", "Rx")
    }
    if case.name == "synthetic-chip-950":  # Its dies are counters here, and series there.
        theirs = {key: value for key, value in theirs.items() if key[0] != "QoS"}
    assert theirs
    for key, value in theirs.items():
        # The official parsers round an instant differently, and one cuts PCIe to whole bytes a microsecond.
        own = ours.get(key, ours.get((*key[:3], key[3] - 1, key[4])))
        assert own == pytest.approx(value, abs=1 if key[0] == "PCIe" else 1e-9, rel=1e-9), key


@each_trace
def test_each_official_arrow_arrives_here_too(case, inventory):
    trace = trace_of(inventory)
    ours = {(e["cat"], trace.origin + e["ts"] * 1000) for e in trace.of("f")}
    started = {e["id"] for events in official(case, "s").values() for e in events}
    arrivals = [e for events in official(case, "f").values() for e in events if e["id"] in started]
    assert {(e["cat"], e["ns"]) for e in arrivals if e["cat"] in ("HostToDevice", "MsTx")} <= ours


@each_capture("capture")
def test_every_capture_gives_a_sound_trace_with_all_its_kernels(case, tmp_path):
    inventory = ma.export(case / "capture", tmp_path)
    trace = trace_of(inventory)
    assert_sound(trace)
    drawn = Counter(trace.origin + s.start for s in trace.spans if s.process == "Ascend Hardware")
    assert all("impossible times" in warning for warning in trace.warnings)
    if "ops" in inventory.tables:
        missing = Counter(inventory.table("ops")["start_ns"]) - drawn
        assert missing.total() == sum(map(int, re.findall("([0-9]+) rows? of ops ", str(trace.warnings))))
    if "framework_launches" in inventory.tables:
        assert "async_npu" in {arrow[0] for arrow in trace.arrows()}
    for step in set(inventory.table("steps")["step_id"]) if "steps" in inventory.tables else ():
        assert_sound(trace_of(inventory, steps=(int(step),)))


@each_capture("capture")
def test_the_trace_and_the_db_have_the_same_overlap(case, tmp_path):
    inventory = ma.export(case / "capture", tmp_path / "inventory")
    trace, names = (
        trace_of(inventory),
        ["Computing", "Communication", "Communication(Not Overlapped)", "Free"],
    )
    convert(inventory, "db", tmp_path / "db")
    stored = [
        row
        for path in tmp_path.glob("db/**/*.db")
        if query(path, "SELECT * FROM sqlite_master WHERE name = 'OVERLAP_ANALYSIS'")
        for row in query(path, "SELECT type, startNs, endNs FROM OVERLAP_ANALYSIS")
    ]
    drawn = [(names.index(name), *times) for _, _, name, *times in our_spans(trace, "Overlap Analysis")]
    assert sorted(drawn) == sorted(stored)
    assert drawn or not inventory.tables.get("ops")
    if case.name == "training-2rank":  # From a db, which has no host types: PROFILING_ENABLE must not count.
        tasks = inventory.select(ranks=0).table("tasks").query("~task_type.str.startswith('PROFILING')")
        own = [s for s in trace.spans if s.process == "Overlap Analysis" and s.label == "NPU 0, rank 0"]
        length = sum(span.end - span.start for span in own if span.name != "Communication")
        assert length == tasks["end_ns"].max() - tasks["start_ns"].min()
