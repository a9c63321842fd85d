"""The sections about the whole run. Their figures are those of `summary`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._analysis.stats import largest_first, share_of
from .._base.wording import listed
from .._summary.findings import findings
from .blocks import Block, note, table, text
from .subjects import Run
from .thinning import peak_rows

_MOST_PROBLEMS, _MOST_BARS = 50, 400
_PARTS = {"compute_ns": "Compute", "exposed_communication_ns": "Exposed communication", "free_ns": "Free"}
_TIMES = {
    "window_ns": "Window",
    "compute_ns": "Compute",
    "compute_share": "%",
    "exposed_communication_ns": "Exposed comm",
    "exposed_communication_share": "%",
    "free_ns": "Free",
    "free_share": "%",
    "hidden_communication_ns": "Hidden comm",
}


def main_findings(run: Run) -> Iterator[Block]:
    items = [
        {"text": text(f"{finding.text}."), "evidence": list(map(text, finding.evidence))}
        for finding in findings(run.evidence)
    ]
    yield {"kind": "findings", "items": items}


def problems(run: Run) -> Iterator[Block]:
    """A problem that many devices share is listed once."""
    groups = list(run.evidence.problems.groupby(["severity", "message"], sort=False))
    items = [
        {
            "severity": severity,
            "text": text(message),
            "places": listed(run.labels(same.dropna(subset="profile_id"))),
        }
        for (severity, message), same in groups[:_MOST_PROBLEMS]
    ]
    if items:
        yield {"kind": "problems", "items": items}
    if len(items) < len(groups):
        yield note(f"{len(groups) - len(items):,} more are in the output of summary --json.")


def by_device(run: Run) -> Iterator[Block]:
    devices = run.evidence.devices
    if not len(devices) or not devices["window_ns"].any():
        return
    yield note(
        "The window runs from a device's first kernel or collective to its last. Compute, exposed "
        "communication and free time add up to it; hidden communication runs during compute."
    )
    yield from _bars(run, devices, "devices")
    yield _times_table(run, devices, {}, {"kernels": "Kernels"})


def by_step(run: Run) -> Iterator[Block]:
    steps = run.evidence.steps
    if not len(steps):
        if any(by_device(run)):
            yield note("No steps were marked, by the framework, by mstx ranges or in a step trace.")
        return
    slowest = steps.loc[steps.groupby("step_id")["window_ns"].idxmax()]
    if len(slowest) > 1:
        if len(slowest) < len(steps):
            yield note("The plot shows each step on the device where it took longest.")
        yield from _bars(run, slowest, "steps")
    yield _times_table(run, steps, {"step_id": "Step"}, {"origin": "Marked by"})


def _bars(run: Run, times: pd.DataFrame, noun: str) -> Iterator[Block]:
    shown = times.iloc[peak_rows(np.arange(len(times)), times["window_ns"].to_numpy(), _MOST_BARS)]
    labels = run.labels(shown)
    steps = [f"step {step}" for step in shown.get("step_id", ())]
    yield {
        "kind": "bars",
        "ticks": steps or labels,
        "labels": [f"{step}, {label}" for step, label in zip(steps, labels, strict=True)]
        if steps
        else labels,
        "parts": [{"name": name, "values": shown[column].tolist()} for column, name in _PARTS.items()],
    }
    if len(shown) < len(times):
        yield note(
            f"The plot has {len(shown):,} of {len(times):,} {noun}, with the longest and the shortest."
        )


def _times_table(run: Run, times: pd.DataFrame, before: dict[str, str], after: dict[str, str]) -> Block:
    most = run.budget.rows
    times = largest_first(times, "window_ns") if len(times) > most else times.reset_index(drop=True)
    shares = {
        column.replace("_ns", "_share"): share_of(times[column].to_numpy(), times["window_ns"].to_numpy())
        for column in _PARTS
    }
    rows = times.assign(device=pd.Series(run.labels(times.head(most))), **shares)
    return table(rows, {"device": "Device", **before, **_TIMES, **after}, most, "longest")
