"""An inventory at a glance, as text and as HTML."""

import html
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._base.problems import Problem, Severity
from .._base.wording import aligned, counted, listed, printable, ranges
from .._storage import Manifest, ProfileEntry, RowCount

_HEADER = ("table", "rows", "dropped", "notes")
_MOST_MESSAGES = 20


def headline(path: Path, manifest: Manifest) -> str:
    return printable(f"{path}: {facts(manifest.profiles, not manifest.failures)}")


def facts(profiles: Sequence[ProfileEntry], is_complete: bool) -> str:
    devices = sum(len(profile.devices) or profile.source == "csv" for profile in profiles)
    known = [counted(len(profiles), "profile"), counted(devices, "device")]
    known += sorted({profile.chip for profile in profiles if profile.chip})
    if ranks := sorted({profile.rank for profile in profiles if profile.rank is not None}):
        numbers = ", ".join(map(str, ranks)) if len(ranks) <= 8 else ranges(ranks)
        known.append(f"rank{'s' * (len(ranks) > 1)} {numbers}")
    return ", ".join(known) + ("" if is_complete else " (INCOMPLETE)")


def table_lines(manifest: Manifest) -> list[str]:
    rows = _table_rows(manifest)
    return [*(aligned([_HEADER, *rows], right={1, 2}) if rows else ["no tables"]), *_absent(manifest)]


def change_lines(manifest: Manifest) -> list[str]:
    """What became of an earlier export's work; nothing after a first one."""

    def named(labels: list[str]) -> str:
        numbers = [int(label[5:]) for label in labels if label.startswith("rank ")]
        others = [label for label in labels if not label.startswith("rank ")]
        return listed(
            [*[f"rank{'s' * (len(numbers) > 1)} {ranges(set(numbers))}"] * bool(numbers), *others], most=3
        )

    done = {kind: labels for kind, labels in manifest.changes.items() if labels}
    return [printable("; ".join(f"{kind} {named(labels)}" for kind, labels in done.items()))] * bool(
        set(done) - {"added"}
    )


def problem_lines(problems: Iterable[Problem]) -> list[str]:
    """Failures, then warnings."""
    lines, problems = [], list(problems)
    for severity in Severity:
        messages = list(dict.fromkeys(_worded(own) for own in problems if own.severity is severity))
        if len(messages) > _MOST_MESSAGES:
            messages[_MOST_MESSAGES:] = [f"{len(messages) - _MOST_MESSAGES:,} more are in manifest.json"]
        lines += [printable(f"{severity.value}: {message}") for message in messages]
    return lines


def _worded(problem: Problem) -> str:
    is_failure = problem.severity is Severity.ERROR and problem.tables
    return problem.text() + (f" [affects {listed(problem.tables)}]" if is_failure else "")


def as_text(path: Path, manifest: Manifest) -> str:
    return "\n".join(
        [
            f"Inventory {headline(path, manifest)}",
            *table_lines(manifest),
            *problem_lines(manifest.problems),
        ]
    )


def as_html(path: Path, manifest: Manifest) -> str:
    def tags(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

    problems = tags("li", problem_lines(manifest.problems))
    body = "".join(f"<tr>{tags('td', row)}</tr>" for row in _table_rows(manifest))
    return (
        f"<div>{tags('p', [f'Inventory {headline(path, manifest)}'])}"
        f"<table><thead><tr>{tags('th', _HEADER)}</tr></thead><tbody>{body}</tbody></table>"
        f"{tags('p', _absent(manifest))}<ul>{problems}</ul></div>"
    )


def _absent(manifest: Manifest) -> list[str]:
    return [printable(f"not collected: {listed(manifest.not_collected)}")] if manifest.not_collected else []


def _table_rows(manifest: Manifest) -> list[tuple[str, ...]]:
    failures = Counter(failure.table for failure in manifest.failures if failure.table)
    rows = []
    for name in {**manifest.tables, **failures}:
        dropped, flagged = _by_reason(manifest.dropped, name), _by_reason(manifest.flagged, name)
        notes = [f"{counted(failures[name], 'part')} FAILED"] if failures[name] else []
        for label, counts in (("dropped", dropped), ("kept", flagged)):
            if counts:
                notes.append(f"{label} " + ", ".join(f"{n:,} {reason}" for reason, n in counts.items()))
        written = f"{manifest.tables[name].rows:,}" if name in manifest.tables else "-"
        rows.append(tuple(map(printable, (name, written, f"{dropped.total():,}", "; ".join(notes)))))
    return rows


def _by_reason(counts: Iterable[RowCount], table: str) -> Counter[str]:
    totals: Counter[str] = Counter()
    for count in counts:
        if count.table == table:
            totals[count.reason] += count.rows
    return totals
