"""What the pids and tids of a trace stand for."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .events import Events
from .values import word

HARDWARE = "Ascend Hardware"
HOST_CALLS = "CANN"
COMMUNICATION = ("HCCL", "Communication")

# Since 2024 a pid ends with five bits for the device, below five for the order and the process of the host.
_DEVICES = 32
_LEAST_PACKED_PID = 2**11
_ID = "[0-9]{1,18}"


class Process(NamedTuple):
    named_device: int | None
    """That of the file. In 2023 the files of all devices had the same pids."""
    pid: str


class Lane(NamedTuple):
    process: Process
    tid: str

    @property
    def thread_id(self) -> int | None:
        return int(self.tid) if re.fullmatch(_ID, self.tid) else None


def text_of(value: bytes) -> str:
    return word(bytes(value).decode()) or ""


@dataclass
class Processes:
    names: dict[Process, str] = field(default_factory=dict)
    labels: dict[Process, str] = field(default_factory=dict)
    lane_names: dict[Lane, str] = field(default_factory=dict)
    with_tasks: dict[Process, bool] = field(default_factory=dict)
    """Each with whether its times are strings, as they have been since 2024."""

    def learn(self, events: Events, named_device: int | None) -> None:
        """Takes metadata and tasks."""
        for event in events:
            process, args = Process(named_device, text_of(event.pid)), event.args
            if len(args.task_type):
                self.with_tasks[process] = bytes(event.ts).startswith(b'"')
            elif (name := text_of(event.name)) == "process_name":
                self.names[process] = text_of(args.name)
            elif name == "process_labels":
                self.labels[process] = text_of(args.labels)
            elif name == "thread_name":
                self.lane_names[Lane(process, text_of(event.tid))] = text_of(args.name)

    @property
    def hardware(self) -> list[Process]:
        """A file that is cut off may lack the names."""
        return [own for own in {**self.names, **self.with_tasks} if self.names.get(own, HARDWARE) == HARDWARE]

    @property
    def is_from_2024_or_2025(self) -> bool:
        """Then vector kernels had the type `AI_CORE`, and labels had no number."""
        return any(self.labels.get(own) == "NPU" and as_text for own, as_text in self.with_tasks.items())

    def device_of(self, process: Process) -> int | None:
        devices = {self._stated_device(own) for own in self.hardware}
        return devices.pop() if len(devices) == 1 else self._stated_device(process)

    def _stated_device(self, process: Process) -> int | None:
        if label := re.match(r"NPU ([0-9]{1,9})\b", self.labels.get(process, "")):
            return int(label[1])
        if process.named_device is not None:
            return process.named_device
        is_packed = all(self.with_tasks.values()) and re.fullmatch(_ID, process.pid)
        return int(process.pid) % _DEVICES if is_packed and int(process.pid) >= _LEAST_PACKED_PID else None
