"""The problems of a manifest that has only sentences. This is the one place that reads a message."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from .._base.paths import without_folder
from .._base.problems import NO_DEVICE, NO_END_RECORD, Problem, ProblemKind, failure, merged, warning
from .._base.wording import counted
from .._tables import reasons
from .._tables.reasons import without_repeated_rows
from .entries import Failure, ProfileEntry, RowCount

_KINDS = {
    "source was passed over": ProblemKind.PASSED_OVER,
    "may have been interrupted$": ProblemKind.NO_END_RECORD,
    "no device_N folder": ProblemKind.NO_DEVICE,
    r"slices? before it missing|the rows of slice_|last slice is full": ProblemKind.MISSING_SLICE,
    "selected, but not found": ProblemKind.NOT_FOUND,
}
# What follows the count in the sentence about each kind of loss.
_LOSSES = {
    reasons.DAMAGED_RECORD.name: "records? lost",
    reasons.LOST_START_LOG.name: "tasks? dropped because the start log",
    reasons.LOST_END_LOG.name: "tasks? dropped because the end log",
    reasons.AMBIGUOUS_LAUNCH.name: "tasks? dropped because several launches",
    reasons.MALFORMED_LINE.name: "lines? dropped: cut off",
    reasons.INVALID_TIME.name: r"rows? of (?P<table>\w+) dropped for a time",
}


@dataclass(frozen=True)
class OldManifest:
    input: str
    profiles: list[ProfileEntry]
    dropped: list[RowCount]
    failures: list[Failure]
    warnings: list[str]


def problems_of(old: OldManifest) -> list[Problem]:
    problems = []
    for failed in old.failures:
        place = {"profile_id": failed.profile_id, "device_id": failed.device_id}
        tables = (failed.table,) if failed.table else ()
        problems.append(replace(failure(*_split(old, failed.message)), **place, tables=tables))
    by_path = {profile.path: profile.profile_id for profile in old.profiles}
    interrupted: set[str | None] = set()
    for sentence in old.warnings:
        problem = _classified(*_split(old, sentence))
        problem = replace(problem, profile_id=_owner(problem.file, by_path))
        if problem.kind is ProblemKind.NO_END_RECORD:  # There was a sentence for each folder.
            if problem.profile_id in interrupted:
                continue
            interrupted.add(problem.profile_id)
        problems.append(problem)
    said = {(problem.profile_id, problem.kind, problem.reason) for problem in problems}
    problems += (p for p in _implied(old) if (p.profile_id, p.kind, p.reason) not in said)
    return merged(without_repeated_rows(problems))


def _split(old: OldManifest, sentence: str) -> tuple[str | None, str]:
    """Returns the file and the cause."""
    # The input's own path may hold a colon.
    end = sentence.find(": ", len(old.input) if sentence.startswith(old.input) else 0)
    has_file = end >= 0 and os.path.isabs(sentence)
    cause = sentence[end + 2 :] if has_file else sentence
    return os.path.relpath(sentence[:end], old.input) if has_file else None, without_folder(cause, old.input)


def _classified(file: str | None, message: str) -> Problem:
    for reason, pattern in _LOSSES.items():
        if match := re.search(f"([0-9][0-9,]{{0,24}}) {pattern}", message):
            problem = warning(ProblemKind.LOST_RECORDS, file, message, int(match[1].replace(",", "")), reason)
            return replace(problem, tables=tuple(match.groupdict().values()))
    kinds = (kind for pattern, kind in _KINDS.items() if re.search(pattern, message))
    return warning(next(kinds, ProblemKind.EXPORT), file, message)


def _owner(file: str | None, by_path: dict[str, str]) -> str | None:
    """Returns the profile in which a file lies."""
    if file is not None and len(by_path) == 1:
        return next(iter(by_path.values()))
    while file and file not in by_path:
        file = os.path.dirname(file)
    return by_path.get(file or "")


def _implied(old: OldManifest) -> Iterator[Problem]:
    """Yields what the profiles and the counts show, whether or not a sentence says it too."""
    for profile in old.profiles:
        if profile.source != "csv" and profile.end_ns is None:
            yield replace(NO_END_RECORD, profile_id=profile.profile_id)
        if profile.source != "csv" and not profile.devices:
            yield replace(NO_DEVICE, profile_id=profile.profile_id)
    for count in (count for count in old.dropped if count.reason in _LOSSES):
        message = f"{counted(count.rows, 'row')} of {count.table} lost ({count.reason})"
        problem = warning(ProblemKind.LOST_RECORDS, None, message, count.rows, count.reason)
        yield replace(problem, profile_id=count.profile_id, device_id=count.device_id, tables=(count.table,))
