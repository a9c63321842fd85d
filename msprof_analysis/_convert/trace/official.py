"""One profile's trace in the form of msprof and torch_npu, on which scripts and Huawei's tools rely.

It lacks what the inventory does not keep, such as `Python id`. An arrow from the host begins at its call's
start; early versions of msprof put it within the call.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..._base import arrays
from ..._base.arrays import Ints
from ..._base.progress import Warn
from ..._storage import ProfileEntry
from ..._tables.conform import UNSET_U32
from ..._tables.framework import FRAMEWORK_MEMORY
from ..._view import Device, Profile
from ..release import early_core_types, early_levels, is_early
from . import ascend950, collectives, counters, host, iterations, python, streams
from . import json_text as text
from .events import Placed, Process, ProfileEvents, TraceFile
from .model import Flow, Series, Spans
from .write import write_parts

_HOST = 31
"""Stands for the device in the pid of a host's process."""
_STAND_IN_PID = 1
_SENTINELS = {"src rank": UNSET_U32, "dst rank": UNSET_U32, "context id": UNSET_U32, "connection_id": -1}
_COUNTERS = [own for own in counters.ON_DEVICE if own.table is not FRAMEWORK_MEMORY]


def write_official_trace(profile: Profile, path: Path, warn: Warn, with_python: bool = True) -> int:
    """Returns the number of spans and samples. Without any there is no file."""
    with path.open("wb") as file:
        trace = TraceFile(file)
        events = _OfficialEvents(trace, profile.entry)
        written = sum(write_parts(events, profile, _host_parts(profile, with_python), "CPU", warn))
        for device in (own for own in profile.devices() if own.has_timeline):
            label = f"NPU {device.identity.device_id or 0}"
            written += sum(write_parts(events, device, _device_parts(device), label, warn))
        trace.finish()
    if not written:
        path.unlink()
    return written


def _host_parts(profile: Profile, with_python: bool) -> Iterator[Spans | Series]:
    if with_python:
        yield from python.spans_of(profile)
    yield from host.cann_spans(profile)
    yield ascend950.dpu_tasks(profile)
    yield from counters.series_of(profile, counters.ON_HOST)


def _device_parts(device: Device) -> Iterator[Spans | Series]:
    yield from streams.spans_of(device, all_arrows=False)
    yield iterations.graph_iterations(device)
    yield from collectives.spans_of(device)
    yield from ascend950.spans_of(device)
    yield ascend950.dpu_tasks(device)
    if device.is_measured:
        yield from collectives.overlap_spans(device, only_between_work=True)
    yield from counters.series_of(device, _COUNTERS)


def _with_early_words(spans: Spans) -> Spans:
    if spans.process == "Communication":
        return replace(spans, process="HCCL")
    if "level" in spans.args:
        names = arrays.map_text(spans.names, lambda name: re.sub("^Communication@", "Hccl@", name))
        return replace(spans, names=names, args={**spans.args, "level": early_levels(spans.args["level"])})
    if "Task Type" in spans.args:
        return replace(spans, args={**spans.args, "Task Type": early_core_types(spans.args["Task Type"])})
    return spans


class _OfficialEvents(ProfileEvents):
    def __init__(self, trace: TraceFile, entry: ProfileEntry) -> None:
        super().__init__(trace, zero=0)
        self._os_pid, self._is_early = entry.pid or _STAND_IN_PID, is_early(entry)

    def write_spans(self, spans: Spans, label: str) -> int:
        filled = {
            name: arrays.from_numpy(arrays.ints(values, fill=_SENTINELS[name]))
            for name, values in spans.args.items()
            if name in _SENTINELS
        }
        if "notify_id" in spans.args:
            no_signal = arrays.repeated(str(2**64 - 1), len(spans.starts))
            filled["notify_id"] = arrays.coalesce(spans.args["notify_id"], no_signal)
        spans = replace(spans, args={**spans.args, **filled})
        return super().write_spans(_with_early_words(spans) if self._is_early else spans, label)

    def _instants(self, ns: Ints) -> list[text.Piece]:
        """Since the epoch, and so as text: no double holds them."""
        return ['"', *text.microseconds(ns), '"']

    def _new_pid(self, name: str, label: str) -> tuple[int, int]:
        if name == python.PROCESS:
            return self._os_pid, 0
        place = 1 + sum(own == label for _, own in self._processes)
        unit = _HOST if label == "CPU" else int(label.removeprefix("NPU "))
        pid = self._os_pid << 10 | place % 32 << 5 | unit % 32
        while any(own.pid == pid for own in self._processes.values()):
            pid += 1 << 10
        return pid, place if label == "CPU" else 32 + place

    def _lanes(self, starts: Ints, ends: Ints) -> Ints:
        return np.zeros(len(starts), np.int64)

    def _claim(self, process: Process, track: int) -> int:
        return track % 2**32

    def _flow_names(self, flow: Flow, targets: Placed, rows: Ints, keys: Ints) -> list[text.Piece]:
        if flow in (Flow.LAUNCH, Flow.MARKER):
            ids = text.integers(self._trace.new_flow_ids(len(rows)))
            return [f'"cat":"{flow.value[0]}","name":"{flow.value[1]}', ids, '","id":"', ids, '"']
        # Huawei's advisor finds the operator of a kernel by this id.
        ids = text.integers(targets.starts[rows] if flow is Flow.OPERATOR else keys)
        return ['"cat":"{}","name":"{}","id":'.format(*flow.value), ids]
