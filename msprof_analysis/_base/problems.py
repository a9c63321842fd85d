"""What is wrong with a capture, as data. Code decides by the kind; the message is only for people."""

import os
import re
from collections.abc import Collection, Iterable
from enum import Enum
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..errors import InputError
from .wording import counted, listed, ranges


class Severity(str, Enum):
    """The worst first."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class ProblemKind(str, Enum):
    """docs/problems.md explains each."""

    # Found by an export, and kept in the manifest.
    FAILED = "failed"
    NO_END_RECORD = "no_end_record"
    NO_DEVICE = "no_device"
    LOST_RECORDS = "lost_records"
    MISSING_SLICE = "missing_slice"
    MISSING_KERNELS = "missing_kernels"
    MISSING_NAMES = "missing_names"
    MISSING_COLLECTIVES = "missing_collectives"
    MISSING_DEVICE = "missing_device"
    MISSING_RANKS = "missing_ranks"
    EMPTY_STEPS = "empty_steps"
    STALE_EXPORT = "stale_export"
    NOT_COLLECTED = "not_collected"
    NOT_READ = "not_read"
    PASSED_OVER = "passed_over"
    MISSING_LABELS = "missing_labels"
    UNMATCHED_RECORDS = "unmatched_records"
    SUSPECT_VALUES = "suspect_values"
    INPUT_CHANGED = "input_changed"
    EXTRA_TABLE_LEFT_OUT = "extra_table_left_out"
    EXPORT = "export"

    # Found when an inventory is read.
    NOT_MEASURED = "not_measured"
    NO_KERNELS = "no_kernels"
    IMPOSSIBLE_TIMES = "impossible_times"
    IMPOSSIBLE_COUNTERS = "impossible_counters"
    UNUSABLE_START_TIMES = "unusable_start_times"
    CLOCK_SKEW = "clock_skew"
    PROFILER_OVERHEAD = "profiler_overhead"
    MISALIGNED_STEPS = "misaligned_steps"
    START_SKEW = "start_skew"
    TABLES_LEFT_OUT = "tables_left_out"
    COLLECTIVES_LEFT_OUT = "collectives_left_out"
    DUPLICATE_PROFILE = "duplicate_profile"
    NOT_FOUND = "not_found"
    LEVEL = "level"
    NO_HOST_CALLS = "no_host_calls"
    NO_COUNTERS = "no_counters"

    @classmethod
    def _missing_(cls, value: object) -> "ProblemKind":
        return cls.EXPORT  # A later release may add kinds within one version of the format.


class Problem(msgspec.Struct, frozen=True):
    severity: Severity
    kind: ProblemKind
    message: str
    """The cause, without the file. People share it, so it names other files without their folders."""
    profile_id: str | None = None
    device_id: int | None = None
    file: str | None = None
    """Relative to the input. Until an export is done, it is the whole path."""
    count: int | None = None
    tables: tuple[str, ...] = ()
    """Those that it affects, where that is known."""
    reason: str | None = None
    """The one under which its rows are counted as dropped or flagged, if they are."""

    def text(self, input: str = "") -> str:
        """Returns the message with the file in front. Given the `input`, that is the file's whole path."""
        place = "." if self.file is None else os.path.normpath(os.path.join(input, self.file))
        return self.message if place == "." else f"{place}: {self.message}"


def warning(
    kind: ProblemKind,
    file: Path | str | None,
    message: str,
    count: int | None = None,
    reason: str | None = None,
) -> Problem:
    place = None if file is None else str(file)
    return Problem(Severity.WARNING, kind, message, file=place, count=count, reason=reason)


def failure(file: Path | str | None, message: str) -> Problem:
    return replace(warning(ProblemKind.FAILED, file, message), severity=Severity.ERROR)


# For a source that leaves these open, so that there is no file to point to.
NO_END_RECORD = warning(
    ProblemKind.NO_END_RECORD, None, "no end record, so the collection may have been interrupted"
)
NO_DEVICE = warning(ProblemKind.NO_DEVICE, None, "no device data")


def missing_kernels(file: Path | None, count: int) -> Problem:
    message = f"{counted(count, 'kernel')} launched but not reported by the device"
    return warning(ProblemKind.MISSING_KERNELS, file, message, count)


def empty_steps(file: Path | None, count: int, first_ids: Collection[int]) -> Problem:
    ids = ranges(first_ids) + (", ..." if len(first_ids) < count else "")
    message = f"no kernels in {counted(count, 'step')} ({ids}), between steps that have some"
    return warning(ProblemKind.EMPTY_STEPS, file, message, count)


def without_folders(error: object) -> str:
    """Returns the words of a library's error, with each absolute path in them cut down to its name."""
    in_quotes = re.sub(r"""(?<=['"])(file:)?/[^'"]*/""", "", str(error))
    return re.sub(r"(?<![\w./])(file:)?/\S*/", "", in_quotes)


def merged(problems: Iterable[Problem]) -> list[Problem]:
    """Returns each fault once, with all the tables that it affects. It keeps a device only if it has one."""
    found: dict[Problem, Problem] = {}
    for problem in problems:
        first = found.setdefault(fault := replace(problem, device_id=None, tables=()), problem)
        found[fault] = replace(
            first,
            device_id=first.device_id if first.device_id == problem.device_id else None,
            tables=tuple(dict.fromkeys(first.tables + problem.tables)),
        )
    return list(found.values())


def raise_failures(problems: Iterable[Problem]) -> None:
    """Raises `InputError` if any is an error. It is for when nothing else came of the input."""
    if failures := dict.fromkeys(p.text() for p in problems if p.severity is Severity.ERROR):
        raise InputError(listed(failures))


class FileError(InputError):
    """An `InputError` that keeps the file and the cause apart, so that it can become a problem."""

    def __init__(self, file: Path | str, cause: str) -> None:
        super().__init__(file, cause)
        self.file, self.cause = file, cause

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}"

    def as_failure(self) -> Problem:
        return failure(self.file, self.cause)

    def as_warning(self, kind: ProblemKind, consequence: str) -> Problem:
        return warning(kind, self.file, f"{self.cause}; {consequence}")
