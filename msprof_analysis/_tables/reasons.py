"""Why rows are dropped or flagged. docs/inventory.md lists them."""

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
"""It precedes the start of the collection."""
INVALID_TIME = Reason("invalid_time", "dropped for a time that is NULL, not a number or beyond int64", _LOST)
"""A time is NULL, not a number or beyond int64."""
NO_DEVICE_RECORD = Reason("no_device_record")
"""The host submitted the task or collective, but the device never reported it."""
NO_START = Reason("no_start")
"""Its stored start is 0, as in host calls that parsers of 2024 kept; a release of memory that was allocated
before the collection."""
SAME_KERNEL = Reason("parent_or_sub_task")
"""Another row of `ops` stands for the same launch."""
NOT_COMPUTE = Reason("not_compute")
"""It is in `auxiliary_ops` instead of `ops`."""
UNUSED_DESCRIPTION = Reason("unused_description")
"""A description of a kernel or a copy that no task takes."""
NO_MATCHING_OP = Reason("no_matching_op")
"""Counters, or steps on the AI CPU, that belong to no op. From the unified db, each value of a metric
counts."""
NO_MASTER_STEP = Reason("no_master_step")
"""A collective with no step on its main stream."""
UNPAIRED = Reason("unpaired_range", "dropped for lack of the other end of the range", _UNMATCHED)
"""One end of a device marker's range without the other."""
DUPLICATE = Reason("duplicate")
"""Another row describes the same model, stream, iteration or CCU wait."""
NO_INTERVAL = Reason("no_interval")
"""A sample that gives no rate: the first, or one whose time does not advance or whose counters fell."""
NO_KEY = Reason("no_key", "dropped for lack of the name or id that groups them", _UNMATCHED)
"""A step of a collective without its name, or a device marker without its id."""
NO_VALUE = Reason("no_value")
"""A metric or frequency that is NULL; raw counters that lack an event of their rates; a traced call without a
duration."""
INVALID_SAMPLE = Reason("invalid_sample")
"""A PCIe sample whose maximum is below its minimum; a frequency of a die other than 0 and 1; a host core
above 100%; a link without a speed."""
NOT_A_LAUNCH = Reason("not_a_launch")
"""A link in PyTorch's db that leads to no launch call, such as from a forward to its backward operator."""
WRONG_LINK = Reason("wrong_link")
"""A link in PyTorch's db to another operator's launch."""
AMBIGUOUS_COUNTERS = Reason(
    "ambiguous_counters", "dropped because it is unknown to which run of its kernel each belongs", _UNMATCHED
)
"""Counters of a kernel that cannot be tied to one of its runs."""
NOT_SELECTED = Reason("not_selected")
"""A row of a host table or an export, about a device that `--rank` or `--device` left out; a traced call that
the parser does not keep either, since it cannot be slow."""
HOST_MEMORY = Reason("host_memory")
"""PyTorch's record of memory on the CPU."""
EXTERNAL_MEMORY = Reason("external_memory")
"""PyTorch's record of a block that it allocated for another library."""

# Dropped while a file is decoded. The decoder words the problem.
DAMAGED_RECORD = Reason("damaged_record", kind=_LOST)
"""A cut or corrupt record of a raw file. One of the host's is counted for each device."""
LOST_START_LOG = Reason("lost_start_log", kind=_LOST)
"""A raw end log without its start."""
LOST_END_LOG = Reason("lost_end_log", kind=_LOST)
"""A raw start log without its end."""
AMBIGUOUS_LAUNCH = Reason("ambiguous_launch", kind=_LOST)
"""An execution whose ids fit several launches, as after a lost flip."""
COUNTER_OVERFLOW = Reason("counter_overflow", kind=_LOST)
"""Raw counters that the device marked as overflowed."""
MALFORMED_LINE = Reason("malformed_line", kind=_LOST)
"""A CSV line that is cut, or has the wrong number of cells. It is counted under the file's main table, such
as `ops`. A line of a raw stream that has no known form."""
UNPAIRED_EVENT = Reason("unpaired_event", kind=_UNMATCHED)
"""A raw host call that began and never ended, or a step mark without its partner. Without a warning: half of
a queue entry or of a Python call, and a mark whose range holds the start or the end of the collection."""
UNKNOWN_RECORD = Reason("unknown_record", kind=ProblemKind.NOT_READ)
"""A raw record of a kind, function or event that no table takes."""
FIRST_REPLAY = Reason("first_replay")
"""The first run of a graph after the profiler attached to a running program."""
NO_EXECUTION = Reason("no_execution")
"""Raw counters that lie in no execution, or in one that has counters already."""
OUTSIDE_OPERATOR = Reason("outside_operator")
"""A launch outside any operator: that of a collective's step, or in `framework_launches` any."""

# Flagged, and kept.
NEGATIVE_START = Reason(
    "negative_start", "kept with a negative start_time: the start log was lost, so only end_ns is real"
)
"""An end log whose start was lost; `start_ns` and `duration_ns` mean nothing."""
NEGATIVE_DURATION = Reason("negative_duration", "kept with a negative duration")
"""It ends before it starts."""
UNKNOWN_SQE_CODE = Reason("unknown_sqe_code")
"""Its task type is `Other`."""
UNKNOWN_CODE = Reason("unknown_code")
"""A code without a name stays as its number."""
UNKNOWN_HASH = Reason("unknown_hash")
"""A name stays as its hash; `attributes` are null."""
NO_DESCRIPTION = Reason("no_description")
"""The host's description is missing, so its columns are null. A step that the AI CPU did not describe, while
it described others, is dropped."""
UNKNOWN_STRING = Reason(
    "unknown_string", "kept with a null for a text that is not in STRING_IDS", ProblemKind.MISSING_LABELS
)
"""A text of the unified db is null, because `STRING_IDS` lacks its id; a row counts once for each such
column."""
NO_MATCHING_CALL = Reason(
    "no_matching_call", "kept without a connection_id: the profile's source has no such host call", _UNMATCHED
)
"""A launch whose `connection_id` is null, because the profile's source lacks the call."""
COUNTER_RESET = Reason("counter_reset")
"""A cumulative counter went down, and its growth is given as 0."""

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
