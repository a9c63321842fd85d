"""The sections that compare the ranks of a job."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._summary.cluster import DOING
from .blocks import Block, note, table, tabs, text
from .subjects import Run

_MOST_ROWS, _MOST_COLUMNS = 128, 100
_LEAST_REACH = 0.05  # Of a step. A colour scale that ended sooner would make jitter look alarming.
_DEVICE = ["profile_id", "rank", "device_id"]
_MAPS = {
    "compute_ns": "Compute",
    "free_ns": "Free",
    "exposed_communication_ns": "Exposed communication",
    "window_ns": "Window",
}


def stragglers(run: Run) -> Iterator[Block]:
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
        yield _of_devices(run, found.assign(doing=found["cause"].map(DOING)), titles, "latest")
        yield note("Inherited lateness is that of a rank which came from longer communication elsewhere.")
    problems = run.evidence.problems
    for message in problems.loc[problems["kind"] == "missing_ranks", "message"]:
        yield note(f"Only the ranks at hand were compared: {message}.")


def outliers(run: Run) -> Iterator[Block]:
    if len(found := run.evidence.outliers):
        titles = {"part": "Stands out in", "time_ns": "Its time", "usual_ns": "Median of all"}
        yield _of_devices(run, found, titles, "farthest")


def slow_links(run: Run) -> Iterator[Block]:
    if len(found := run.evidence.slow_links):
        titles = {
            "peer_id": "With rank",
            "link_type": "Link",
            "count": "Transfers",
            "bandwidth_bytes_per_s": "Bandwidth",
            "usual_bytes_per_s": "Usual",
            "group_name": "Group",
            "remote_id": "Peer in group",
        }
        ids = found.rename(columns={"peer_rank": "peer_id", "remote_rank": "remote_id"})
        yield _of_devices(run, ids, titles, "slowest")


def _of_devices(run: Run, rows: pd.DataFrame, titles: dict[str, str], first: str) -> Block:
    return table(rows.assign(device=run.labels(rows)), {"device": "Device", **titles}, run.budget.rows, first)


def heat_maps(run: Run) -> Iterator[Block]:
    if not len(steps := run.evidence.steps):
        return
    # The profiles of a rank share its row.
    is_ranked = steps["rank"].notna()
    keys = steps[_DEVICE].assign(profile_id=steps["profile_id"].mask(is_ranked, ""))
    rows = keys.groupby(["rank", "profile_id", "device_id"], dropna=False).ngroup().to_numpy()
    if not rows.any():
        return
    step_ids, columns = np.unique(steps["step_id"].to_numpy(np.int64), return_inverse=True)
    devices = run.labels(steps.iloc[np.unique(rows, return_index=True)[1]])
    row_bins, row_labels = _binned(devices, _MOST_ROWS)
    column_bins, column_labels = _binned([f"step {step}" for step in step_ids], _MOST_COLUMNS)
    cells = row_bins[rows] * len(column_labels) + column_bins[columns]

    def heat_map(times: "pd.Series[int]") -> Block:
        beyond = (times - times.groupby(columns).transform("median")).astype(np.int64)
        farthest = beyond.abs().groupby(cells).idxmax()
        values = np.full((len(row_labels), len(column_labels)), None)
        values.flat[farthest.index.to_numpy()] = beyond[farthest].tolist()
        reach = max(int(beyond.abs().max()), int(_LEAST_REACH * steps["window_ns"].median()), 1)
        axes = {"rows": row_labels, "columns": column_labels}
        return {"kind": "heat_map", **axes, "reach": reach, "values": values.tolist()}

    yield note("Each rank's time in each step, less the median of that step. Red is more, and blue is less.")
    yield tabs({title: [heat_map(steps[column])] for column, title in _MAPS.items()})
    if len(row_labels) < len(devices) or len(column_labels) < len(step_ids):
        yield note("A cell stands for several ranks or steps, and shows the one farthest from the median.")


def _binned(labels: list[str], most: int) -> tuple[np.ndarray, list[str]]:
    """The bin of each label, and the labels of the bins."""
    width = -(-len(labels) // most)
    bins = [labels[first : first + width] for first in range(0, len(labels), width)]
    names = [own[0] if len(own) == 1 else f"{own[0]} to {own[-1]}" for own in bins]
    return np.arange(len(labels)) // width, names
