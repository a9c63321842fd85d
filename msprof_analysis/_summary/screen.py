"""A summary as text for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from statistics import fmean

import numpy as np
import pyarrow as pa

from .._api.display import facts
from .._base import arrays
from .._base.arrays import MISSING, ints
from .._base.groups import Groups, rows_by
from .._base.problems import ProblemKind, Severity
from .._base.records import Record, records
from .._base.wording import aligned, counted, duration, listed, percent, printable
from .._view import INFERRED, REPETITION, STEP, Identity, Run, RunProblem, View, has_start_times, worded
from .breakdown import block_lines, context_lines, top_lines
from .cluster import cluster_lines
from .details import Details
from .gather import Evidence
from .sentences import Finding, name

WIDTH = 100
_MOST_DEVICES, _MOST_KINDS, _MOST_PROBLEMS = 4, 3, 4
_NOTABLE_LEAD = 0.02
_PARTS = {"compute_ns": "compute", "exposed_communication_ns": "exposed comm", "free_ns": "free"}
_ALIKE_BUT_FOR_FIGURES = (
    ProblemKind.CLOCK_SKEW,
    ProblemKind.PROFILER_OVERHEAD,
    ProblemKind.IMPOSSIBLE_COUNTERS,
)
_TIMES = ("window_ns", *_PARTS, "hidden_communication_ns")


def screen(
    view: View,
    runs: list[Evidence],
    findings: Mapping[str, list[Finding]],
    problems: list[RunProblem],
    by: str,
    top: int,
) -> str:
    sections: list[Iterable[str]]
    if len(runs) > 1:
        sections = [wrapped(f"{len(runs):,} runs. Look into one with --run LABEL or --latest.")]
        sections.append([*wrapped(run_facts(view, runs)), *_run_lines(runs, findings)])
    else:
        [evidence] = runs
        sections = [_finding_lines(findings[evidence.run.label])]
        sections.append([*wrapped(run_facts(view, runs)), *_time_lines(evidence)])
        sections.append(line for text in cluster_lines(evidence) for line in wrapped(text))
        if details := evidence.details:
            if by in ("kernel", "name", "type") or has_start_times(evidence.run):
                sections.append(top_lines(details, by, top, _where(evidence, details)))
            else:
                sections.append([f"msprof op records no {by}s"])
            sections.append(block_lines(details, top, _where(evidence, details)))
            sections.append(line for text in context_lines(details, by) for line in wrapped(text))
    sections.append(problem_lines(problems, [own.run for own in runs]))
    if any(own.details for own in runs):
        sections.append(["What to change, and what it would save: msprof-analyze advise"])
    return "\n\n".join(text for lines in sections if (text := "\n".join(map(printable, lines))))


def run_facts(view: View, runs: list[Evidence]) -> str:
    """The profiles, devices, chips and ranks that are selected, and how they were."""
    entries = [profile.entry for own in runs for profile in own.run.profiles()]
    known = facts(entries, view.is_complete)
    if len(runs) == 1 and len(view.contents.runs) > 1:
        known = f"run {runs[0].run.label}: {known}"
    return known if view.is_whole else f"{known} (selected: {view.selection})"


def grouped_problems(problems: Iterable[RunProblem]) -> list[list[RunProblem]]:
    """Those that read the same, as a problem does that many devices share."""
    groups: dict[tuple[Severity, str], list[RunProblem]] = {}
    for problem in problems:
        words = problem.kind.value if problem.kind in _ALIKE_BUT_FOR_FIGURES else worded(problem)
        groups.setdefault((problem.severity, words), []).append(problem)
    return list(groups.values())


def wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )


def _finding_lines(findings: list[Finding]) -> Iterator[str]:
    for finding in findings:
        yield from wrapped(f"{finding.text}.")
        for line in finding.evidence:
            yield from wrapped(line, "    ")


def _run_lines(runs: list[Evidence], findings: Mapping[str, list[Finding]]) -> Iterator[str]:
    """A row for each run. Labels are whole, so that they can be given to --run."""
    if not any(has_start_times(own.run) for own in runs):
        yield from _largest_kernels(runs, findings)
        return
    rows = [["run", "window", *_PARTS.values(), "main cause"]]
    for own in runs:
        longest = sorted(records(own.devices), key=lambda device: -(device["window_ns"] or 0))[:1]
        cells = _time_cells(longest[0])[:-1] if longest else ["-"] * 4
        rows.append([printable(own.run.label), *cells, findings[own.run.label][0].cause.replace("_", " ")])
    yield from aligned(rows, right=range(1, 5))
    if any(len(own.devices) > 1 for own in runs):
        yield "Of a run's devices, the one with the longest window is shown."


def _largest_kernels(runs: list[Evidence], findings: Mapping[str, list[Finding]]) -> list[str]:
    rows = [["run", "largest kernel", "launches", "median", "main cause"]]
    for own in runs:
        top = records(own.details.kernels[:1]) if own.details else []
        cells = (
            [name(top[0]["op_name"]), f"{top[0]['count']:,}", duration(top[0]["median_ns"])]
            if top
            else ["-"] * 3
        )
        rows.append(
            [*map(printable, (own.run.label, *cells)), findings[own.run.label][0].cause.replace("_", " ")]
        )
    return aligned(rows, right=(2, 3))


def _time_lines(evidence: Evidence) -> Iterator[str]:
    run, devices = evidence.run, records(evidence.devices)
    if not (timed := [device for device in devices if device["window_ns"]]):
        if len(devices) > 1 and not has_start_times(run):
            yield "The device with the most kernel time is shown; --device shows another."
        return
    shown = devices if len(devices) <= _MOST_DEVICES else _extremes(timed)
    rows = [(run.label_of(Identity.of(device), in_full=True), device) for device in shown]
    if len(shown) < len(timed):
        rows.append((f"mean of {len(timed):,}", {part: fmean(own[part] for own in timed) for part in _TIMES}))
    rows += _typical_steps(evidence.steps)
    # With few steps, much of the host's step lies before the first kernel.
    has_lead = any((own["host_window_ns"] or 0) > (1 + _NOTABLE_LEAD) * own["window_ns"] for own in timed)
    header = ["", "window", *_PARTS.values(), "hidden comm", "host's steps" * has_lead]
    on_host = (duration(ns) if has_lead and (ns := own.get("host_window_ns")) else "" for _, own in rows)
    cells = (
        [printable(label), *_time_cells(own), ns] for (label, own), ns in zip(rows, on_host, strict=True)
    )
    yield from aligned([header, *cells], right=range(1, 7))
    periods = ints(evidence.steps["period_ns"])[arrays.is_any(evidence.steps["kind"], REPETITION)]
    if len(periods := periods[periods != MISSING]):
        yield f"a repetition begins every {duration(np.median(periods))}"
    if has_lead and evidence.details and (lead := evidence.details.before_first_kernel) and lead["ns"]:
        loading = f" (data loader: {duration(lead['loader_ns'])})" if lead["loader_ns"] else ""
        line = f"the host's step begins {duration(lead['ns'])} before the first kernel"
        yield from wrapped(line + _where(evidence, evidence.details) + loading)


def _typical_steps(steps: pa.RecordBatch) -> Iterator[tuple[str, Record]]:
    """For each kind an actual step, so that its parts add up."""
    is_inferred = arrays.is_any(steps["origin"], INFERRED).any()
    for _, rows in islice(rows_by(Groups(steps, ["kind"]).of_row), _MOST_KINDS):
        own = arrays.take(steps, rows)
        count = int(Groups(own, ["profile_id", "device_id"]).counts.max())
        middle = np.argsort(ints(own["window_ns"]), kind="stable")[[(len(own) - 1) // 2]]
        [step] = records(arrays.take(own, middle))
        noun = {STEP: "step", REPETITION: REPETITION}.get(step["kind"], f"{step['kind']} step")
        noun = f"inferred {noun}" if is_inferred and noun != REPETITION else noun
        if count > 1 or is_inferred or len(own) < len(steps):
            yield f"{'median of ' * (count > 1)}{counted(count, noun)}", step


def _where(evidence: Evidence, details: Details) -> str:
    return f" on {evidence.run.label_of(details.identity)}" if len(evidence.devices) > 1 else ""


def _extremes(devices: list[Record]) -> list[Record]:
    """Those with the most of each part, and the one that waits least for others."""
    times = {part: [device[part] for device in devices] for part in _PARTS}
    picks = {*map(np.argmax, times.values()), np.argmin(times["exposed_communication_ns"])}
    return [devices[row] for row in sorted(picks)]


def _time_cells(times: Record) -> list[str]:
    if (window := times["window_ns"]) is None:
        return ["-"] * (len(_PARTS) + 2)
    parts = [
        f"{duration(times[part])} {percent(times[part] / window if window else 0):>4}" for part in _PARTS
    ]
    return [duration(window), *parts, duration(times["hidden_communication_ns"])]


def problem_lines(problems: list[RunProblem], runs: list[Run]) -> Iterator[str]:
    groups = grouped_problems(problems)
    several = len(runs) > 1 or sum(len(own) or 1 for own in runs[0].selected.values()) > 1
    # The missing ranks are never cut.
    missing = [group for group in groups[_MOST_PROBLEMS:] if group[0].kind is ProblemKind.MISSING_RANKS][:1]
    for same in groups[: _MOST_PROBLEMS - len(missing)] + missing:
        first = same[0]
        if len(runs) > 1:
            places = list(dict.fromkeys(own.run for own in same if own.run))
            is_placed = len(places) < len(runs)
        else:
            devices = (Identity(p.profile_id, p.rank, p.device_id, "") for p in same if p.profile_id)
            places = [runs[0].label_of(device) for device in devices]
            is_placed = several and first.severity is not Severity.NOTE
        if len(places) > 1 and any(own.message != first.message for own in same):
            places[1], is_placed = f"and similarly {places[1]}", True
        place = f" ({listed(places, most=2)})" if places and is_placed else ""
        yield from wrapped(f"{first.severity.value}: {name(worded(first), 3 * WIDTH - 40)}{place}")
    if len(groups) > _MOST_PROBLEMS:
        yield f"{len(groups) - _MOST_PROBLEMS:,} more are in --json"
