"""A summary as text for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean
from typing import Any

import numpy as np

from .._api.display import facts
from .._base import arrays
from .._base.arrays import ints
from .._base.groups import Groups
from .._base.problems import ProblemKind, Severity
from .._base.records import Record, records
from .._base.wording import aligned, counted, duration, listed, percent, printable, size
from .._view import RunProblem, View, worded
from .cluster import cluster_lines
from .findings import Finding, name
from .gather import Details, Evidence

WIDTH = 100
_MOST_DEVICES, _MOST_KERNELS, _MOST_PROBLEMS = 4, 5, 4
_PARTS = {"compute_ns": "compute", "exposed_communication_ns": "exposed comm", "free_ns": "free"}
_TIMES = ("window_ns", *_PARTS, "hidden_communication_ns")


def screen(
    view: View, runs: list[Evidence], findings: Mapping[str, list[Finding]], problems: list[RunProblem]
) -> str:
    sections: list[Iterable[str]]
    if len(runs) > 1:
        sections = [_wrapped(f"{len(runs):,} runs. Look into one with --run LABEL or --latest.")]
        sections.append([*_wrapped(run_facts(view, runs)), *_run_lines(runs, findings)])
    else:
        [evidence] = runs
        sections = [_finding_lines(findings[evidence.run.label])]
        sections.append([*_wrapped(run_facts(view, runs)), *_time_lines(evidence)])
        sections.append(line for text in cluster_lines(evidence) for line in _wrapped(text))
        if evidence.details:
            sections += [_kernel_lines(evidence, evidence.details), _context_lines(evidence.details)]
    sections.append(_problem_lines(problems, runs))
    return "\n\n".join(text for lines in sections if (text := "\n".join(map(printable, lines))))


def run_facts(view: View, runs: list[Evidence]) -> str:
    """The profiles, devices, chips and ranks that are selected, and how they were."""
    entries = [profile.entry for own in runs for profile in own.run.profiles()]
    known = facts(entries, view.is_complete)
    if len(runs) == 1 and len(view.contents.runs) > 1:
        known = f"run {runs[0].run.label}: {known}"
    return known if view.is_whole else f"{known} (selected: {view.selection})"


def device_label(row: Mapping[str, Any]) -> str:
    words = {"rank": row["rank"], "device": row["device_id"]}
    return " ".join(f"{word} {number}" for word, number in words.items() if number is not None) or "device"


def grouped_problems(problems: Iterable[RunProblem]) -> list[list[RunProblem]]:
    """Those that read the same, as a problem does that many devices share."""
    groups: dict[tuple[Severity, str], list[RunProblem]] = {}
    for problem in problems:
        groups.setdefault((problem.severity, worded(problem)), []).append(problem)
    return list(groups.values())


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )


def _finding_lines(findings: list[Finding]) -> Iterator[str]:
    for finding in findings:
        yield from _wrapped(f"{finding.text}.")
        for line in finding.evidence:
            yield from _wrapped(line, "    ")


def _run_lines(runs: list[Evidence], findings: Mapping[str, list[Finding]]) -> Iterator[str]:
    """A row for each run. Labels are whole, so that they can be given to --run."""
    rows = [["run", "window", *_PARTS.values(), "main cause"]]
    for own in runs:
        longest = sorted(records(own.devices), key=lambda device: -device["window_ns"])[:1]
        cells = _time_cells(longest[0])[:-1] if longest else ["-"] * 4
        rows.append([printable(own.run.label), *cells, findings[own.run.label][0].cause.replace("_", " ")])
    yield from aligned(rows, right=range(1, 5))
    if any(len(own.devices) > 1 for own in runs):
        yield "Of a run's devices, the one with the longest window is shown."


def _time_lines(evidence: Evidence) -> Iterator[str]:
    if not (devices := records(evidence.devices)):
        return
    shown = devices if len(devices) <= _MOST_DEVICES else _extremes(devices)
    rows = [[device_label(device), *_time_cells(device)] for device in shown]
    if len(shown) < len(devices):
        means = {part: fmean(device[part] for device in devices) for part in _TIMES}
        rows.append([f"mean of {len(devices):,}", *_time_cells(means)])
    if len(steps := evidence.steps) > len(devices):
        count = counted(int(Groups(steps, ["profile_id", "device_id"]).counts.max()), "step")
        # An actual step, so that its parts add up.
        middle = np.argsort(ints(steps["window_ns"]), kind="stable")[[(len(steps) - 1) // 2]]
        rows.append([f"median of {count}", *_time_cells(*records(arrays.take(steps, middle)))])
    yield from aligned([["", "window", *_PARTS.values(), "hidden comm"], *rows], right=range(1, 6))


def _extremes(devices: list[Record]) -> list[Record]:
    """Those with the most of each part, and the one that waits least for others."""
    times = {part: [device[part] for device in devices] for part in _PARTS}
    picks = {*map(np.argmax, times.values()), np.argmin(times["exposed_communication_ns"])}
    return [devices[row] for row in sorted(picks)]


def _time_cells(times: Record) -> list[str]:
    window = times["window_ns"]
    parts = [
        f"{duration(times[part])} {percent(times[part] / window if window else 0):>4}" for part in _PARTS
    ]
    return [duration(window), *parts, duration(times["hidden_communication_ns"])]


def _kernel_lines(evidence: Evidence, details: Details) -> list[str]:
    several = len(evidence.devices) > 1
    title = f"kernels on {device_label(details.identity._asdict())}" if several else "kernels"
    rows = [
        [
            printable(name(kernel["op_name"], 44)),
            f"{kernel['count']:,}",
            duration(kernel["total_ns"]),
            percent(kernel["share"]),
            duration(kernel["median_ns"]),
            f"{kernel['limit']} {percent(kernel['limit_ratio'])}" if kernel["limit"] else "",
        ]
        for kernel in records(details.kernels[:_MOST_KERNELS])
    ]
    header = [title, "count", "total", "share", "median", "busiest pipe" if any(r[-1] for r in rows) else ""]
    return aligned([header, *rows], right=range(1, 5)) if rows else []


def _context_lines(details: Details) -> Iterator[str]:
    for label, rows in (("operator", details.operators), ("mstx range", details.ranges)):
        if len(known := arrays.filter(rows, ~arrays.is_null(rows[0]))):
            texts, shares = known[0][:3].to_pylist(), arrays.floats(known["share"])
            top = ", ".join(f"{name(text, 26)} {percent(shares[row])}" for row, text in enumerate(texts))
            yield from _wrapped(f"by {label} ({percent(shares.sum())} attributed): {top}")
    for peak in records(details.memory_peaks[:1]):
        holders = [
            f"{'no record' if own['holder'] is None else name(own['holder'], 26)} {percent(own['share'])}"
            for own in records(details.memory_holders)
            if own["measure"] == peak["measure"]
        ]
        line = f"peak memory ({peak['measure']}): {size(peak['peak_bytes'])}"
        yield from _wrapped(f"{line}, held by: {', '.join(holders[:3])}" if holders else line)


def _problem_lines(problems: list[RunProblem], runs: list[Evidence]) -> Iterator[str]:
    groups = grouped_problems(problems)
    several = len(runs) > 1 or len(runs[0].devices) > 1 or len(runs[0].run.selected) > 1
    # The missing ranks are never cut.
    missing = [group for group in groups[_MOST_PROBLEMS:] if group[0].kind is ProblemKind.MISSING_RANKS][:1]
    for same in groups[: _MOST_PROBLEMS - len(missing)] + missing:
        first = same[0]
        if len(runs) > 1:
            places = list(dict.fromkeys(own.run for own in same if own.run))
            is_placed = len(places) < len(runs)
        else:
            places = [device_label({"rank": p.rank, "device_id": p.device_id}) for p in same if p.profile_id]
            is_placed = several and first.severity is not Severity.NOTE
        place = f" ({listed(places, most=2)})" if places and is_placed else ""
        yield from _wrapped(f"{first.severity.value}: {name(worded(first), 2 * WIDTH - 40)}{place}")
    if len(groups) > _MOST_PROBLEMS:
        yield f"{len(groups) - _MOST_PROBLEMS:,} more are in --json"
