"""A summary as text for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from .._base.wording import aligned, counted, duration, listed, percent, printable, size
from .._storage.display import facts
from .._storage.manifest import Manifest
from .cluster import cluster_lines
from .evidence import Details, Evidence
from .findings import Finding, name

WIDTH = 100
_MOST_DEVICES, _MOST_KERNELS, _MOST_PROBLEMS = 4, 5, 4
_PARTS = {"compute_ns": "compute", "exposed_communication_ns": "exposed comm", "free_ns": "free"}


def screen(manifest: Manifest, evidence: Evidence, findings: list[Finding]) -> str:
    sections: list[Iterable[str]] = [_finding_lines(findings), _time_lines(manifest, evidence)]
    sections.append(line for text in cluster_lines(evidence) for line in _wrapped(text))
    if evidence.details:
        sections += [_kernel_lines(evidence, evidence.details), _context_lines(evidence.details)]
    sections.append(
        _problem_lines(evidence.problems, several=len(evidence.devices) > 1 or len(manifest.profiles) > 1)
    )
    return "\n\n".join(text for lines in sections if (text := "\n".join(map(printable, lines))))


def device_label(identity: Mapping[Any, Any]) -> str:
    known = [
        f"{word} {identity[key]}"
        for word, key in (("rank", "rank"), ("device", "device_id"))
        if pd.notna(identity[key])
    ]
    return " ".join(known) or "device"


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )


def _finding_lines(findings: list[Finding]) -> Iterator[str]:
    for finding in findings:
        yield from _wrapped(f"{finding.text}.")
        for line in finding.evidence:
            yield from _wrapped(line, "    ")


def _time_lines(manifest: Manifest, evidence: Evidence) -> Iterator[str]:
    yield from _wrapped(facts(manifest))
    if not len(devices := evidence.devices):
        return
    shown = devices if len(devices) <= _MOST_DEVICES else _extremes(devices)
    rows = [[device_label(device), *_time_cells(device)] for device in shown.to_dict("records")]
    if len(shown) < len(devices):
        rows.append([f"mean of {len(devices):,}", *_time_cells(devices.filter(like="_ns").mean().to_dict())])
    if len(steps := evidence.steps) > len(devices):
        count = counted(int(steps.groupby(["profile_id", "device_id"], dropna=False).size().max()), "step")
        # An actual step, so that its parts add up.
        middle = steps.sort_values("window_ns").iloc[[(len(steps) - 1) // 2]]
        rows.append([f"median of {count}", *_time_cells(middle.to_dict("records")[0])])
    yield from aligned([["", "window", *_PARTS.values(), "hidden comm"], *rows], right=range(1, 6))


def _extremes(devices: pd.DataFrame) -> pd.DataFrame:
    """Those with the most of each part, and the one that waits least for others."""
    picks = [*(devices[part].idxmax() for part in _PARTS), devices["exposed_communication_ns"].idxmin()]
    return devices[devices.index.isin(picks)]


def _time_cells(times: Mapping[Any, Any]) -> list[str]:
    window = times["window_ns"]
    parts = [
        f"{duration(times[part])} {percent(times[part] / window if window else 0):>4}" for part in _PARTS
    ]
    return [duration(window), *parts, duration(times["hidden_communication_ns"])]


def _kernel_lines(evidence: Evidence, details: Details) -> list[str]:
    title = f"kernels on {device_label(details.identity)}" if len(evidence.devices) > 1 else "kernels"
    rows = [
        [
            name(kernel["op_name"], 44),
            f"{kernel['count']:,}",
            duration(kernel["total_ns"]),
            percent(kernel["share"]),
            duration(kernel["median_ns"]),
            f"{kernel['limit']} {percent(kernel['limit_ratio'])}" if pd.notna(kernel["limit"]) else "",
        ]
        for kernel in details.kernels.head(_MOST_KERNELS).to_dict("records")
    ]
    header = [title, "count", "total", "share", "median", "busiest pipe" * any(row[-1] for row in rows)]
    return aligned([header, *rows], right=range(1, 5)) if rows else []


def _context_lines(details: Details) -> Iterator[str]:
    for label, column, frame in (
        ("operator", "operator", details.operators),
        ("mstx range", "range", details.ranges),
    ):
        if len(known := frame[frame[column].notna()]):
            top = ", ".join(
                f"{name(text, 26)} {percent(share)}"
                for text, share in known[[column, "share"]].head(3).to_numpy()
            )
            yield from _wrapped(f"by {label} ({percent(known['share'].sum())} attributed): {top}")
    for peak in details.memory_peaks.head(1).to_dict("records"):
        held = details.memory_holders[details.memory_holders["measure"] == peak["measure"]].head(3)
        holders = [
            f"{name(holder, 26) if pd.notna(holder) else 'no record'} {percent(share)}"
            for holder, share in held[["holder", "share"]].to_numpy()
        ]
        line = f"peak memory ({peak['measure']}): {size(peak['peak_bytes'])}"
        yield from _wrapped(f"{line}, held by: {', '.join(holders)}" if holders else line)


def _problem_lines(problems: pd.DataFrame, several: bool) -> Iterator[str]:
    """A problem that many devices share takes one line."""
    groups = list(problems.groupby(["severity", "message"], sort=False))
    # The missing ranks are never cut.
    missing = [group for group in groups[_MOST_PROBLEMS:] if group[1]["kind"].iloc[0] == "missing_ranks"]
    for _, same in groups[: _MOST_PROBLEMS - len(missing)] + missing:
        first, *_ = own = same.to_dict("records")
        places = [device_label(problem) for problem in own if pd.notna(problem["profile_id"])]
        place = f" ({listed(places, most=2)})" if several and places and first["severity"] != "note" else ""
        yield from _wrapped(f"{first['severity']}: {name(first['message'], 2 * WIDTH - 40)}{place}")
    if len(groups) > _MOST_PROBLEMS:
        yield f"{len(groups) - _MOST_PROBLEMS:,} more are in --json"
