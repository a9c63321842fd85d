"""The two string tables of a capture."""

import re

import pyarrow as pa

from ..._base.problems import ProblemKind
from .columns import Array, enum
from .layouts import HASHES, TYPE_NAMES
from .slices import collected_bytes, contents, slices_of, stream_path
from .vocabulary import COMMON_TASK_TYPES, RUNTIME
from .workspace import Workspace

_BUILT_IN_TYPES = {27: "DYNAMIC_ENABLE", 28: "DYNAMIC_DISABLE"}


def _entries(raw: Workspace, kind: str, key_pattern: str) -> list[re.Match[str]]:
    entry = re.compile(f"{key_pattern}:(.*)", re.DOTALL)
    entries = []
    for part, data in contents(raw, kind):
        *lines, unfinished = data.decode(errors="backslashreplace").replace("\r\n", "\n").split("\n")
        found = [match for line in lines if (match := entry.fullmatch(line))]
        if unfinished or len(data) < collected_bytes(part) or len(found) < sum(map(bool, lines)):
            message = "cut short or corrupt in places, so some names may stay numbers"
            raw.warn(ProblemKind.MISSING_LABELS, part.path, message)
        entries += found
    return entries


def hashes(raw: Workspace) -> dict[int, str]:
    return {int(entry[1]): entry[2] for entry in _entries(raw, HASHES, "([0-9]{1,20})")}


def report_missing_hashes(raw: Workspace) -> None:
    if not slices_of(raw, HASHES):
        message = "missing (the profiler writes it last), so names stay numbers and domains are `invalid`"
        raw.warn(ProblemKind.MISSING_LABELS, stream_path(raw, HASHES), message)


def stored_type_names(raw: Workspace) -> dict[int, dict[int, str]]:
    if not slices_of(raw, TYPE_NAMES):
        message = "missing (the profiler writes it last), so the types of calls stay numbers"
        raw.warn(ProblemKind.MISSING_LABELS, stream_path(raw, TYPE_NAMES), message)
    by_level: dict[int, dict[int, str]] = {}
    for entry in _entries(raw, TYPE_NAMES, "([0-9]{1,9})_([0-9]{1,20})"):
        by_level.setdefault(int(entry[1]), dict(_BUILT_IN_TYPES))[int(entry[2])] = entry[3]
    return by_level


def type_names(raw: Workspace, level: int) -> dict[int, str]:
    """Without the common task types, no kernel would be found in a capture whose table was never written."""
    return (COMMON_TASK_TYPES if level == RUNTIME else {}) | raw.host.once(stored_type_names).get(level, {})


def type_codes(raw: Workspace, level: int, pattern: str) -> list[int]:
    """The types whose whole name matches."""
    return [
        code for code, name in type_names(raw, level).items() if re.fullmatch(pattern, name) and code < 2**32
    ]


def unhashed(raw: Workspace, numbers: Array, missing: Array | None = None) -> pa.Array:
    """A hash without an entry stays as its number."""
    return enum(numbers.view("u8"), raw.host.once(hashes), missing)
