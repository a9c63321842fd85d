"""The lines of the screen that divide up one device's kernel time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._analysis import largest_first
from .._base import arrays
from .._base.arrays import bools, floats, ints
from .._base.groups import Groups, rows_by
from .._base.records import Record, records
from .._base.wording import aligned, counted, duration, listed, percent, printable, size
from .._view import STEP
from .details import Details
from .device import kernel_name
from .sentences import name

_NAME_WIDTH = 48
_NOT_RECORDED = {
    "operator": "no operators were recorded; add ProfilerActivity.CPU to activities, and set export_type=Db",
    "module": "no modules were recorded; set with_modules=True and export_type=Db, with ProfilerActivity.CPU",
    "layer": "no layers were found: no block of kernels repeats three times in a row within a step",
}


def top_lines(details: Details, by: str, top: int, where: str) -> list[str]:
    """`where` follows the title, and names the device."""
    if not len(details.kernels):
        return []
    if by not in _NOT_RECORDED:
        return _kernel_table(details.top, by, top, where)
    tables = {"operator": _operator_table, "module": _module_table, "layer": _layer_tables}
    return tables[by](details, top, where) or [_NOT_RECORDED[by]]


def _table(header: list[str], rows: list[list[str]], numbers: int) -> list[str]:
    """Empty columns are left out. The first is text, and the next `numbers` are aligned to the right."""
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    lines = [[printable(row[column]) for column in used] for row in (header, *rows)]
    return (
        aligned(lines, right=[at for at, column in enumerate(used) if 0 < column <= numbers]) if rows else []
    )


def _totals(row: Record) -> list[str]:
    return [f"{row['count']:,}", duration(row["total_ns"]), percent(row["share"])]


def _kernel_table(kernels: pa.RecordBatch, by: str, top: int, where: str) -> list[str]:
    def cells(row: Record) -> list[str]:
        pipe = f"{row['limit']} {percent(row['limit_ratio'])}" if row["limit"] else ""
        if by == "type":
            label, detail = name(row["op_type"], _NAME_WIDTH), name(row["task_type"])
        else:
            label, detail = (
                kernel_name(row, _NAME_WIDTH - 9 * row["on_ai_cpu"]),
                name(row.get("input_shapes") or "", 60),
            )
        return [
            label,
            *_totals(row),
            duration(row["median_ns"]),
            "waits" if row["waits_for_ranks"] else pipe,
            detail,
        ]

    title, last = ("types", "runs on") if by == "type" else ("kernels", "input shapes")
    header = [title + where, "count", "total", "share", "median", "busiest pipe", last]
    lines = _table(header, list(map(cells, records(kernels[:top]))), 4)
    if by == "shape" and kernels["input_shapes"].null_count == len(kernels):
        lines.append("no shapes were recorded; set profiler_level=Level1 (msprof: --task-time=l1)")
    return lines


def block_lines(details: Details, top: int, where: str) -> list[str]:
    """Of each kernel's launch of median duration."""
    rows = [
        [
            name(row["op_name"], _NAME_WIDTH),
            f"{row['blocks']:,} {row['core'] or ''}".strip(),
            *(duration(row[own]) for own in ("min_ns", "mean_ns", "max_ns")),
            f"{row['idle_blocks']:,}" if row["idle_blocks"] else "",
        ]
        for row in records(details.blocks[:top])
    ]
    return _table([f"blocks{where}", "count", "shortest", "mean", "longest", "nearly idle"], rows, 5)


def _operator_table(details: Details, top: int, where: str) -> list[str]:
    if details.operators["operator"].null_count == len(details.operators):
        return []
    rows = [
        [name(row["operator"] or "(not attributed)", 64), *_totals(row)]
        for row in records(details.operators[:top])
    ]
    return _table([f"operators{where}", "kernels", "total", "share"], rows, 3)


def _module_table(details: Details, top: int, where: str) -> list[str]:
    """The largest modules that launch kernels themselves, below the modules around them."""
    tree = records(details.modules)
    if not any(row["kind"] == "module" for row in tree):
        return []
    own_ns: dict[str | None, int] = {}
    for row in (row for row in tree if row["kind"] == "operator"):
        holder = row["path"].removesuffix(f"/{row['name']}") if row["depth"] else row["path"]
        own_ns[holder] = own_ns.get(holder, 0) + row["total_ns"]
    largest = sorted(own_ns, key=lambda path: -own_ns[path])[:top]
    shown = {
        "/".join(parts[: depth + 1])
        for path in largest
        for parts in [(path or "").split("/")]
        for depth in range(len(parts))
    }
    rows = [
        [
            "  " * min(row["depth"], 8) + name(row["name"] or "(not attributed)", 32),
            *_totals(row),
            *(duration(row[side]) if row[side] else "" for side in ("forward_ns", "backward_ns")),
            name(row["source_line"] or "", 40),
        ]
        for row in tree
        if (row["path"] or "") in shown
    ]
    return _table(
        [f"modules{where}", "kernels", "total", "share", "forward", "backward", "called from"], rows, 5
    )


def _pass(row: Record) -> str:
    return str(row["direction"] if row["kind"] in (None, STEP) else f"{row['kind']}, {row['direction']}")


def _layer_tables(details: Details, top: int, where: str) -> list[str]:
    if not len(details.layers):
        return []
    layers = [
        [
            f"{row['layer']} ({_pass(row)})",
            *_totals(row),
            duration(row["median_ns"]),
            duration(row["usual_ns"]),
        ]
        for row in records(largest_first(details.layers)[:top])
    ]
    longest = np.argsort(-floats(details.layer_kernels["median_ns"]), kind="stable")[:top]
    kernels = [
        [name(row["op_name"], 64), str(row["position"]), duration(row["median_ns"]), _pass(row)]
        for row in records(arrays.take(details.layer_kernels, np.sort(longest)))
    ]
    return [
        *_table([f"layers{where}", "count", "total", "share", "median", "usual"], layers, 5),
        "",
        *_table(["longest kernels of a typical layer", "position", "median", "pass"], kernels, 2),
    ]


def context_lines(details: Details, by: str) -> Iterator[str]:
    """A line for each way of dividing the time that the capture allows, but for the one in the table."""
    yield from _layer_lines(details.layers)
    modules = arrays.filter(details.modules, _are_innermost(details.modules))
    parts: dict[str, tuple[pa.RecordBatch, str]] = {
        "module": (largest_first(modules), "name"),
        "operator": (details.operators, "operator"),
        "mstx range": (details.ranges, "range"),
    }
    for label, (rows, column) in parts.items():
        if label != by and len(known := arrays.filter(rows, ~arrays.is_null(rows[column]))):
            top = ", ".join(f"{name(row[column], 32)} {percent(row['share'])}" for row in records(known[:3]))
            yield f"by {label} ({percent(floats(known['share']).sum())} attributed): {top}"
    for peak in records(details.memory_peaks[:1]):
        holders = [
            f"{'no record' if own['holder'] is None else name(own['holder'], 32)} {percent(own['share'])}"
            for own in records(details.memory_holders)
            if own["measure"] == peak["measure"]
        ]
        line = f"peak memory ({peak['measure']}): {size(peak['peak_bytes'])}"
        yield f"{line}, held by: {', '.join(holders[:3])}" if holders else line


def _are_innermost(tree: pa.RecordBatch) -> arrays.Mask:
    modules = np.flatnonzero(arrays.is_any(tree["kind"], "module"))
    innermost = np.zeros(len(tree), np.bool_)
    innermost[modules] = np.diff(ints(tree["depth"])[modules], append=0) <= 0
    return innermost


def _layer_lines(layers: pa.RecordBatch) -> Iterator[str]:
    passes = []
    for _, own in rows_by(Groups(layers, ["kind", "direction"]).of_row):
        rows = arrays.take(layers, own)
        kernels, ns = int(np.median(ints(rows["kernels"]))), np.median(floats(rows["median_ns"]))
        passes.append(
            f"{len(np.unique(ints(rows['layer'])))} ({_pass(records(rows[:1])[0])}) of "
            f"{counted(kernels, 'kernel')} and {duration(ns)}"
        )
    if passes:
        yield f"layers ({percent(floats(layers['share']).sum())} of the kernel time): {listed(passes, 4)}"
    if len(odd := largest_first(arrays.filter(layers, bools(layers["stands_out"])))):
        named = (
            f"{row['layer']} ({_pass(row)}) {duration(row['median_ns'])}, usual {duration(row['usual_ns'])}"
            for row in records(odd)
        )
        yield f"layers that stand out: {listed(named, 2)}"
