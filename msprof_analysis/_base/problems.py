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
    """Something failed, and the export exits 4."""
    WARNING = "warning"
    """The export exits 4 only with `--strict`."""
    NOTE = "note"
    """It has no effect on the exit code."""


class ProblemKind(str, Enum):
    """What a script decides by. Later releases may add kinds.

    Missing slices, kernels, collectives, devices and ranks, a missing `ge_info.db`, steps without kernels and
    a stale export are found whichever `--tables` are exported. Three checks would take a pass over a large
    table, so they are narrower. Damage within a file is found with the tables that are read from it. A lost
    device that was first used after the host's first 4,096 launches (in raw files, two slices) is found with
    `host_tasks`. Kernels without names, in raw files or where all of `host/sqlite/` is gone, are found with
    `ops`.
    """

    # The docstrings here, of `Severity` and of `Problem` become docs/reference/problems.md.
    FAILED = "failed"
    """Error, in export: A table, device or profile could not be exported. A table whose labels alone were
    unreadable is written too."""
    NO_END_RECORD = "no_end_record"
    """Warning, in export: The collection was interrupted or is still running. For a db that merely states no
    end, `file` is null and `--strict` lets it pass."""
    NO_DEVICE = "no_device"
    """Warning, in export: The profile has no device data. For a db that merely lists no device, `file` is
    null and `--strict` lets it pass."""
    LOST_RECORDS = "lost_records"
    """Warning, in export: Records are cut, corrupt, without their partner log or without a valid time.
    Without a `count`, the number is unknown."""
    MISSING_SLICE = "missing_slice"
    """Warning, in export: A slice of a raw stream or of a CSV is gone, with an unknown number of records."""
    MISSING_KERNELS = "missing_kernels"
    """Warning, in export or reading: Kernels were launched and never reported. In a db, these are `launch`
    calls without a task or a collective. Without a `count`, a CSV has far less compute than the profiler
    counted."""
    MISSING_NAMES = "missing_names"
    """Warning, in export: Kernels lack their names or descriptions, as when `ge_info.db` is gone."""
    MISSING_COLLECTIVES = "missing_collectives"
    """Warning, in export: A device's `hccl_single_device.db` is empty, or is gone while the host's `hccl.db`
    has its launches; the device is then `not_measured`. Or `task_time` is the only source of a device that
    communicates."""
    MISSING_DEVICE = "missing_device"
    """Warning, in export: The host launched tasks on a device whose folder is gone."""
    MISSING_RANKS = "missing_ranks"
    """Warning or note, in export or reading: Ranks below the highest one of a run (warning). When reading,
    also others that the collectives imply (note). At most a note if ranks were selected."""
    EMPTY_STEPS = "empty_steps"
    """Warning, in export or reading: Steps have no kernels, between steps that have some. Steps that are
    marked by mstx or a graph show when reading."""
    STALE_EXPORT = "stale_export"
    """Warning, in export: The newest export of a folder is empty or damaged, so an older one is read, which
    may be of another run."""
    NOT_COLLECTED = "not_collected"
    """Warning, in export: Something that a whole capture has is missing, such as a device's tasks or a
    readable db of the framework."""
    NOT_READ = "not_read"
    """Warning or note, in export: A file, raw stream or column is there, but is not read. So are an archive
    within a folder, and a link within an archive. A note names the CSVs of an export, and the processes of a
    trace, that no table takes."""
    PASSED_OVER = "passed_over"
    """Warning, in export: A better source is partial or damaged, so another is the main one."""
    MISSING_LABELS = "missing_labels"
    """Warning, in export: Other rows lack their names or types, or a profile its versions, rank or parallel
    groups."""
    UNMATCHED_RECORDS = "unmatched_records"
    """Warning, in export: Launches, executions, counters or the ends of a range lack their counterpart."""
    SUSPECT_VALUES = "suspect_values"
    """Warning, in export: Values are unreadable, rounded or impossible, or an encoding is a guess."""
    INPUT_CHANGED = "input_changed"
    """Warning, in export: Files changed during the export."""
    EXTRA_TABLE_LEFT_OUT = "extra_table_left_out"
    """Note, in export: A table that only a lesser source has is left out, since that source has a flaw."""
    EXPORT = "export"
    """Warning, in export: A warning of another release, for which this one has no kind."""
    NOT_FOUND = "not_found"
    """Warning, in export or reading: A part of a selection matched nothing."""
    NOT_MEASURED = "not_measured"
    """Warning, in export or reading: The device's kernels or collectives are unknown. It has no rows in any
    analysis but that of ranks, so that it cannot pass for a fast one."""
    NO_KERNELS = "no_kernels"
    """Warning, in reading: No kernel ran."""
    IMPOSSIBLE_TIMES = "impossible_times"
    """Warning, in reading: Tasks with an impossible time are left out."""
    UNUSABLE_START_TIMES = "unusable_start_times"
    """Warning or note, in reading: Many kernels start at once, so only durations are used. A note for `msprof
    op`, which records none."""
    IMPOSSIBLE_COUNTERS = "impossible_counters"
    """Warning, in reading: Some counters cannot be true, and are left out."""
    CLOCK_SKEW = "clock_skew"
    """Warning, in reading: Kernels start before their launch. It is allowed for."""
    PROFILER_OVERHEAD = "profiler_overhead"
    """Warning, in reading: The profiler pauses after each kernel. That is not charged to the host."""
    MISALIGNED_STEPS = "misaligned_steps"
    """Warning, in summary or report: Selected inferred steps of one number lie at different times on
    different devices."""
    START_SKEW = "start_skew"
    """Note, in summary or report: A rank began later, and only the first collective waited for it."""
    TABLES_LEFT_OUT = "tables_left_out"
    """Warning, in export or reading: The inventory was exported with `--tables`; or, with a `profile_id`, its
    `tables` were added for other profiles only."""
    COLLECTIVES_LEFT_OUT = "collectives_left_out"
    """Warning, in reading: It was exported without `comm_ops`, so any communication counts as free time."""
    DUPLICATE_PROFILE = "duplicate_profile"
    """Note, in reading: A second copy or conversion of a capture is left out of the figures."""
    LEVEL = "level"
    """Note, in reading: Level 0 records no operator types, shapes, or sizes of collectives."""
    NO_HOST_CALLS = "no_host_calls"
    """Note, in reading: Without host calls, idle time cannot be explained."""
    NO_COUNTERS = "no_counters"
    """Note, in reading: Without counters, what limits a kernel is unknown."""

    @classmethod
    def _missing_(cls, value: object) -> "ProblemKind":
        return cls.EXPORT  # A later release may add kinds within one version of the format.


class Problem(msgspec.Struct, frozen=True):
    """Something that is wrong with a capture. A fault that affects several tables or devices is one problem.

    An export lists those that it finds under `problems` in the manifest. The commands that read an inventory
    add those that show in its rows.
    """

    severity: Severity
    """How grave it is."""
    kind: ProblemKind
    """What is wrong."""
    message: str
    """The cause, for people; its wording may change. People share it, so it names no file's folder."""
    profile_id: str | None = None
    """Null if it concerns no profile, or several."""
    device_id: int | None = None
    """Null if it concerns no device, or several."""
    file: str | None = None  # Until an export is done, it is the whole path.
    """Relative to the input; `.` is the input itself."""
    count: int | None = None
    """How many records, lines, values, slices, kernels, steps or ranks, where that is known."""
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
