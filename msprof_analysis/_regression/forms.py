"""A judgement as text for a terminal, Markdown for a pull request, and JUnit XML."""

import re
import sys
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd

from .._base.markdown import code, table_lines
from .._base.wording import aligned, counted, duration, printable, shortened, size
from .checks import ALWAYS_SHOWN, KERNEL_TIME, MEAN_STEP_TIME, STEP_TIME, Check
from .measurement import DETAILS
from .outcome import CANNOT_JUDGE, PASS, REGRESSION, Outcome, kernel_label

_MOST_ROWS, _MOST_RUNS = 10, 3
_STATISTICS = {"mean": " (mean)", "slowest": " (slowest device)"}
_TITLES = {
    "regressed": "slower",
    "added": "added",
    "recounted": "called more or less often",
    "suspect": "slower, but within the noise",
    "overlapped": "slower beside a collective, in a faster step",
    "improved": "faster",
    "removed": "removed",
    "ignored": "skipped: ignored, tuning, or beyond what the other side records",
}


class _Table(NamedTuple):
    rows: list[list[str]]
    """The first is the header, and the first column is text."""
    omitted: int = 0
    run: str | None = None
    """Of several runs, the one whose tables begin with this."""


def _verdict(outcome: Outcome) -> str:
    return outcome.verdict.replace("_", " ").upper()


def _reasons(outcome: Outcome) -> list[str]:
    compared = int(outcome.kernels["status"].isin(("unchanged", "improved", "suspect", "overlapped")).sum())
    passed = f"no regression in {counted(compared, 'kernel')}"
    passed += f" of {len(outcome.runs):,} runs" if outcome.is_suite else ""
    rest = len(outcome.reasons) - _MOST_ROWS
    more = [f"{rest:,} more reasons are in --json"] if rest > 0 else []
    return [passed] if outcome.verdict == PASS else outcome.reasons[:_MOST_ROWS] + more


def _notes(outcome: Outcome) -> list[str]:
    selection = " with --run" if outcome.is_suite else ""
    hint = f"`msprof-analyze diff` of the two captures{selection} explains the change"
    return outcome.notes + [hint] * (outcome.verdict == REGRESSION)


def _signed(change: float | None, decimals: int = 1) -> str:
    return "" if pd.isna(change) else f"{change:+.{decimals}%}"


def _label(kernel: Mapping[Any, Any], details: tuple[str, ...]) -> str:
    return " ".join(
        [
            kernel_label(kernel, sys.maxsize),
            *(f"[{kernel[name]}]" for name in details if pd.notna(kernel[name])),
        ]
    )


def _kernel_cells(kernel: Mapping[Any, Any]) -> list[str]:
    calls = [f"{round(kernel[side], 2):,g}" for side in ("before_calls", "after_calls")]
    times = ["" if pd.isna(kernel[side]) else duration(kernel[side]) for side in ("before_ns", "after_ns")]
    change = _signed(kernel["change"]) + _STATISTICS.get(kernel["statistic"], "")
    return [*times, change, _signed(kernel["share"], 2), " -> ".join(dict.fromkeys(calls))]


def _check_cells(check: Check) -> list[str]:
    amount = size if check.unit == "bytes" else duration
    limit = "not checked" if check.allowed is None else _signed(check.allowed)
    limit += " EXCEEDED" if check.regressed else ""
    return [check.title, amount(check.before), amount(check.after), _signed(check.change), limit]


def _run_cells(label: str, run: Outcome) -> list[str]:
    changes = {own.name: _signed(own.change) for own in run.checks}
    return [label, _verdict(run), changes.get(KERNEL_TIME, ""), changes.get(STEP_TIME, "")]


def _tables(outcome: Outcome, name_width: int, shape_width: int) -> Iterator[_Table]:
    if outcome.is_suite:
        rows = [
            ["run", "verdict", "kernel time", STEP_TIME],
            *(_run_cells(*own) for own in outcome.runs.items()),
        ]
        yield _Table(rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows])
        failing = [
            own
            for verdict in (REGRESSION, CANNOT_JUDGE)
            for own in outcome.runs.items()
            if own[1].verdict == verdict
        ]
        for label, run in failing[:_MOST_RUNS]:
            for number, table in enumerate(_tables(run, name_width, shape_width)):
                yield table if number else table._replace(run=label)
        return
    kernels = outcome.kernels
    recounted = (kernels["before_calls"] - kernels["after_calls"]).abs() > 0.01 * kernels["before_calls"]
    sections = kernels["status"].mask(recounted & (kernels["status"] == "unchanged"), "recounted")
    for section, title in _TITLES.items():
        if len(own := kernels[sections == section]):
            rows = [[title, "before", "after", "change", "of total", "calls"]]
            for kernel in own.head(_MOST_ROWS).to_dict("records"):
                shapes = (
                    "" if pd.isna(kernel[DETAILS[0]]) else f" [{shortened(kernel[DETAILS[0]], shape_width)}]"
                )
                rows.append([kernel_label(kernel, name_width) + shapes, *_kernel_cells(kernel)])
            yield _Table(rows, len(own) - (len(rows) - 1))
    if shown := list(filter(_is_shown, outcome.checks)):
        title = f"for a device and {outcome.unit}"
        yield _Table([[title, "before", "after", "change", "allowed"], *map(_check_cells, shown)])


def _is_shown(check: Check) -> bool:
    if check.name == MEAN_STEP_TIME:
        return check.regressed
    return check.before != check.after or check.name in ALWAYS_SHOWN


def as_text(outcome: Outcome) -> str:
    first, *others = _reasons(outcome)
    sections = [[f"{_verdict(outcome)}: {first}", *(f"  {reason}" for reason in others)]]
    for table in _tables(outcome, name_width=64, shape_width=24):
        lines = aligned([list(map(printable, row)) for row in table.rows], right=range(1, 6))
        lines += [f"{table.omitted:,} more are in --json"] if table.omitted else []
        sections.append([f"{table.run}:", *lines] if table.run else lines)
    sections.append(
        [
            line
            for note in _notes(outcome)
            for line in textwrap.wrap(f"note: {printable(note)}", 110, subsequent_indent="  ")
        ]
    )
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)


def as_markdown(outcome: Outcome) -> str:
    sections = [
        [f"### Kernel performance: {_verdict(outcome)}"],
        [f"- {code(reason)}" for reason in _reasons(outcome)],
    ]
    for table in _tables(outcome, name_width=120, shape_width=60):
        header, *rows = table.rows
        sections.append([f"{code(table.run)}:"] if table.run else [])
        sections.append(table_lines(header, [[code(row[0]), *row[1:]] for row in rows]))
        sections.append([f"And {table.omitted:,} more."] if table.omitted else [])
    sections.append([f"- Note: {code(note)}" for note in _notes(outcome)])
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _cases(outcome: Outcome) -> Iterator[tuple[str, str, str | None, str]]:
    """JUnit's class, name, result unless it passed, and message."""
    unjudged = outcome.verdict == CANNOT_JUDGE
    yield "run", "can be judged", "error" if unjudged else None, "; ".join(outcome.reasons)
    for check in outcome.checks:
        result = "failure" if check.regressed else "skipped" if check.allowed is None else None
        yield "totals", check.name, result, "{1} -> {2} ({3}), allowed: {4}".format(*_check_cells(check))
    for kernel in () if unjudged else outcome.kernels.to_dict("records"):
        name, status = _label(kernel, DETAILS), kernel["status"]
        if status == "regressed":
            yield "kernels", name, "failure", "{} -> {} ({}), {} of the total".format(*_kernel_cells(kernel))
        else:
            yield "kernels", name, "skipped" if status in ("added", "removed", "ignored") else None, status


def as_junit(outcome: Outcome) -> str:
    suite = ElementTree.Element("testsuite", name="msprof-analyze compare")
    for label, run in outcome.runs.items():
        cases = list(_cases(run))
        if outcome.is_suite:
            result = {REGRESSION: "failure", CANNOT_JUDGE: "error"}.get(run.verdict)
            details = ((f"{label}.{own[0]}", *own[1:]) for own in cases[1:])
            cases = [("runs", label, result, "; ".join(run.reasons)), *details]
        for group, name, result, message in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=printable(group), name=printable(name))
            if result:  # GitLab shows the text, and not the message.
                ElementTree.SubElement(case, result, message=printable(message)).text = printable(message)
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(printable, outcome.notes))
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def is_markdown(content: bytes) -> bool:
    """Whether a file holds a verdict from `as_markdown`, and not a line more."""
    title, *lines = content.splitlines()
    is_title = re.fullmatch(rb"### Kernel performance: (PASS|REGRESSION|CANNOT JUDGE)", title)
    own_line = re.compile(rb"|- (Note: )?`+ .* `+|`+ .* `+:|\| .* \||And [0-9,]+ more\.")
    return bool(is_title) and all(map(own_line.fullmatch, lines))


def is_junit(content: bytes) -> bool:
    """Whether a file holds the suite from `as_junit`, and no other."""
    head = rb'<\?xml [^>]*>\s*<testsuites>\s*<testsuite name="msprof-analyze compare" '
    return bool(re.match(head, content)) and content.count(b"<testsuite ") == 1
