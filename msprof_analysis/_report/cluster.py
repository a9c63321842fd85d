"""The sections that compare the ranks of a job."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from .._analysis import rank_label
from .._base import arrays
from .._base.arrays import Ints, ints
from .._base.groups import Groups
from .._base.problems import ProblemKind
from .._base.records import Record, records
from .._summary import DOING
from .._view import Identity
from .blocks import Block, Links, note, table, tabs, text
from .links import Link
from .subjects import RunSubject
from .trails import is_about, trail_id

_MOST_ROWS, _MOST_COLUMNS = 128, 100
_LEAST_REACH = 0.05  # Of a step. A colour scale that ended sooner would make jitter look alarming.
_ABSENT = "unknown: it is not in the input"
_MAPS = {
    "compute_ns": "Compute",
    "free_ns": "Free",
    "exposed_communication_ns": "Exposed communication",
    "window_ns": "Window",
}


def stragglers(run: RunSubject) -> Iterator[Block]:
    verdict = run.evidence.verdict
    if not verdict.has_peers:
        return
    yield note(text(f"Verdict: {verdict.outcome}; {verdict.reason}."))
    if len(found := verdict.stragglers):
        titles = {
            "late_ns": "Late",
            "times_last": "Last at",
            "collectives": "Of",
            "computing_ns": "Computing",
            "idle_ns": "Idle",
            "inherited_ns": "Inherited",
            "doing": "Before, it was mostly",
        }
        doing = arrays.coalesce(
            arrays.map_text(found["cause"], DOING.get), arrays.repeated(_ABSENT, len(found))
        )
        labels = [
            run.label(Identity.of(own)) if own["in_input"] else text(rank_label(run.evidence.run, own))
            for own in records(found)
        ]
        rows = arrays.with_columns(found, device=arrays.strings(labels), doing=doing)
        links: Links = {"device": run.to_device, "late_ns": partial(_to_longest_wait, run)}
        yield table(rows, {"device": "Device", **titles}, run.budget.rows, "latest", links)
        if ints(found["inherited_ns"], fill=0).any():
            yield note("Inherited lateness is that of a rank which came from longer communication elsewhere.")
    for problem in run.problems:
        if problem.kind is ProblemKind.MISSING_RANKS:
            yield note(f"Only the ranks at hand were compared: {problem.message}.")


def _to_longest_wait(run: RunSubject, rank: Record) -> Link | None:
    waits = (index for index, own in enumerate(run.evidence.verdict.waits) if is_about(own, rank))
    return next(({"trail": trail_id(run, "wait", index)} for index in waits), None)


def outliers(run: RunSubject) -> Iterator[Block]:
    if len(found := run.evidence.outliers):
        titles = {"part": "Stands out in", "time_ns": "Its time", "usual_ns": "Median of all"}
        yield _of_devices(run, found, titles, "farthest")


def slow_links(run: RunSubject) -> Iterator[Block]:
    if len(found := run.evidence.slow_links):
        titles = {
            "rank_id": "With rank",
            "link_type": "Link",
            "count": "Transfers",
            "bandwidth_bytes_per_s": "Bandwidth",
            "usual_bytes_per_s": "Usual",
            "group_name": "Group",
            "remote_id": "Peer in group",
        }
        ids = arrays.with_columns(found, rank_id=found["peer_rank"], remote_id=found["remote_rank"])
        yield _of_devices(run, ids, titles, "slowest")


def _of_devices(run: RunSubject, rows: pa.RecordBatch, titles: dict[str, str], first: str) -> Block:
    rows = arrays.with_columns(rows, device=arrays.strings(run.labels(rows)))
    return table(rows, {"device": "Device", **titles}, run.budget.rows, first, {"device": run.to_device})


def heat_maps(run: RunSubject) -> Iterator[Block]:
    if not len(steps := run.evidence.steps):
        return
    devices = Groups(steps, ["profile_id", "rank", "device_id", "run"])
    if len(devices.counts) == 1:
        return
    step_ids, columns = np.unique(ints(steps["step_id"]), return_inverse=True)
    row_bins, row_labels = _binned(run.labels(devices.keys), _MOST_ROWS)
    column_bins, column_labels = _binned([f"step {step}" for step in step_ids], _MOST_COLUMNS)
    cells, by_step = (
        row_bins[devices.of_row] * len(column_labels) + column_bins[columns],
        Groups(steps, ["step_id"]),
    )

    def heat_map(times: Ints) -> Block:
        beyond = (times - by_step.quantile(by_step.sorted(times), 0.5)[by_step.of_row]).astype(np.int64)
        farthest_first = np.argsort(-np.abs(beyond), kind="stable")
        filled, rows = np.unique(cells[farthest_first], return_index=True)
        values = np.full((len(row_labels), len(column_labels)), None)
        values.flat[filled] = beyond[farthest_first[rows]].tolist()
        reach = max(int(np.abs(beyond).max()), int(_LEAST_REACH * np.median(ints(steps["window_ns"]))), 1)
        axes = {"rows": row_labels, "columns": column_labels}
        return {"kind": "heat_map", **axes, "reach": reach, "values": values.tolist()}

    yield note("Each rank's time in each step, less the median of that step. Red is more, and blue is less.")
    yield tabs({title: [heat_map(ints(steps[column]))] for column, title in _MAPS.items()})
    if len(row_labels) < len(devices.counts) or len(column_labels) < len(step_ids):
        yield note("A cell stands for several ranks or steps, and shows the one farthest from the median.")


def _binned(labels: list[str], most: int) -> tuple[np.ndarray, list[str]]:
    """The bin of each label, and the labels of the bins."""
    width = -(-len(labels) // most)
    bins = [labels[first : first + width] for first in range(0, len(labels), width)]
    names = [own[0] if len(own) == 1 else f"{own[0]} to {own[-1]}" for own in bins]
    return np.arange(len(labels)) // width, names
