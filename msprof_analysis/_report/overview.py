"""The sections about the whole run. Their figures are those of `summary`."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from .._analysis import largest_first
from .._base import arrays
from .._base.arrays import ints, share_of
from .._base.wording import listed
from .._summary import findings, grouped_problems
from .._view import STEP, Identity, RunProblem, worded
from .blocks import Block, note, step_names, table, text
from .subjects import RunSubject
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


def main_findings(run: RunSubject) -> Iterator[Block]:
    items = [
        {"text": text(f"{finding.text}."), "evidence": list(map(text, finding.evidence))}
        for finding in findings(run.evidence)
    ]
    yield {"kind": "findings", "items": items}


def problems(run: RunSubject) -> Iterator[Block]:
    def place(own: RunProblem) -> str | None:
        return own.profile_id and run.label(Identity(own.profile_id, own.rank, own.device_id, ""))

    return _problem_list(run.problems, place)


def problems_of_runs(runs: list[RunSubject]) -> Iterator[Block]:
    return _problem_list(runs[0].problems, lambda problem: problem.run and text(problem.run))


def _problem_list(found: list[RunProblem], place: Callable[[RunProblem], str | None]) -> Iterator[Block]:
    """A problem that many devices share is listed once."""
    groups = grouped_problems(found)
    items = [
        {
            "severity": same[0].severity.value,
            "text": text(worded(same[0])),
            "places": listed(dict.fromkeys(filter(None, map(place, same)))),
        }
        for same in groups[:_MOST_PROBLEMS]
    ]
    if items:
        yield {"kind": "problems", "items": items}
    if len(items) < len(groups):
        yield note(f"{len(groups) - len(items):,} more are in the output of summary --json.")


def by_run(runs: list[RunSubject]) -> Iterator[Block]:
    yield note(
        f"There are {len(runs):,} runs, each shown by its device with the longest window. For all about one "
        "of them, make a report with --run LABEL."
    )
    if measured := [run for run in runs if len(run.evidence.devices)]:
        longest = arrays.concat(largest_first(run.evidence.devices, "window_ns")[:1] for run in measured)
        found = arrays.strings([findings(run.evidence)[0].text for run in measured])
        rows = _with_shares(arrays.with_columns(longest, finding=found))
        yield table(rows, {"run": "Run", **_TIMES, "finding": "Finding"}, runs[0].budget.rows, "first")


def by_device(run: RunSubject) -> Iterator[Block]:
    devices = run.evidence.devices
    if not len(devices) or not ints(devices["window_ns"], fill=0).any():
        return
    yield note(
        "The window runs from a device's first kernel or collective to its last. Compute, exposed "
        "communication and free time add up to it; hidden communication runs during compute."
    )
    yield from _bars(run, devices, "devices")
    yield _times_table(run, devices, {}, {"kernels": "Kernels"})


def by_step(run: RunSubject) -> Iterator[Block]:
    steps = run.evidence.steps
    if not len(steps):
        if any(by_device(run)):
            yield note(
                "No steps were marked, by the framework, by mstx or in a step trace, and no kernels repeat."
            )
        return
    numbers = ints(steps["step_id"])
    order = np.lexsort((-ints(steps["window_ns"], 0), numbers))
    slowest = arrays.take(steps, order[np.unique(numbers[order], return_index=True)[1]])
    if len(slowest) > 1:
        if len(slowest) < len(steps):
            yield note("The plot shows each step on the device where it took longest.")
        yield from _bars(run, slowest, "steps")
    kind = {} if arrays.is_any(steps["kind"], STEP).all() else {"kind": "Kind"}
    yield _times_table(
        run, steps, {"step_id": "Step"} | kind, {"host_window_ns": "On the host", "origin": "Origin"}
    )


def _bars(run: RunSubject, times: pa.RecordBatch, noun: str) -> Iterator[Block]:
    shown = arrays.take(times, peak_rows(np.arange(len(times)), ints(times["window_ns"]), _MOST_BARS))
    labels = run.labels(shown)
    steps = step_names(shown).to_pylist() if noun == "steps" else []
    yield {
        "kind": "bars",
        "ticks": steps or labels,
        "labels": [f"{step}, {label}" for step, label in zip(steps, labels, strict=True)]
        if steps
        else labels,
        "parts": [{"name": name, "values": shown[column].to_pylist()} for column, name in _PARTS.items()],
    }
    if len(shown) < len(times):
        yield note(
            f"The plot has {len(shown):,} of {len(times):,} {noun}, with the longest and the shortest."
        )


def _times_table(
    run: RunSubject, times: pa.RecordBatch, before: dict[str, str], after: dict[str, str]
) -> Block:
    most = run.budget.rows
    times = largest_first(times, "window_ns") if len(times) > most else times
    labels = arrays.strings([*run.labels(times[:most]), *[None] * (len(times) - most)])
    rows = _with_shares(arrays.with_columns(times, device=labels))
    return table(rows, {"device": "Device", **before, **_TIMES, **after}, most, "longest")


def _with_shares(times: pa.RecordBatch) -> pa.RecordBatch:
    windows = ints(times["window_ns"])
    shares = {
        part.replace("_ns", "_share"): arrays.from_numpy(
            share_of(ints(times[part]), windows), arrays.is_null(times[part])
        )
        for part in _PARTS
    }
    return arrays.with_columns(times, **shares)
