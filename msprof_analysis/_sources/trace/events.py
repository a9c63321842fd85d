"""The events of a trace, a block at a time.

msgspec parses whole documents only. So the text is cut where one event seems to end and the next to begin.
A cut at any other place leaves a string or a bracket open, which the parser refuses.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ..._base.problems import FileError, Problem, ProblemKind, warning
from .text import text_blocks

LONGEST_EVENT = 2**24

_START = re.compile(r'\s*(\[|\{.*?"traceEvents"\s*:\s*\[)', re.DOTALL)
_BETWEEN = re.compile(r"\}\s*,\s*\{")
_SEPARATOR = re.compile(r"\A\s*,?\s*")
# Python writes these, although JSON has no such numbers.
_NOT_FINITE = re.compile(r'(?<=[^\\]":)\s*(NaN|-?Infinity)(?=\s*[,}])')
_NO_ARGS = re.compile(r'(?<=[^\\]"args":)\s*(null|\[\s*\])')
_FIRST_LOOK_BACK = 1024

_AS_NAMED = (
    "connection_id level rank_size data_type alg_type relay retry notify_id event_type domain name labels"
    " origin_ns clock_offsets_ns"
)
ARGS = {name: name for name in _AS_NAMED.split()} | {
    "task_type": "Task Type",
    "stream_id": "Physic Stream Id",
    "old_stream_id": "Stream Id",
    "task_id": "Task Id",
    "batch_id": "Batch Id",
    "context_id": "Subtask Id",
    "model_id": "Model Id",
    "grid_dim": "Grid Dim",
    "block_dim": "Block Dim",
    "call_type": "Mode",
    "item": "item_id",
    "sequence_number": "Sequence number",
    "forward_thread_id": "Fwd thread id",
    "queue_id": "correlation_id",
    "input_shapes": "Input Dims",
    "input_data_types": "Input type",
    "call_stack": "Call stack",
    "element_count": "count",
    "comm_model_id": "model id",
    "estimated_us": "duration estimated(us)",
    "comm_stream_id": "stream id",
    "comm_task_id": "task id",
    "comm_context_id": "context id",
    "local_rank": "src rank",
    "remote_rank": "dst rank",
    "transport_type": "transport type",
    "size_bytes": "size(Byte)",
    "comm_data_type": "data type",
    "link_type": "link type",
    "gb_per_s": "bandwidth(GB/s)",
    "iteration_id": "Iteration ID",
    "forward_start_ns": "FP Start",
    "backward_end_ns": "BP End",
    "frequency_mhz": "MHz",
    "category": "Category",
    "payload_type": "Payload_type",
    "payload_value": "Payload_value",
    "message_type": "Message_type",
}
"""The keys of `args` that are read, by our names for them."""


def _raw_fields(names: list[str]) -> list[tuple[str, type, msgspec.Raw]]:
    """Values stay text, since times must not become floats, and any value may be a string or a number."""
    return [(name, msgspec.Raw, msgspec.Raw()) for name in names]


Args = msgspec.defstruct("Args", _raw_fields([*ARGS]), rename=ARGS, frozen=True, eq=False, gc=False)
_KINDS = [(name, str | None, None) for name in ("ph", "cat")]
Event = msgspec.defstruct(
    "Event",
    [*_KINDS, *_raw_fields(["name", "pid", "tid", "ts", "dur", "id"]), ("args", Args, Args())],
    gc=False,
)
_DECODER = msgspec.json.Decoder(list[Event])  # type: ignore[valid-type]
Events = list[Any]


def decoded(text: str) -> Events | None:
    """Returns the events of a text in which only commas lie between them; None if it is anything else."""
    with suppress(msgspec.DecodeError, RecursionError):
        return _DECODER.decode(f"[{text}]")
    return None


def opened(head: str, path: Path) -> str:
    """Returns the first block from where its events begin."""
    if not (start := _START.match(head)):
        begins = f"it begins with {head.strip()[:60]!r}" if head.strip() else "it is empty"
        raise FileError(path, f"no trace, which is a JSON array of events ({begins})")
    return head[start.end() :]


def event_blocks(path: Path, problems: list[Problem]) -> Iterator[Events]:
    """Yields all that precede the end, or the first damage."""
    blocks = text_blocks(path)
    head = next(blocks, "")
    pending, characters, is_garbled = opened(head, path), len(head), "\ufffd" in head
    stuck_at = 0
    for block in blocks:
        if stuck_at > LONGEST_EVENT:
            break
        pending += block
        characters, is_garbled = characters + len(block), is_garbled or "\ufffd" in block
        if len(pending) > 2 * stuck_at:
            events, pending = _leading_events(pending)
            stuck_at = 0 if events else len(pending)
            yield events
    while True:
        events, pending = _leading_events(pending)
        if not events:
            break
        yield events
    rest = pending.strip()
    if not (rest == "]" or (rest.startswith("]") and head.lstrip().startswith("{"))):
        message = (
            f"cut off or damaged at character {characters - len(pending):,}, so the events from there on are"
            " missing. These can be whole kinds of event, since a trace is not in order of time"
        )
        problems.append(warning(ProblemKind.LOST_RECORDS, path, message))
    elif is_garbled:
        problems.append(warning(ProblemKind.SUSPECT_VALUES, path, "some names have bytes that are no text"))


def _leading_events(text: str) -> tuple[Events, str]:
    """Returns most of the whole events at the start, and the text after them. None only if there is none."""
    text, tried = _SEPARATOR.sub("", text, count=1), set()
    for doubling in range(len(text).bit_length()):
        between = _BETWEEN.search(text, max(len(text) - (_FIRST_LOOK_BACK << doubling), 0))
        if between and (end := between.start() + 1) not in tried:
            tried.add(end)
            if events := decoded(text[:end]) or decoded(_mended(text[:end])):
                return events, text[between.end() - 1 :]
    with suppress(ValueError, RecursionError):
        end = json.JSONDecoder().raw_decode(text)[1]
        if events := decoded(_mended(text[:end])):
            return events, text[end:]
    return [], text


def _mended(text: str) -> str:
    return _NO_ARGS.sub("{}", _NOT_FINITE.sub("null", text))
