"""A host that launches too slowly for the device."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import ints, span, take_ints
from ..._base.groups import Groups
from ..._base.intervals import Intervals
from ..._base.wording import counted, duration, percent
from ..._replay import ACLOP, Edit, Kind, stalls
from ..._view import REPETITION
from ..needs import HOST_CALLS
from ..rule import Hit, rule
from ..subject import Subject
from .syncs import is_blocking, within_steps

_HOST_BOUND = 0.1
_MANY_GAPS = 20
_LEAST_GAP_NS, _LONGEST_GAP_NS = 2_000, 2_000_000
_BUSY_THREAD = 0.8
_OF_A_BENCHMARK = "a graph needs fixed shapes and addresses; in a benchmark, the kernels' times stay the same"
_GRAPH = """graph = torch.npu.NPUGraph()
with torch.npu.graph(graph):  # once, after a warm-up
    y = model(x)
graph.replay()  # in each step, after x.copy_(new_input)"""


def _without_launches(subject: Subject) -> Edit:
    """What other rules explain stays, and so do pauses, such as those of a server without requests."""
    timeline, host, tasks = subject.timeline, subject.timeline.host, subject.timeline.tasks
    is_own = timeline.kinds == (Kind.HOST if timeline.knows_host else Kind.IDLE)
    edit, stalled = (
        timeline.scaled(is_own & (timeline.costs > 0) & ~timeline.pauses, 0.0),
        stalls(subject.device),
    )
    for chain in (host.program, host.launching):
        edit = np.maximum(edit, 1 - timeline.host_scaled(chain, stalled))
    # A step takes one launch in any case.
    firsts = np.searchsorted(tasks.starts, tasks.elapsed(span(subject.steps)[0]))
    for nodes in (host.operator_nodes, timeline.entries):
        edit[take_ints(nodes, firsts[firsts < len(tasks)]).clip(min=0)] = 1.0
    return edit


def is_starved(subject: Subject) -> bool:
    """Whether it is idle for much of the time, in many gaps, with kernels that are launched one by one."""
    gaps, tasks = subject.device.whole.busy.gaps & subject.timeline.tasks.time, subject.timeline.tasks
    lengths = gaps.ends - gaps.starts - subject.device.gap_floor_ns
    lengths = lengths[(lengths > _LEAST_GAP_NS) & (lengths <= _LONGEST_GAP_NS)]
    is_idle = len(lengths) >= _MANY_GAPS and lengths.sum() >= _HOST_BOUND / 2 * subject.measured_ns
    return bool(is_idle and 2 * tasks.is_in_graph.sum() < len(tasks))


def _graph_obstacle(subject: Subject) -> str | None:
    if within_steps(subject).any():
        return "the step synchronises"
    if len(subject.calls(ACLOP)):
        return "the step has aclop operators"
    if len(subject.steps) < 2:
        return None
    whole = subject.device.whole
    steps, kinds = whole.kernel_step_rows + 1, Groups(whole.kernels, ["op_name", "input_shapes"]).of_row + 1
    # Equal for steps with the same kernels. A graph for each of a few kinds of step will do.
    digests = np.bincount(steps, np.sqrt(kinds))[
        np.isin(np.arange(steps.max() + 1), subject.device.kernel_step_rows + 1)
    ]
    kinds_of_step = len(np.unique(digests.round(4)))
    return "its steps differ in kernels or shapes" if 2 * kinds_of_step > max(len(digests), 2) + 1 else None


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
    timeline, host, edit = subject.timeline, subject.timeline.host, _without_launches(subject)
    typical = f"the median kernel takes {duration(np.median(subject.durations[subject.is_analysed]))}"
    if not timeline.knows_host:
        gaps = int((edit == 0).sum())
        text = f"The device is idle in {counted(gaps, 'short gap')}, probably waiting for the host"
        hit = Hit(f"{text}; {typical}", gaps, edit)
    else:
        launches = len(host.launching.nodes)
        cost = max(
            timeline.costs[own.nodes] @ (1 - edit[own.nodes]) for own in (host.program, host.launching)
        )
        text = f"The device waits for the host, which takes {duration(float(cost) / launches)} for each of "
        hit = Hit(f"{text}{counted(launches, 'launch')}; {typical}", launches, edit)
    if obstacle := _graph_obstacle(subject):
        fix = f"# No graph can be captured yet: {obstacle}.\n"
        fix += "batch_size *= 2  # until then, fewer and larger operators"
        return hit._replace(fix=fix, risk="a larger batch takes more memory", is_bound=True)
    fix = (
        _GRAPH
        if subject.is_pytorch
        else f"{_GRAPH}\n# Without PyTorch: aclmdlRICaptureBegin and aclmdlRIExecuteAsync"
    )
    risk = _OF_A_BENCHMARK if arrays.is_any(subject.device.marks["kind"], REPETITION).any() else None
    # A captured graph does not work with level 2 of the task queue.
    return hit._replace(fix=fix, risk=risk, excludes=("task_queue",))


@rule(
    HOST_CALLS,
    fix="export TASK_QUEUE_ENABLE=2",
    risk="peak memory can rise; it works neither with a captured graph nor with JIT compilation",
)
def task_queue(subject: Subject) -> Hit | None:
    """The device waits for the host, and the operators' thread does work that the task queue could take.

    That is `GetWorkspaceSize` at level 1, and every launch without a queue.
    """
    if not subject.is_pytorch or not is_starved(subject) or is_blocking(subject):
        return None
    threads = subject.timeline.tasks.launch_threads

    def of_launching_thread(pattern: str, wanted: bool = True) -> pa.RecordBatch:
        calls = subject.calls(pattern)
        return arrays.filter(calls, np.isin(ints(calls["thread_id"]), threads) == wanted)

    if len(of_launching_thread("^aten::")) and not subject.timeline.host.has_queue:
        launches = subject.calls("^launch$")
        text = (
            f"There is no task queue: the operators' thread spends {duration(_time_of(launches))} in launches"
        )
        edit, fix = subject.without_time(launches), "export TASK_QUEUE_ENABLE=1"
        return Hit(text, len(launches), edit, fix=fix, risk="errors are reported later", is_bound=True)
    sizing = of_launching_thread("^aclnn.*GetWorkspaceSize$", wanted=False)
    busy_ns = _time_of(of_launching_thread("^aclnn|^launch$"))
    if not len(sizing) or busy_ns + _time_of(sizing) > _BUSY_THREAD * subject.measured_ns:
        return None
    text = f"The operators' thread spends {duration(_time_of(sizing))} in GetWorkspaceSize, while the "
    text += f"queue's thread is busy for only {percent(busy_ns / subject.measured_ns)} of the time"
    return Hit(text, len(sizing), subject.without_time(sizing))


def _time_of(calls: pa.RecordBatch) -> int:
    return Intervals.of(*span(calls)).length


@rule(HOST_CALLS, fix="export ASCEND_GLOBAL_LOG_LEVEL=3", risk="only errors are logged")
def host_settings(subject: Subject) -> Hit | None:
    """The device waits for the host, and CANN logs at level 0 or 1. What that costs is unknown."""
    level = subject.setting("ASCEND_GLOBAL_LOG_LEVEL")
    if level not in ("0", "1") or not is_starved(subject):
        return None
    return Hit(f"ASCEND_GLOBAL_LOG_LEVEL={level} slows the host, for which the device waits", 1)


@rule(fix="torch_npu.profiler._ExperimentalConfig(l2_cache=False)", risk="L2's counters are not recorded")
def profiler_overhead(subject: Subject) -> Hit | None:
    """A pause follows every kernel, even where the next is queued. That is no gain for the program."""
    if not (floor := subject.device.gap_floor_ns):
        return None
    count = int(subject.is_analysed.sum())
    share = percent(min(count * floor / subject.measured_ns, 1))
    text = f"The profiler pauses for {duration(floor)} after each kernel, {share} of the time"
    return Hit(f"{text}; profile again before you trust small gains", count)
