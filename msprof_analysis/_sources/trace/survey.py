"""What a trace holds, found by searching its text, which takes a tenth of the time of parsing it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from ..._base import arrays
from ..._base.problems import FileError
from ..exports import device_in_name
from ..folder import Folder
from . import tables, values
from .events import Events, decoded, opened
from .processes import HOST_CALLS, Processes, text_of
from .text import text_blocks

_TASK = '"Task Type"'
# Each costs a pass over the file. Other tables are looked for when it is parsed.
_SIGNS = {
    tables.TASK_SPANS.name: "Task Type",
    tables.OPERATORS.name: "cpu_op",
    tables.STEP_OPERATORS.name: "ProfilerStep#",
    tables.ITERATIONS.name: "Iteration Time",
}
_OVERLAP = 4096
_FIRST_TASKS = 16
# As uptime this would be three years.
SURELY_EPOCH_NS = 10**17


@dataclass
class Survey:
    processes: Processes = field(default_factory=Processes)
    absent: set[str] = field(default_factory=lambda: set(_SIGNS))
    """The tables that surely have no rows."""
    offsets_ns: dict[Path, int] = field(default_factory=dict)
    """From the times of a file to the epoch, if they are on another clock, and that is known."""
    first_starts: list[int] = field(default_factory=list)
    unclosed: list[Path] = field(default_factory=list)


def surveyed(files: Sequence[Path]) -> Survey:
    survey = Survey()
    for path in files:
        _look_through(path, survey)
    has_calls = HOST_CALLS in survey.processes.names.values()
    if survey.absent >= {tables.TASK_SPANS.name, tables.OPERATORS.name} and not has_calls:
        how = "cut off before its first" if survey.unclosed else "no Ascend profiler's trace: it has no"
        raise FileError(files[0], f"{how} task, host call or operator")
    return survey


def is_in(files: Sequence[Path], word: str) -> bool:
    text = ""
    return any(word in (text := text[-len(word) :] + block) for path in files for block in text_blocks(path))


def _look_through(path: Path, survey: Survey) -> None:
    device, text = device_in_name(path), ""
    by_start: dict[str, Any] = {}
    with suppress(FileError):
        if device is not None:
            survey.offsets_ns[path] = Folder(path.absolute().parent.parent, device).wall_clock.offset_ns
    for number, block in enumerate(text_blocks(path)):
        text = text[-_OVERLAP:] + block if number else opened(block, path)
        if not number and (origin := next(_events_with('"origin_ns"', text), None)):
            survey.offsets_ns[path] = _origin_ns(origin, path)
        survey.processes.learn([*_events_with('"process_', text, in_args=False)], device)
        if len(by_start) < _FIRST_TASKS:
            by_start |= {text_of(own.ts): own for own in islice(_events_with(_TASK, text), 2 * _FIRST_TASKS)}
        survey.absent = {name for name in survey.absent if _SIGNS[name] not in text}
    if not text:
        opened(text, path)
    if not text.rstrip().endswith("]") and not (text.rstrip().endswith("}") and "]" in text[-_OVERLAP:]):
        survey.unclosed.append(path)
    survey.processes.learn([*by_start.values()], device)
    starts = arrays.ints(values.nanoseconds(arrays.strings([*by_start][:_FIRST_TASKS]))).tolist()
    offset = survey.offsets_ns.get(path, 0)
    survey.first_starts += (ns + offset * (ns < SURELY_EPOCH_NS) for ns in starts if ns >= 0)


def _events_with(sign: str, text: str, in_args: bool = True) -> Iterator[Any]:
    """Yields those that are whole and, like nearly all, have no braces but their own and those of `args`."""
    at = text.find(sign)
    while at >= 0:
        window = text[max(at - _OVERLAP // 2, 0) : at], text[at : at + _OVERLAP // 2]
        yield from _event_around(*window, in_args) or ()
        at = text.find(sign, at + 1)


def _event_around(before: str, after: str, in_args: bool) -> Events | None:
    opening = before.rfind("{")
    openings = (
        [before.rfind("{", 0, max(opening, 0))]
        if in_args
        else [opening, before.rfind("{", 0, max(opening, 0))]
    )
    for start in (start for start in openings if start >= 0):
        with suppress(ValueError, RecursionError):
            text = before[start:] + after
            if (end := json.JSONDecoder().raw_decode(text)[1]) > len(before) - start:
                return decoded(text[:end])
    return None


def _origin_ns(event: Any, path: Path) -> int:
    """Of a trace that we wrote."""
    origin, offsets = text_of(event.args.origin_ns), text_of(event.args.clock_offsets_ns)
    if not origin.isascii() or not origin.isdigit() or len(origin) > 19 or int(origin) >= 2**62:
        raise FileError(path, "origin_ns is no time")
    if offsets.strip("{} \r\n\t"):
        raise FileError(
            path, "converted from several runs or with aligned clocks; give what it was made from"
        )
    return int(origin)
