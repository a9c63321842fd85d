"""The files of a text export beside its kernels and its trace. See docs/inputs.md."""

from .communication import LINKS, PACKETS, TIMES, CommunicationStore, MatrixStore
from .memory import AllocationStore, DeviceMemoryStore, MemoryRecordStore, ModuleMemoryStore
from .store import stored
from .workload import L2CacheStore, OperatorStore, StepTimeStore, StepTraceStore, TaskTimeStore

__all__ = [
    "LINKS",
    "PACKETS",
    "TIMES",
    "AllocationStore",
    "CommunicationStore",
    "DeviceMemoryStore",
    "L2CacheStore",
    "MatrixStore",
    "MemoryRecordStore",
    "ModuleMemoryStore",
    "OperatorStore",
    "StepTimeStore",
    "StepTraceStore",
    "TaskTimeStore",
    "stored",
]
