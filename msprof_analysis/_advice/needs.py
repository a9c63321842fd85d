"""What rules need of a capture, and the profiler's option that records it."""

from .._tables.cores import CORE_FREQUENCY
from .._tables.framework import GARBAGE_COLLECTIONS
from .rule import Need
from .subject import Subject


def _knows_transfers(subject: Subject) -> bool:
    meetings = subject.timeline.meetings
    return bool(meetings.is_split.any() or not len(meetings.places))


def _knows_peers(subject: Subject) -> bool:
    return subject.verdict.has_peers or not len(subject.timeline.meetings.places)


def _knows_collections(subject: Subject) -> bool:
    reader = subject.device.reader
    return reader.has(GARBAGE_COLLECTIONS) or "gc_detect_threshold" in reader.entry.setup.switches


HOST_CALLS = Need("host calls", "give the PROF_* folder, not a CSV", lambda own: own.timeline.knows_host)
OPERATORS = Need(
    "PyTorch's operators", "activities=[CPU, NPU]", lambda own: len(own.device.reader.operators) > 0
)
SHAPES = Need(
    "shapes", "profiler_level=Level1", lambda own: own.kernels["input_shapes"].null_count < len(own.kernels)
)
TRANSFERS = Need("the steps of collectives", "profiler_level=Level1, export_type=Db", _knows_transfers)
PEERS = Need("other ranks", "profile all ranks", _knows_peers)
TWO_STEPS = Need("a second step", "schedule(active=3)", lambda own: len(own.device.whole.steps) > 1)
COLLECTIONS = Need("garbage collections", "gc_detect_threshold=1", _knows_collections)
FREQUENCY = Need(
    "the core frequency",
    "give the PROF_* folder, not a CSV",
    lambda own: own.device.reader.has(CORE_FREQUENCY),
)
