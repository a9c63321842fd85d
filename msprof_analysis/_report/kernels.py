"""The tables of a device's kernels and of what launched them, which link to each other."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .. import _analysis as analysis
from .._base import arrays
from .._base.arrays import ints, share_of
from .._base.groups import Groups
from .._base.index import Index, occurrence
from .._base.records import Record
from .._view import on_ai_cpu
from .blocks import SPREAD, TOTALS, Block, Links, note, or_text, table, tabs, text
from .links import Link, longest_by_total, longest_rows, to_rows
from .subjects import NOT_ATTRIBUTED, DeviceSubject, marked_names

_LIMIT = {"limit": "Busiest pipe", "limit_ratio": "Busy"}
_KERNEL_COLUMNS = {
    "name": {"op_name": "Kernel", **TOTALS, "launched_by": "Launched by", **SPREAD, **_LIMIT},
    "type": {"op_type": "Type", "task_type": "Runs on", **TOTALS, **SPREAD, **_LIMIT},
    # Too wide for most screens, so what matters least is on the right.
    "shape": {"op_name": "Kernel", "input_shapes": "Input shapes", **TOTALS, **_LIMIT}
    | {"op_type": "Type", "input_data_types": "Data types", "input_formats": "Formats", **SPREAD},
}
_LAUNCHES = "launches"


def kernels(subject: DeviceSubject) -> Iterator[Block]:
    if not subject.device.is_measured:
        yield note("The kernels or collectives of this device are missing from the input.")
    elif len(subject.device.kernels):
        yield tabs({f"By {by}": _kernels_by(subject, by) for by in _KERNEL_COLUMNS})


def _kernels_by(subject: DeviceSubject, by: str) -> Iterator[Block]:
    device, titles = subject.device, _KERNEL_COLUMNS[by]
    rows = analysis.kernel_limits(device, by, with_spread=True)
    longest = longest_by_total(analysis.kernel_groups(device, by), ints(device.kernels["duration_ns"]))
    rows = arrays.with_columns(
        rows, longest=longest, op_type=arrays.take_column(device.kernels["op_type"], longest)
    )
    if by != "type":
        rows = arrays.with_columns(
            rows, op_name=marked_names(rows["op_name"], on_ai_cpu(device.kernels)[longest])
        )
    if by == "name":
        has_operators = "operator" in subject.callers
        callers = (
            _main(subject, rows, "op_name", "operator") if has_operators else pa.nulls(len(rows), arrays.TEXT)
        )
        rows = arrays.with_columns(rows, launched_by=callers)
    links: Links = {
        next(iter(titles)): subject.to_longest,
        "launched_by": lambda row: to_rows(_LAUNCHES, op_name=text(row["op_name"])),
    }
    yield table(rows, titles, subject.budget.rows, links=links)
    if subject.has_timeline:
        yield note("A name leads to the longest call in the timeline.")
    if rows["limit"].null_count < len(rows):
        yield note("A pipe that is nearly always busy limits a kernel, but a matmul's loads are busy anyway.")


def _time_by(subject: DeviceSubject, *keys: str) -> pa.RecordBatch:
    """Kernel time by some of `op_name`, `operator` and `module`, the largest first."""
    groups = Groups(arrays.batch_of(op_name=subject.kernel_names, **subject.callers), keys)
    durations = ints(subject.device.kernels["duration_ns"])
    totals = groups.sums(durations)
    rows = arrays.with_columns(
        groups.keys,
        count=groups.counts,
        total_ns=totals,
        share=share_of(totals, int(totals.sum())),
        longest=longest_rows(groups, durations),
    )
    return analysis.largest_first(rows)


def _main(subject: DeviceSubject, rows: pa.RecordBatch, key: str, other: str) -> pa.Array:
    """For the `key` of each row, the `other` with which it has the most time, and how many more there are."""
    pairs = _time_by(subject, key, other)
    groups = Groups(arrays.concat(own.select([key]) for own in (pairs, rows)), [key])
    of_pair, of_row = np.split(groups.of_row, [len(pairs)])
    shown = of_row[: subject.budget.rows]
    names = arrays.take_column(pairs[other], Index([of_pair]).first([shown])).to_pylist()
    more = np.bincount(of_pair, minlength=len(groups.counts))[shown] - 1
    found = [text(name) + (f" and {n:,} more" if n > 0 else "") for name, n in zip(names, more, strict=True)]
    return arrays.strings([*found, *[None] * (len(rows) - len(found))])


def launchers(subject: DeviceSubject) -> Iterator[Block]:
    device, most, found = subject.device, subject.budget.rows, {}
    if "operator" in subject.callers:
        rows = _time_by(subject, "operator")
        rows = arrays.with_columns(rows, kernels=_main(subject, rows, "operator", "op_name"))
        links: Links = {
            "operator": subject.to_longest,
            "kernels": lambda row: to_rows(_LAUNCHES, operator=text(row["operator"])),
        }
        titles = {"operator": "PyTorch operator", **TOTALS, "kernels": "Launches"}
        found["By PyTorch operator"] = [table(rows, titles, most, links=links)]
    if (rows := analysis.time_by_range(device))["range"].null_count < len(rows):
        rows = or_text(rows, "range", NOT_ATTRIBUTED)
        found["By mstx range"] = [table(rows, {"range": "mstx range"} | TOTALS, most)]
    if "module" in subject.callers:
        sides = {"forward_ns": "Forward", "backward_ns": "Backward", "source_line": "Called from"}
        rows = or_text(analysis.time_by_module(device), "path", NOT_ATTRIBUTED)
        titles = {"path": "Module"} | TOTALS | sides
        found["By module"] = [table(rows, titles, most, "first", {"path": _to_launches_of})]
    if found:
        yield note("Kernel time, by what launched the kernels.")
        yield tabs(found)


def _to_launches_of(node: Record) -> Link:
    """For a row of `time_by_module`, whose leaves are operators."""
    if node["kind"] != "operator":
        return to_rows(_LAUNCHES, module=f"{text(node['path'])}/*")
    module = node["path"].removesuffix(f"/{node['name']}") if node["depth"] else NOT_ATTRIBUTED
    return to_rows(_LAUNCHES, module=text(module), operator=text(node["name"] or NOT_ATTRIBUTED))


def launches(subject: DeviceSubject) -> Iterator[Block]:
    if not subject.callers:
        return
    rows, most = _time_by(subject, "op_name", *subject.callers), 3 * subject.budget.rows
    count = len(rows)
    if count > most:
        # So that a link from any kernel, operator or module still finds its largest row.
        ranks = np.min(
            [occurrence(Groups(rows, [key]).of_row) for key in ("op_name", *subject.callers)], axis=0
        )
        kept = np.argsort(ranks, kind="stable")
        rows = arrays.take(rows, np.append(np.sort(kept[:most]), kept[most:]))
    names = {"op_name": "Kernel", "operator": "Operator", "module": "Module"}
    titles = {key: title for key, title in names.items() if key in rows.schema.names} | TOTALS
    links: Links = {
        "op_name": subject.to_longest,
        "operator": lambda row: to_rows(_LAUNCHES, operator=text(row["operator"])),
        "module": lambda row: to_rows(_LAUNCHES, module=f"{text(row['module'])}/*"),
    }
    yield note(
        "Which operators and modules launch which kernels. A backward kernel counts for its forward module."
    )
    yield table(rows, titles, most, "most telling", links)
