"""The sections of a device that are tables. Their rows are those of `analysis`."""

from collections.abc import Iterator

from .. import _analysis as analysis
from .._base import arrays
from .blocks import Block, note, or_text, table, tabs
from .subjects import DeviceSubject

_MOST_GAPS = 100
_TOTALS = {"count": "Count", "total_ns": "Total", "share": "Share"}
_SPREAD = {"min_ns": "Min", "median_ns": "Median", "p95_ns": "p95", "max_ns": "Max"}
_LIMIT = {"limit": "Busiest pipe", "limit_ratio": "Busy"}
_KERNEL_COLUMNS = {
    "name": {"op_name": "Kernel", **_TOTALS, **_SPREAD, **_LIMIT},
    "type": {"op_type": "Type", "task_type": "Runs on", **_TOTALS, **_SPREAD, **_LIMIT},
    # Too wide for most screens, so what matters least is on the right.
    "shape": {"op_name": "Kernel", "input_shapes": "Input shapes", **_TOTALS, **_LIMIT}
    | {"input_data_types": "Data types", "input_formats": "Formats", **_SPREAD},
}


def kernels(subject: DeviceSubject) -> Iterator[Block]:
    if not subject.device.is_measured:
        yield note("The kernels or collectives of this device are missing from the input.")
    elif len(subject.device.kernels):
        yield tabs({f"By {by}": _kernels_by(subject, by) for by in _KERNEL_COLUMNS})


def _kernels_by(subject: DeviceSubject, by: str) -> Iterator[Block]:
    rows = analysis.kernel_limits(subject.device, by, with_spread=True)
    if by != "type":
        marked = arrays.map_text(rows["op_name"], "{} (AI CPU)".format)
        names = arrays.where_text(arrays.bools(rows["on_ai_cpu"]), marked, rows["op_name"])
        rows = arrays.with_columns(rows, op_name=names)
    yield table(rows, _KERNEL_COLUMNS[by], subject.budget.rows)
    if rows["limit"].null_count < len(rows):
        yield note("A pipe that is nearly always busy limits a kernel, but a matmul's loads are busy anyway.")


def layers(subject: DeviceSubject) -> Iterator[Block]:
    if not subject.device.is_measured or not len(rows := analysis.time_by_layer(subject.device)):
        return
    passes, most = {"kind": "In", "direction": "Pass"}, subject.budget.rows
    times = {"layer": "Layer", "kernels": "Kernels", **_TOTALS, "median_ns": "Median", "usual_ns": "Usual"}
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
        yield table(rows, keys | _TOTALS | traffic | _SPREAD, subject.budget.rows)


def launchers(subject: DeviceSubject) -> Iterator[Block]:
    found = {}
    for title, column, analyse in (
        ("PyTorch operator", "operator", analysis.time_by_operator),
        ("mstx range", "range", analysis.time_by_range),
    ):
        if (rows := analyse(subject.device))[column].null_count < len(rows):
            rows = or_text(rows, column, "(not attributed)")
            found[f"By {title}"] = [table(rows, {column: title} | _TOTALS, subject.budget.rows)]
    if arrays.is_any((tree := analysis.time_by_module(subject.device))["kind"], "module").any():
        sides = {"forward_ns": "Forward", "backward_ns": "Backward", "source_line": "Called from"}
        rows = or_text(tree, "path", "(not attributed)")
        found["By module"] = [table(rows, {"path": "Module"} | _TOTALS | sides, subject.budget.rows, "first")]
    if found:
        yield note("Kernel time, by what launched the kernels.")
        yield tabs(found)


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
            "start_ns": "At",
            "cause": "Cause",
            "before": "Preceded by",
            "after": "Followed by",
            "host_call": "Host call meanwhile",
            "host_call_ns": "For",
        }
        which = f"The longest {len(longest):,} of {count:,}" if len(longest) < count else "All the"
        yield note(f"{which} gaps in which nothing runs on the device:")
        yield table(subject.from_zero(longest, "start_ns"), titles, len(longest))


def host_calls(subject: DeviceSubject) -> Iterator[Block]:
    if len(subject.profile.calls):
        yield note("Of the whole process. The levels nest, so each share is of its own level.")
        keys = {"name": "Call", "level": "Level"}
        yield table(analysis.host_call_stats(subject.profile), keys | _TOTALS | _SPREAD, subject.budget.rows)
