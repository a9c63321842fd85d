"""Why rows are dropped or flagged. docs/inventory.md explains each."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from .._base.problems import Problem, ProblemKind


class Reason(NamedTuple):
    name: str
    warning: str | None = None
    """Set if the reason is no routine matter. It follows the count, as in "3 rows of tasks ..."."""
    kind: ProblemKind = ProblemKind.SUSPECT_VALUES
    """That of the problem, if there is one."""


_LOST, _UNMATCHED = ProblemKind.LOST_RECORDS, ProblemKind.UNMATCHED_RECORDS

# Dropped.
BEFORE_START = Reason("before_collection_start")
INVALID_TIME = Reason("invalid_time", "dropped for a time that is NULL, not a number or beyond int64", _LOST)
NO_DEVICE_RECORD = Reason("no_device_record")
NO_START = Reason("no_start")
SAME_KERNEL = Reason("parent_or_sub_task")
NOT_COMPUTE = Reason("not_compute")
UNUSED_DESCRIPTION = Reason("unused_description")
NO_MATCHING_OP = Reason("no_matching_op")
NO_MASTER_STEP = Reason("no_master_step")
UNPAIRED = Reason("unpaired_range", "dropped for lack of the other end of the range", _UNMATCHED)
DUPLICATE = Reason("duplicate")
NO_INTERVAL = Reason("no_interval")
NO_KEY = Reason("no_key", "dropped for lack of the name or id that groups them", _UNMATCHED)
NO_VALUE = Reason("no_value")
INVALID_SAMPLE = Reason("invalid_sample")
NOT_A_LAUNCH = Reason("not_a_launch")
WRONG_LINK = Reason("wrong_link")
AMBIGUOUS_COUNTERS = Reason(
    "ambiguous_counters", "dropped because it is unknown to which run of its kernel each belongs", _UNMATCHED
)
NOT_SELECTED = Reason("not_selected")
HOST_MEMORY = Reason("host_memory")
EXTERNAL_MEMORY = Reason("external_memory")

# Dropped while a file is decoded. The decoder words the problem.
DAMAGED_RECORD = Reason("damaged_record", kind=_LOST)
LOST_START_LOG = Reason("lost_start_log", kind=_LOST)
LOST_END_LOG = Reason("lost_end_log", kind=_LOST)
AMBIGUOUS_LAUNCH = Reason("ambiguous_launch", kind=_LOST)
COUNTER_OVERFLOW = Reason("counter_overflow", kind=_LOST)
MALFORMED_LINE = Reason("malformed_line", kind=_LOST)
UNPAIRED_EVENT = Reason("unpaired_event", kind=_UNMATCHED)
UNKNOWN_RECORD = Reason("unknown_record", kind=ProblemKind.NOT_READ)
FIRST_REPLAY = Reason("first_replay")
NO_EXECUTION = Reason("no_execution")
OUTSIDE_OPERATOR = Reason("outside_operator")

# Flagged, and kept.
NEGATIVE_START = Reason(
    "negative_start", "kept with a negative start_time: the start log was lost, so only end_ns is real"
)
NEGATIVE_DURATION = Reason("negative_duration", "kept with a negative duration")
UNKNOWN_SQE_CODE = Reason("unknown_sqe_code")
UNKNOWN_CODE = Reason("unknown_code")
UNKNOWN_HASH = Reason("unknown_hash")
NO_DESCRIPTION = Reason("no_description")
UNKNOWN_STRING = Reason(
    "unknown_string", "kept with a null for a text that is not in STRING_IDS", ProblemKind.MISSING_LABELS
)
NO_MATCHING_CALL = Reason(
    "no_matching_call", "kept without a connection_id: the profile's source has no such host call", _UNMATCHED
)
COUNTER_RESET = Reason("counter_reset")

_ABOUT_TIMES = (INVALID_TIME.name, NEGATIVE_START.name, NEGATIVE_DURATION.name)
_SUBSET_OF = {"ops": ("tasks",), "auxiliary_ops": ("tasks",), "pmu": ("tasks", "ops")}


def without_repeated_rows(problems: Iterable[Problem]) -> list[Problem]:
    """Returns them with a bad time counted once, although its task is a row of several tables.

    The kernels that one file of the host leaves without descriptions are summed over the devices.
    """
    found: list[Problem] = []
    positions: dict[object, int] = {}
    for problem in problems:
        if problem.reason in _ABOUT_TIMES:
            [table], place = problem.tables, (problem.profile_id, problem.device_id, problem.reason)
            if earlier := [positions[place, t] for t in _SUBSET_OF.get(table, ()) if (place, t) in positions]:
                found[earlier[0]] = replace(found[earlier[0]], tables=(*found[earlier[0]].tables, table))
                continue
            positions[place, table] = len(found)
        elif problem.reason == NO_DESCRIPTION.name:
            at = positions.setdefault((problem.profile_id, problem.file), len(found))
            if at < len(found):
                count = (found[at].count or 0) + (problem.count or 0)
                found[at] = replace(found[at], device_id=None, count=count)
                continue
        found.append(problem)
    return found
