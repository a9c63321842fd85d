"""A host that launches too slowly, or that waits for the device when it need not."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import MISSING, Ints, Mask, ints, span, take_ints
from ..._base.groups import rows_by
from ..._base.index import NO_ROW
from ..._base.intervals import Intervals
from ..._base.wording import counted, duration, percent
from ..._replay import ACLOP, FETCHES, Edit, Kind, combined, stalls
from ..needs import HOST_CALLS
from ..rule import Hit, rule
from ..subject import Subject

_HOST_BOUND = 0.1
_MANY_GAPS = 20
_LONG_NS, _LONG_RATIO = 2_000_000, 30
_BUSY_THREAD = 0.8
_READS = (
    "^aten::(item|_local_scalar_dense|is_nonzero|nonzero|masked_select|index|_?unique|equal|_to_copy|copy_)"
)
_GRAPH = """graph = torch.npu.NPUGraph()
with torch.npu.graph(graph):  # once, after a warm-up
    y = model(x)
graph.replay()  # in each step, after x.copy_(new_input)"""


def _launch_costs(subject: Subject) -> tuple[Ints, Edit]:
    """The nodes of the host's ordinary work, and the edit that takes it away.

    That leaves what other rules explain, and long pauses, such as those of a server without requests.
    """
    timeline, tasks = subject.timeline, subject.timeline.tasks
    kind = Kind.HOST if timeline.knows_host else Kind.IDLE
    is_own = (timeline.kinds == kind) & (timeline.costs > 0)
    is_own &= timeline.costs <= max(
        _LONG_NS, _LONG_RATIO * np.median(timeline.costs[is_own]) if is_own.any() else 0
    )
    edit, stalled = timeline.scaled(is_own, 0.0), stalls(subject.device)
    for chain in (timeline.host.program, timeline.host.launching):
        edit[chain.nodes] = np.maximum(
            edit[chain.nodes], 1 - timeline.host_scaled(chain, stalled)[chain.nodes]
        )
    # A step takes one launch in any case.
    launches = timeline.host.operator_nodes[
        np.searchsorted(tasks.starts, tasks.elapsed(span(subject.steps)[0])[1:]).clip(max=len(tasks) - 1)
    ]
    edit[launches[launches != NO_ROW]] = 1.0
    return np.flatnonzero(is_own), edit


def is_starved(subject: Subject) -> bool:
    """Whether it is idle for much of the time, in many gaps, with kernels that are launched one by one."""
    gaps, tasks = subject.device.whole.busy.gaps & subject.timeline.tasks.time, subject.timeline.tasks
    lengths = gaps.ends - gaps.starts - subject.device.gap_floor_ns
    lengths = lengths[(lengths > 2_000) & (lengths <= _LONG_NS)]
    is_idle = len(lengths) >= _MANY_GAPS and lengths.sum() >= _HOST_BOUND / 2 * subject.measured_ns
    return bool(is_idle and 2 * tasks.is_in_graph.sum() < len(tasks))


def _graph_obstacle(subject: Subject) -> str | None:
    device, kernels = subject.device, subject.kernels
    if _within_steps(subject).any():
        return "the step synchronises"
    if len(subject.calls(ACLOP)):
        return "the step has aclop operators"
    whole = device.whole
    names, shapes = (ints(whole.kernels[own].indices) for own in ("op_name", "input_shapes"))
    steps = (
        np.unique(device.kernel_step_rows[subject.is_analysed]) if len(subject.steps) and len(kernels) else []
    )
    sequences = [
        (names[own].tobytes(), shapes[own].tobytes())
        for step, own in rows_by(whole.kernel_step_rows)
        if step in steps and step != NO_ROW
    ]
    return (
        "its steps differ in kernels or shapes" if 2 * len(set(sequences)) > max(len(sequences), 2) else None
    )


@rule(
    fix=_GRAPH,
    risk="a graph needs fixed shapes and addresses, torch_npu 2.5.1, and the task queue at its default",
    least_share=_HOST_BOUND,
)
def host_bound(subject: Subject) -> Hit | None:
    """Without the host's cost the step would be a tenth shorter, and the idle time is spread over many gaps.

    A graph is advised if the steps are alike, and neither synchronise nor take the `aclop` path.
    """
    if not is_starved(subject):
        return None
    timeline, (nodes, edit) = subject.timeline, _launch_costs(subject)
    typical = f"the median kernel takes {duration(np.median(subject.durations[subject.is_analysed]))}"
    if not timeline.knows_host:
        text = f"The device is idle in {counted(len(nodes), 'short gap')}, probably waiting for the host; {typical}"
        return Hit(text, len(nodes), edit, is_bound=True)
    launches = len(timeline.host.launching.nodes)
    costs = (
        timeline.costs[np.intersect1d(own.nodes, nodes)].sum()
        for own in (timeline.host.program, timeline.host.launching)
    )
    text = f"The host is too slow for the device: {counted(launches, 'launch')} cost it "
    text += f"{duration(max(costs) / launches)} each, and {typical}"
    if obstacle := _graph_obstacle(subject):
        fix = f"# No graph can be captured yet: {obstacle}.\n# Until then, run fewer and larger operators:\nbatch_size *= 2"
        return Hit(text, launches, edit, fix=fix, risk="a larger batch takes more memory", is_bound=True)
    return Hit(text, launches, edit, excludes=("task_queue",))


def _within_steps(subject: Subject) -> Mask:
    """Which synchronising calls lie between two launches of one step."""
    timeline = subject.timeline
    rows = np.flatnonzero(subject.is_analysed & (subject.device.kernel_launches.ends != MISSING))
    if not len(subject.steps):
        return np.zeros(len(timeline.host.syncs.nodes), np.bool_)
    launches = subject.device.kernel_launches.ends[rows]
    steps, order = subject.device.kernel_step_rows[rows], np.argsort(launches, kind="stable")
    after = np.searchsorted(launches[order], timeline.host.syncs.until)
    found: Mask = (take_ints(steps[order], after - 1) == take_ints(steps[order], after)) & (after < len(rows))
    return found


def _is_blocking(subject: Subject) -> bool:
    host = subject.timeline.host
    syncs, launches = len(host.syncs.nodes), len(host.program.nodes) - len(host.syncs.nodes)
    is_everywhere = 4 * _within_steps(subject).sum() > 3 * syncs and 5 * syncs >= 3 * launches
    return syncs > 0 and (subject.setting("ASCEND_LAUNCH_BLOCKING") == "1" or is_everywhere)


@rule(
    HOST_CALLS, fix="unset ASCEND_LAUNCH_BLOCKING", risk="errors are reported after the call that caused them"
)
def launch_blocking(subject: Subject) -> Hit | None:
    """`ASCEND_LAUNCH_BLOCKING=1` is recorded, or a synchronising call follows nearly every launch."""
    if not _is_blocking(subject):
        return None
    syncs, is_set = subject.timeline.host.syncs.nodes, subject.setting("ASCEND_LAUNCH_BLOCKING") == "1"
    text = f"The host waits for the device after nearly every launch, {counted(len(syncs), 'time')}, "
    text += f"as ASCEND_LAUNCH_BLOCKING=1 {'makes it' if is_set else 'would make it'}"
    return Hit(text, len(syncs), subject.timeline.scaled(syncs, 0.0))


def input_copies(subject: Subject) -> Mask:
    """Which synchronising calls are of the copies between a fetch and the next kernel."""
    syncs, launches = subject.timeline.host.syncs, np.sort(subject.device.kernel_launches.ends)
    fetched = ints(subject.calls(FETCHES)["end_ns"])
    following = np.append(launches, np.iinfo(np.int64).max)[np.searchsorted(launches, fetched)]
    is_copy = Intervals.of(*span(subject.calls("^aten::copy_"))).overlaps(syncs.since, syncs.until)
    found: Mask = is_copy & Intervals.of(fetched, following).overlaps(syncs.since, syncs.until)
    return found


@rule(
    HOST_CALLS,
    fix="total += loss.detach()  # stays on the device; call .item() every N steps\n"
    "y = torch.where(mask, x, 0)  # in place of x[mask]\n"
    'torch_npu.npu.set_sync_debug_mode("warn")  # names each such call',
    risk="code that branches on the value needs it at once",
)
def host_sync(subject: Subject) -> Hit | None:
    """Calls that wait for the device, within a step or for an operator such as `.item()`.

    They cost the idle time after them, not their duration. A benchmark's call after each pass is left alone.
    """
    timeline, reads = subject.timeline, subject.calls(_READS)
    syncs = timeline.host.syncs
    is_read = Intervals.of(*span(reads)).overlaps(syncs.since, syncs.until)
    wanted = (is_read | _within_steps(subject)) & ~input_copies(subject)
    if not wanted.any() or _is_blocking(subject):
        return None
    time = Intervals(syncs.since[wanted], syncs.until[wanted])
    reads, copies = arrays.filter(reads, time.overlaps(*span(reads))), subject.calls("^aclrtMemcpy$")
    # The copy of the value follows at once.
    copies = arrays.filter(copies, Intervals.of(time.starts, time.ends + 20_000).overlaps(*span(copies)))
    items = arrays.filter(reads, arrays.matches(reads["name"], "item|scalar"))
    edits = timeline.scaled(syncs.nodes[wanted], 0.0), subject.without_time(arrays.concat([items, copies]))
    text = f"The host waits for the device {counted(int(wanted.sum()), 'time')}, which then runs dry"
    calls = arrays.filter(reads, np.diff(np.searchsorted(time.ends, ints(reads["start_ns"])), prepend=-1) > 0)
    return Hit(text, int(wanted.sum()), combined(edits), calls=calls)


@rule(
    HOST_CALLS,
    fix="export TASK_QUEUE_ENABLE=2",
    risk="peak memory can rise; it works neither with a captured graph nor with JIT compilation",
)
def task_queue(subject: Subject) -> Hit | None:
    """The device waits for the host, and the operators' thread does work that the task queue could take.

    That is `GetWorkspaceSize` at level 1, and every launch without a queue.
    """
    if not subject.is_pytorch or not is_starved(subject) or _is_blocking(subject):
        return None
    timeline, threads = subject.timeline, subject.timeline.tasks.launch_threads
    calls = subject.calls("^aclnn")
    is_sizing = arrays.matches(calls["name"], "GetWorkspaceSize$")
    is_launching = np.isin(ints(calls["thread_id"]), threads)
    if np.isin(ints(subject.calls("^aten::")["thread_id"]), threads).any() and not timeline.host.has_queue:
        launches = subject.calls("^launch$")
        text = f"The operators' thread launches its own kernels ({duration(_time_of(launches))}): there is no queue"
        edit, fix = subject.without_time(launches), "export TASK_QUEUE_ENABLE=1"
        return Hit(text, len(launches), edit, fix=fix, risk="errors are reported later", is_bound=True)
    sizing = arrays.filter(calls, is_sizing & ~is_launching)
    launching = subject.calls("^aclnn|^launch$")
    busy_ns = _time_of(arrays.filter(launching, np.isin(ints(launching["thread_id"]), threads)))
    if not len(sizing) or busy_ns + _time_of(sizing) > _BUSY_THREAD * subject.measured_ns:
        return None
    text = (
        f"The operators' thread spends {duration(_time_of(sizing))} in GetWorkspaceSize, while the queue's "
    )
    text += f"thread is busy for only {percent(busy_ns / subject.measured_ns)} of the time"
    return Hit(text, len(sizing), subject.without_time(sizing))


def _time_of(calls: pa.RecordBatch) -> int:
    return Intervals.of(*span(calls)).length


@rule(HOST_CALLS, fix="export ASCEND_GLOBAL_LOG_LEVEL=3", risk="only errors are logged")
def host_settings(subject: Subject) -> Hit | None:
    """The device waits for the host, and CANN logs at level 0 or 1. The capture cannot tell what that costs."""
    level = subject.setting("ASCEND_GLOBAL_LOG_LEVEL")
    if level not in ("0", "1") or not is_starved(subject):
        return None
    return Hit(f"ASCEND_GLOBAL_LOG_LEVEL={level} slows the host, for which the device waits", 1)


@rule(fix="torch_npu.profiler._ExperimentalConfig(l2_cache=False)", risk="L2's counters are not recorded")
def profiler_overhead(subject: Subject) -> Hit | None:
    """A pause follows every kernel, even where the next is queued. It is no gain: the program never had it."""
    if not (floor := subject.device.gap_floor_ns):
        return None
    count = int(subject.is_analysed.sum())
    text = f"The profiler pauses for {duration(floor)} after each kernel, {percent(min(count * floor / subject.measured_ns, 1))}"
    return Hit(f"{text} of the time; profile again before you trust small gains", count)
