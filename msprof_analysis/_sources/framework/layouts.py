"""The files of `FRAMEWORK/`, and the layouts that each has had in torch_npu's releases."""

from collections.abc import Mapping
from typing import NamedTuple


class Number(NamedTuple):
    offset: int
    dtype: str = "<i8"
    possible: range | None = None
    """No record has a checksum, so a value outside is all that shows damage."""


class Layout(NamedTuple):
    size: int
    """Of the fixed part."""
    numbers: Mapping[str, Number]
    texts: Mapping[str, int] = {}
    """The tags of the fields that are read. Every record begins with the first."""


class RecordFile(NamedTuple):
    name: str
    table: str
    """The inventory table from which its lost records count as dropped."""
    layouts: tuple[Layout, ...]
    """The one with the most columns first."""
    is_framed: bool = True
    """Whether each record has a header with its length."""


def _time(offset: int) -> Number:
    return Number(offset, possible=range(2**62))


def _id(offset: int) -> Number:
    return Number(offset, possible=range(2**32))


def _one_of(count: int, offset: int, dtype: str = "u1") -> Number:
    return Number(offset, dtype, range(count))


def _operators(size: int, name: int, stack: int) -> Layout:
    numbers = {"start": _time(0), "end": _time(8), "sequence": Number(16, possible=range(-1, 2**62))}
    numbers |= {"pid": _id(24), "thread": _id(32), "forward_thread": _id(48)}
    return Layout(size, numbers, {"name": name, "types": name + 1, "shapes": name + 2, "stack": stack})


def _memory(size: int, wide: Mapping[str, int], **narrow: int) -> Layout:
    numbers = {"time": _time(8), "thread": _id(size - 16), "pid": _id(size - 8)}
    numbers |= {name: Number(offset) for name, offset in wide.items()}
    return Layout(size, numbers | {name: Number(offset, "i1") for name, offset in narrow.items()})


_MARK = {"time": _time(0), "event": _one_of(4, 8, "<i8"), "id": Number(16), "thread": _id(24), "pid": _id(32)}
_CALL = {"time": _time(0), "thread": _id(8), "pid": _id(16)}
_POOL = {"address": 0, "size": 16, "allocated": 24, "reserved": 32}
_STREAM_POOL = {**_POOL, "active": 40, "stream": 48}

OPERATORS = RecordFile(
    "torch.op_range", "framework_ops", (_operators(58, 2, 8), _operators(58, 3, 8), _operators(57, 3, 6))
)
QUEUE_MARKS = RecordFile(
    "torch.op_mark", "framework_ops", tuple(Layout(40, _MARK, {"name": tag}) for tag in (1, 2))
)
MEMORY = RecordFile(
    "torch.memory_usage",
    "framework_memory",
    (
        _memory(77, _STREAM_POOL, device_type=56, device=57, component=58, event=59, allocator=60),
        _memory(76, _STREAM_POOL, device_type=56, device=57, event=58, allocator=59),
        _memory(75, _STREAM_POOL, device_type=56, device=57, event=58),
        _memory(58, _POOL, device_type=40, device=41),
    ),
)
PYTHON_EVENTS = RecordFile(
    "torch.python_tracer_func",
    "framework_ops",
    (Layout(33, {**_CALL, "key": Number(24), "event": _one_of(4, 32)}),),
    is_framed=False,
)
PYTHON_NAMES = RecordFile(
    "torch.python_tracer_hash",
    "framework_ops",
    tuple(Layout(8, {"key": Number(0)}, {"name": tag}) for tag in (1, 2)),
)
# In 6.0.RC1 and RC2, these two stand for the two above.
NAMED_PYTHON_EVENTS = RecordFile(
    "torch.python_func_call", "framework_ops", (Layout(25, {**_CALL, "event": _one_of(4, 24)}, {"name": 2}),)
)
MODULE_CALLS = RecordFile(
    "torch.python_module_call", "framework_ops", (Layout(24, {"row": _id(0)}, {"address": 2, "name": 3}),)
)
GARBAGE_COLLECTIONS = RecordFile(
    "torch.gc_record",
    "garbage_collections",
    (Layout(24, {"pid": _id(0), "thread": _id(0), "time": _time(8), "end": _time(16)}),),
    is_framed=False,
)

FILES = (
    *(OPERATORS, QUEUE_MARKS, MEMORY, GARBAGE_COLLECTIONS),
    *(PYTHON_EVENTS, PYTHON_NAMES, NAMED_PYTHON_EVENTS, MODULE_CALLS),
)
