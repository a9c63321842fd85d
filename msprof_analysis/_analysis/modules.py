"""Kernel time as a tree of modules, with the operators as its leaves."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import TEXT, ints
from .._base.groups import Groups
from .._base.records import Record, from_records
from .._tables.framework import FRAMEWORK_OPS
from .._view import Device, Launchers

_TIMES = ("count", "total_ns", "forward_ns", "backward_ns")
_COLUMNS = {
    **dict.fromkeys(["path", "name", "kind"], TEXT),
    **dict.fromkeys(["depth", *_TIMES], pa.int64()),
    "share": pa.float64(),
    "source_line": TEXT,
}


@dataclass
class _Node:
    times: Counter[str] = field(default_factory=Counter)
    source_lines: Counter[str | None] = field(default_factory=Counter)
    children: dict[tuple[str | None, str], "_Node"] = field(default_factory=dict)


def time_by_module(device: Device) -> pa.RecordBatch:
    """Depth first, the largest first. A row includes those below it."""
    if not device.reader.has(FRAMEWORK_OPS):
        return from_records([], **_COLUMNS)
    launchers, durations = Launchers(device.reader, device.kernels), ints(device.kernels["duration_ns"])
    paths = launchers.module_paths
    places = {
        "path": paths,
        "phase": launchers.phases,
        "operator": launchers.operators,
        "line": launchers.source_lines,
    }
    leaves, backward = (
        Groups(arrays.batch_of(**places), list(places)),
        np.where(launchers.is_backward, durations, 0),
    )
    forward = np.where(arrays.is_null(paths), 0, durations - backward)
    times = np.column_stack([leaves.counts, *map(leaves.sums, (durations, forward, backward))]).tolist()
    root = _Node()
    for leaf, own in zip(leaves.keys.to_pylist(), times, strict=True):
        above = [(name, "module") for name in leaf["path"].split("/")] if leaf["path"] else []
        above = above or ([(leaf["phase"], "phase")] if leaf["phase"] else [])
        node = root
        for key in (*above, (leaf["operator"], "operator")):
            node = node.children.setdefault(key, _Node())
            node.times.update(dict(zip(_TIMES, own, strict=True)))
            node.source_lines[leaf["line"]] += own[1]
    return from_records(_rows(root, max(int(durations.sum()), 1)), **_COLUMNS)


def _rows(root: _Node, total_ns: int) -> Iterator[Record]:
    pending: list[tuple[tuple[str | None, ...], str, _Node]] = [((), "", root)]
    while pending:
        names, kind, node = pending.pop()
        if names:
            yield {
                "path": "/".join(filter(None, names)) or None,
                "name": names[-1],
                "kind": kind,
                "depth": len(names) - 1,
                **node.times,
                "share": node.times["total_ns"] / total_ns,
                "source_line": node.source_lines.most_common(1)[0][0],
            }
        smallest_first = sorted(node.children.items(), key=lambda child: child[1].times["total_ns"])
        pending += [((*names, name), kind, child) for (name, kind), child in smallest_first]
