"""The sections of a device that are tables. Their rows are those of `analysis`."""

from collections.abc import Iterator

from .._analysis import attribution as _attribution
from .._analysis import limits as _limits
from .._analysis import stats as _stats
from .blocks import Block, note, table, tabs
from .subjects import Device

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


def kernels(device: Device) -> Iterator[Block]:
    if not device.rows.is_measured:
        yield note("The kernels or collectives of this device are missing from the input.")
    elif len(device.rows.kernels):
        yield tabs({f"By {by}": _kernels_by(device, by) for by in _KERNEL_COLUMNS})


def _kernels_by(device: Device, by: str) -> Iterator[Block]:
    stats, limits = _stats.kernel_stats(device.rows, by), _limits.kernel_limits(device.rows, by)
    rows = stats.join(limits[list(_LIMIT)])  # Both have one order.
    yield table(rows, _KERNEL_COLUMNS[by], device.budget.rows)
    if rows["limit"].notna().any():
        yield note("The busiest pipe limits a kernel if it is busy for much of the kernel's time.")


def collectives(device: Device) -> Iterator[Block]:
    if device.rows.is_measured and len(device.rows.collectives):
        keys = {"op_type": "Type", "group_name": "Group"}
        traffic = {"exposed_ns": "Exposed", "size_bytes": "Size", "bandwidth_bytes_per_s": "Bandwidth"}
        yield table(
            _stats.collective_stats(device.rows), keys | _TOTALS | _SPREAD | traffic, device.budget.rows
        )


def launchers(device: Device) -> Iterator[Block]:
    found = {}
    for title, column, analyse in (
        ("PyTorch operator", "operator", _attribution.time_by_operator),
        ("mstx range", "range", _attribution.time_by_range),
    ):
        if (rows := analyse(device.rows))[column].notna().any():
            rows[column] = rows[column].astype("string").fillna("(not attributed)")
            found[f"By {title}"] = [table(rows, {column: title} | _TOTALS, device.budget.rows)]
    if found:
        yield note("Kernel time, by what launched the kernels.")
        yield tabs(found)


def gaps(device: Device) -> Iterator[Block]:
    if not device.rows.is_measured or not len(device.rows.busy.gaps):
        return
    causes = {
        "free_ns": "Free time",
        "host_ns": "Host launches late",
        "wait_ns": "Waits for a stream",
        "other_tasks_ns": "Copies and other tasks",
        "unknown_ns": "Unknown",
    }
    yield table(device.queues.idle_time(), causes, 1)
    if count := len(device.queues.device_gaps):
        longest = device.queues.longest_gaps(min(_MOST_GAPS, device.budget.rows))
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
        yield table(longest.assign(start_ns=longest["start_ns"] - device.origin_ns), titles, len(longest))


def host_calls(device: Device) -> Iterator[Block]:
    if len(device.rows.profile.calls):
        yield note("Of the whole process. The levels nest, so each share is of its own level.")
        keys = {"name": "Call", "level": "Level"}
        yield table(_stats.host_call_stats(device.rows.profile), keys | _TOTALS | _SPREAD, device.budget.rows)
