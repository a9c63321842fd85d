"""Kernel time as a tree: by step, layer and module, down to the kernels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Ints, ints, share_of
from .._base.groups import Groups
from .._base.records import Record, records
from .._view import REPETITION
from .blocks import Block, note, step_names, tabs, text
from .lanes import layer_names
from .links import longest_rows
from .subjects import DeviceSubject

_IN_ORDER_OF_TIME = ("step", "layer")
_DEEPEST_MODULE = 12


def time_tree(subject: DeviceSubject) -> Iterator[Block]:
    if not subject.device.is_measured or not len(subject.device.kernels):
        return
    callers, kernels, trees = subject.callers, {"kernel": subject.kernel_names}, {}
    modules = _module_levels(callers["module"]) if "module" in callers else {}
    operators = {"operator": callers["operator"]} if "operator" in callers else {}
    if structure := dict(_steps_and_layers(subject)):
        trees[f"By {' and '.join(structure)}"] = structure | (modules or operators) | kernels
    if modules:
        trees["By module"] = modules | operators | kernels
    if trees:
        yield note("Kernel time. Each row includes those below it, and leads to its longest kernel.")
        yield tabs({title: [_tree(subject, levels)] for title, levels in trees.items()})


def _steps_and_layers(subject: DeviceSubject) -> Iterator[tuple[str, pa.Array]]:
    device = subject.device
    if not device.has_timeline or arrays.is_any(device.marks["kind"], REPETITION).any():
        return
    for level, names, rows in (
        ("step", step_names(device.marks), device.kernel_step_rows),
        ("layer", layer_names(device), device.layers.of_kernel),
    ):
        if (own := arrays.take_column(names, rows)).null_count < len(own):
            yield level, arrays.coalesce(own, arrays.repeated(f"(outside the {level}s)", len(own)))


def _module_levels(paths: pa.Array) -> dict[str, pa.Array]:
    """A level for each depth. It is null for the kernels of a module that lies higher."""

    def level(depth: int) -> pa.Array:
        return arrays.map_text(paths, lambda path: [*path.split("/", _DEEPEST_MODULE)[depth:], None][0])

    levels = map(level, range(_DEEPEST_MODULE + 1))
    return {f"module {depth}": own for depth, own in enumerate(levels) if own.null_count < len(own)}


def _tree(subject: DeviceSubject, levels: dict[str, pa.Array]) -> Block:
    """Each level keeps its largest nodes among those whose parents are kept."""
    durations, most = ints(subject.device.kernels["duration_ns"]), subject.budget.rows
    paths = Groups(arrays.batch_of(**levels), list(levels))
    longest = longest_rows(paths, durations)
    leaves = arrays.with_columns(
        paths.keys, count=paths.counts, total_ns=paths.sums(durations), longest=longest
    )
    root = {"total_ns": int(durations.sum()), "children": []}
    nodes: list[dict[str, Any]] = [root]
    parents = np.zeros(len(leaves), np.int64)  # For each leaf its deepest node so far; -1 if that was cut.
    for level in levels:
        below = np.flatnonzero((parents >= 0) & (~arrays.is_null(leaves[level]) | (level == "kernel")))
        own = arrays.with_columns(arrays.take(leaves, below), parent=parents[below])
        groups = Groups(own, ["parent", level])
        rows = _summed(own, groups, durations)
        kept = np.argsort(-ints(rows["total_ns"]), kind="stable")[:most]
        kept = np.sort(kept) if level in _IN_ORDER_OF_TIME else kept
        numbers = np.full(len(rows), -1)
        numbers[kept] = len(nodes) + np.arange(len(kept))
        parents[below] = numbers[groups.of_row]
        for row in records(arrays.take(rows, kept)):
            nodes.append(_node(subject, row, row[level]))
            nodes[row["parent"]].setdefault("children", []).append(nodes[-1])
    return {"kind": "tree", "root": root}


def _summed(leaves: pa.RecordBatch, groups: Groups, durations: Ints) -> pa.RecordBatch:
    longest, totals = ints(leaves["longest"]), groups.sums(ints(leaves["total_ns"]))
    return arrays.with_columns(
        groups.keys,
        count=groups.sums(ints(leaves["count"])),
        total_ns=totals,
        share=share_of(totals, int(durations.sum())),
        longest=longest[longest_rows(groups, durations[longest])],
    )


def _node(subject: DeviceSubject, row: Record, name: str | None) -> dict[str, Any]:
    link = subject.to_longest(row)
    return {
        "name": text(name),
        "count": row["count"],
        "total_ns": row["total_ns"],
        "mark": link and link["mark"],
    }
