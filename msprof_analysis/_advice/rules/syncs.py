"""A host that waits for the device when it need not."""

import numpy as np

from ..._base import arrays
from ..._base.arrays import MISSING, Mask, ints, span, take_ints
from ..._base.intervals import Intervals
from ..._base.wording import counted
from ..._replay import combined
from ..._view import FETCHES
from ..needs import HOST_CALLS
from ..rule import Hit, rule
from ..subject import Subject

_READS = (
    "^aten::(item|_local_scalar_dense|is_nonzero|nonzero|masked_select|index|_?unique|equal|_to_copy|copy_)"
)
_COPY_FOLLOWS_NS = 20_000


def within_steps(subject: Subject) -> Mask:
    """Which synchronising calls lie between two launches of one step, or of a run without steps."""
    device, returned = subject.device, subject.timeline.host.syncs.until
    # With one call for each inferred step, it is likelier that the steps really end there.
    if not len(device.recorded_marks) and len(returned) <= max(len(device.steps), 1):
        return np.zeros(len(returned), np.bool_)
    rows = np.flatnonzero(subject.is_analysed & (device.kernel_launches.ends != MISSING))
    rows = rows[np.argsort(device.kernel_launches.ends[rows], kind="stable")]
    after, steps = np.searchsorted(device.kernel_launches.ends[rows], returned), device.kernel_step_rows[rows]
    found: Mask = (take_ints(steps, after - 1) == take_ints(steps, after)) & (after < len(rows))
    return found


def is_blocking(subject: Subject) -> bool:
    host = subject.timeline.host
    syncs, launches = len(host.syncs.nodes), len(host.program.nodes) - len(host.syncs.nodes)
    is_everywhere = 4 * within_steps(subject).sum() > 3 * syncs and 5 * syncs >= 3 * launches
    return syncs > 0 and (subject.setting("ASCEND_LAUNCH_BLOCKING") == "1" or is_everywhere)


@rule(
    HOST_CALLS, fix="unset ASCEND_LAUNCH_BLOCKING", risk="errors are reported after the call that caused them"
)
def launch_blocking(subject: Subject) -> Hit | None:
    """`ASCEND_LAUNCH_BLOCKING=1` is recorded, or a synchronising call follows nearly every launch."""
    if not is_blocking(subject):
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
    wanted = (is_read | within_steps(subject)) & ~input_copies(subject)
    if not wanted.any() or is_blocking(subject):
        return None
    time = Intervals(syncs.since[wanted], syncs.until[wanted])
    reads, copies = arrays.filter(reads, time.overlaps(*span(reads))), subject.calls("^aclrtMemcpy$")
    copies = arrays.filter(
        copies, Intervals.of(time.starts, time.ends + _COPY_FOLLOWS_NS).overlaps(*span(copies))
    )
    items = arrays.filter(reads, arrays.matches(reads["name"], "item|scalar"))
    edits = timeline.scaled(syncs.nodes[wanted], 0.0), subject.without_time(arrays.concat([items, copies]))
    text = f"The host waits for the device {counted(int(wanted.sum()), 'time')}, which then runs dry"
    is_outermost = np.diff(np.searchsorted(time.ends, ints(reads["start_ns"])), prepend=-1) > 0
    return Hit(text, int(wanted.sum()), combined(edits), calls=arrays.filter(reads, is_outermost))
