"""The other sections of a device that are tables. Their rows are those of `analysis`."""

from collections.abc import Iterator
from functools import partial

from .. import _analysis as analysis
from .._base import arrays
from .._base.arrays import span
from .._base.groups import Groups
from .._base.records import Record
from .blocks import SPREAD, TOTALS, Block, Links, note, table, tabs
from .instances import most_exposed
from .lanes import LAUNCH
from .links import ANY_LANE, NO_LANE, Link, Place, longest_by_total
from .subjects import DeviceSubject

_MOST_GAPS = 100


def layers(subject: DeviceSubject) -> Iterator[Block]:
    if not subject.device.is_measured or not len(rows := analysis.time_by_layer(subject.device)):
        return
    passes, most = {"kind": "In", "direction": "Pass"}, subject.budget.rows
    times = {"layer": "Layer", "kernels": "Kernels", **TOTALS, "median_ns": "Median", "usual_ns": "Usual"}
    kernels = {"position": "Position", "op_name": "Kernel", "median_ns": "Median"}
    typical = table(analysis.layer_kernels(subject.device), passes | kernels, most, "first")
    yield tabs({"By layer": [table(rows, passes | times, most, "first")], "A typical layer": [typical]})


def collectives(subject: DeviceSubject) -> Iterator[Block]:
    if subject.device.is_measured and len(subject.device.collectives):
        keys = {"op_type": "Type", "group_name": "Group"}
        traffic = {"exposed_ns": "Exposed", "waiting_ns": "Waiting", "transfer_ns": "Transfer"}
        traffic |= {
            "size_bytes": "Size",
            "bandwidth_bytes_per_s": "Bandwidth",
            "link_bytes_per_s": "Of a link",
        }
        rows = analysis.collective_stats(subject.device)
        titles, links = keys | TOTALS | traffic | SPREAD, {"op_type": partial(_to_most_exposed, subject)}
        yield table(rows, titles, subject.budget.rows, links=links)


def _to_most_exposed(subject: DeviceSubject, row: Record) -> Link | None:
    found = most_exposed(row, subject)
    return subject.to_place(found.place) if found else None


def gaps(subject: DeviceSubject) -> Iterator[Block]:
    device = subject.device
    if not device.is_measured or device.window.length == device.busy.length:
        return
    causes = {
        "free_ns": "Free time",
        "host_ns": "Host launches late",
        "wait_ns": "Waits for a stream",
        "other_tasks_ns": "Copies and other tasks",
        "unknown_ns": "Unknown",
        "profiler_ns": "Of that, the profiler's pauses",
    }
    yield table(subject.queues.idle_time(), causes, 1)
    if count := len(subject.queues.device_gaps):
        longest = subject.queues.longest_gaps(min(_MOST_GAPS, subject.budget.rows))
        titles = {
            "duration_ns": "Gap",
            "at": "At",
            "cause": "Cause",
            "before": "Preceded by",
            "after": "Followed by",
            "host_call": "Host call meanwhile",
            "host_call_ns": "For",
        }
        which = f"The longest {len(longest):,} of {count:,}" if len(longest) < count else "All the"
        yield note(f"{which} gaps in which nothing runs on the device:")
        links: Links = {
            "duration_ns": lambda row: subject.to_place(Place(NO_LANE, row["start_ns"], row["end_ns"]))
        }
        yield table(subject.from_zero(longest, "start_ns"), titles, len(longest), links=links)


def host_calls(subject: DeviceSubject) -> Iterator[Block]:
    if not len(calls := subject.profile.calls):
        return
    starts, ends = (side - subject.device.clock_skew.ns for side in span(calls))
    groups = Groups(calls, ["level", "name"])
    rows = arrays.with_columns(
        analysis.host_call_stats(subject.profile), longest=longest_by_total(groups, ends - starts)
    )

    def to_longest(row: Record) -> Link | None:
        if row["name"] == LAUNCH:  # The longest may be of another device.
            return None
        return subject.to_place(Place(ANY_LANE, int(starts[row["longest"]]), int(ends[row["longest"]])), 0)

    yield note("Of the whole process. The levels nest, so each share is of its own level.")
    keys = {"name": "Call", "level": "Level"}
    yield table(rows, keys | TOTALS | SPREAD, subject.budget.rows, links={"name": to_longest})
