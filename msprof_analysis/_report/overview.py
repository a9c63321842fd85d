"""The sections about the whole run. Their figures are those of `summary`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from .._analysis import largest_first
from .._base import arrays
from .._base.arrays import Ints, ints, share_of
from .._base.records import Record
from .._base.wording import listed
from .._summary import grouped_problems
from .._view import STEP, Identity, RunProblem, worded
from .bars import MOST_BARS, bars
from .blocks import Block, Links, note, step_names, table, text
from .links import STEPS, Link, Place
from .subjects import RunSubject
from .trails import trail_id

_MOST_PROBLEMS = 50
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
        {
            "text": text(f"{finding.text}."),
            "evidence": list(map(text, finding.evidence)),
            "device": finding.device and run.label(finding.device),
            "trail": trail_id(run, "finding", index),
        }
        for index, finding in enumerate(run.findings)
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
        found = arrays.strings([run.findings[0].text for run in measured])
        rows = _with_shares(arrays.with_columns(longest, finding=found, index=np.arange(len(measured))))
        links: Links = {
            "run": lambda row: measured[row["index"]].to_device(row),
            "finding": lambda row: {"trail": trail_id(measured[row["index"]], "finding", 0)},
        }
        yield table(rows, {"run": "Run", **_TIMES, "finding": "Finding"}, runs[0].budget.rows, "first", links)


def by_device(run: RunSubject) -> Iterator[Block]:
    devices = run.evidence.devices
    if not len(devices) or not ints(devices["window_ns"], fill=0).any():
        return
    yield note(
        "The window runs from a device's first kernel or collective to its last. Compute, exposed "
        "communication and free time add up to it; hidden communication runs during compute."
    )
    yield _bars(lambda own: run.labels(arrays.take(devices, own)), np.arange(len(devices)), devices)
    if len(devices) > MOST_BARS:
        yield note("A bar is the mean of neighbouring devices, and its mark is the longest of them.")
    yield _times_table(run, devices, {}, {"kernels": "Kernels"})


def by_step(run: RunSubject) -> Iterator[Block]:
    steps = run.evidence.steps
    if not len(steps):
        if any(by_device(run)):
            yield note(
                "No steps were marked, by the framework, by mstx or in a step trace, and no kernels repeat."
            )
        return
    _, firsts, places = np.unique(ints(steps["step_id"]), return_index=True, return_inverse=True)
    if len(firsts) > 1:
        plot = _bars(lambda own: step_names(arrays.take(steps, firsts[own])).to_pylist(), places, steps)
        shared = ["all devices"] * (len(firsts) < len(steps)) + ["neighbouring steps"] * (
            len(firsts) > MOST_BARS
        )
        if shared:
            yield note(
                f"A bar is the mean of {' and of '.join(shared)}, and its mark is the longest of them."
            )
        yield plot
    kind = {} if arrays.is_any(steps["kind"], STEP).all() else {"kind": "Kind"}
    yield _times_table(
        run, steps, {"step_id": "Step"} | kind, {"host_window_ns": "On the host", "origin": "Origin"}
    )


def _bars(labels: Callable[[Ints], list[str]], places: Ints, times: pa.RecordBatch) -> Block:
    return bars(labels, places, {name: ints(times[column], fill=0) for column, name in _PARTS.items()})


def _times_table(
    run: RunSubject, times: pa.RecordBatch, before: dict[str, str], after: dict[str, str]
) -> Block:
    most = run.budget.rows
    times = largest_first(times, "window_ns") if len(times) > most else times
    labels = arrays.strings([*run.labels(times[:most]), *[None] * (len(times) - most)])
    rows = _with_shares(arrays.with_columns(times, device=labels))
    links: Links = {"device": run.to_device, "step_id": partial(_to_step, run)}
    return table(rows, {"device": "Device", **before, **_TIMES, **after}, most, "longest", links)


def _to_step(run: RunSubject, row: Record) -> Link | None:
    device = run.to_device(row)
    return device and device | Place(STEPS, row["start_ns"], row["end_ns"]).link(run.evidence.run.zero_ns)


def _with_shares(times: pa.RecordBatch) -> pa.RecordBatch:
    windows = ints(times["window_ns"])
    shares = {
        part.replace("_ns", "_share"): arrays.from_numpy(
            share_of(ints(times[part]), windows), arrays.is_null(times[part])
        )
        for part in _PARTS
    }
    return arrays.with_columns(times, **shares)
