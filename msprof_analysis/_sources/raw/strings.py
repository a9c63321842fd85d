"""The two string tables of a capture."""

import re

import pyarrow as pa

from ..._wording import counted
from .columns import Array, enum
from .layouts import HASHES, TYPE_NAMES
from .slices import contents, slices_of
from .workspace import Workspace

_BUILT_IN_TYPES = {27: "DYNAMIC_ENABLE", 28: "DYNAMIC_DISABLE"}


def _entries(raw: Workspace, kind: str, key_pattern: str) -> list[re.Match[str]]:
    entry = re.compile(f"{key_pattern}:(.*)", re.DOTALL)
    entries = []
    for part, data in contents(raw, kind):
        lines = [
            line for line in data.decode(errors="backslashreplace").replace("\r\n", "\n").split("\n") if line
        ]
        found = [match for line in lines if (match := entry.fullmatch(line))]
        if unreadable := len(lines) - len(found):
            raw.report(f"{part.path}: {counted(unreadable, 'line')} unreadable, so names may stay numbers")
        entries += found
    return entries


def hashes(raw: Workspace) -> dict[int, str]:
    return {int(entry[1]): entry[2] for entry in _entries(raw, HASHES, "([0-9]{1,20})")}


def _type_names(raw: Workspace) -> dict[int, dict[int, str]]:
    if not slices_of(raw, TYPE_NAMES):
        raw.report(
            f"{raw.folder.path / 'data'}: no {TYPE_NAMES}, which the profiler writes last, "
            "so the types of calls and tasks stay numbers"
        )
    by_level: dict[int, dict[int, str]] = {}
    for entry in _entries(raw, TYPE_NAMES, "([0-9]{1,9})_([0-9]{1,20})"):
        by_level.setdefault(int(entry[1]), dict(_BUILT_IN_TYPES))[int(entry[2])] = entry[3]
    return by_level


def type_names(raw: Workspace, level: int) -> dict[int, str]:
    return raw.host.once(_type_names).get(level, {})


def type_codes(raw: Workspace, level: int, pattern: str) -> list[int]:
    """The types whose whole name matches."""
    return [
        code for code, name in type_names(raw, level).items() if re.fullmatch(pattern, name) and code < 2**32
    ]


def unhashed(raw: Workspace, numbers: Array, missing: Array | None = None) -> pa.Array:
    """A hash without an entry stays as its number."""
    return enum(numbers.view("u8"), raw.host.once(hashes), missing)
