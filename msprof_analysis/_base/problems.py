"""What is wrong with a capture, as data. Code decides by the kind; the message is only for people."""

from enum import Enum

import msgspec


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
    EXPORT = "export"

    # Found when an inventory is read.
    NOT_MEASURED = "not_measured"
    NO_KERNELS = "no_kernels"
    MISSING_KERNELS = "missing_kernels"
    IMPOSSIBLE_TIMES = "impossible_times"
    TABLES_LEFT_OUT = "tables_left_out"
    COLLECTIVES_LEFT_OUT = "collectives_left_out"
    MISSING_RANKS = "missing_ranks"
    DUPLICATE_PROFILE = "duplicate_profile"
    NOT_FOUND = "not_found"
    LEVEL = "level"
    NO_HOST_CALLS = "no_host_calls"
    NO_COUNTERS = "no_counters"


class Problem(msgspec.Struct, frozen=True):
    severity: Severity
    kind: ProblemKind
    message: str
    """The cause, without the file."""
    profile_id: str | None = None
    device_id: int | None = None
    file: str | None = None
    """Relative to the input."""
    count: int | None = None
    tables: tuple[str, ...] = ()
    """Those that it affects, where that is known."""
