"""From the times in the records to the epoch. See docs/inputs.md."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.clock import CounterClock, Instants
from ..._base.problems import FileError
from ..discovery import WRAPPER_INFO
from ..folder import Folder
from ..metadata import Record


@dataclass(frozen=True)
class Clock:
    folder: Path
    host: Folder | None
    """That of the capture beside it."""

    @cached_property
    def info_file(self) -> Path | None:
        """It is written at the stop, so a killed run has none."""
        wrapper = Path(os.path.abspath(self.folder)).parent
        return min(
            (p for p in wrapper.glob("profiler_info*") if WRAPPER_INFO.fullmatch(p.name)), default=None
        )

    def epoch_ns(self, times: arrays.Ints) -> pa.Array:
        if not len(times):
            return arrays.from_numpy(times)
        ns, valid = self._by_host(self.host, times) if self.host else self._by_info(times)
        return arrays.from_numpy(ns, ~valid)

    def collection(self) -> tuple[int | None, int]:
        """Its start and end, without a capture."""
        offset_ns, end_ns = self._offset_ns(), self._part("end_info").count("collectionTimeEnd")
        if "start_info" not in self._info.values:
            return None, end_ns
        return self._part("start_info").count("start_monotonic") + offset_ns, end_ns

    def _by_host(self, host: Folder, times: arrays.Ints) -> Instants:
        """On the clock of the host's calls, which the operators must contain."""
        monotonic = host.monotonic_counter
        try:
            is_counted = self._is_counted()
        except FileError:  # The two clocks lie far apart, so the nearer one is right.
            typical, counter = int(times[len(times) // 2]), host.host_counter
            is_counted = abs(typical - counter.anchor_ticks) < abs(
                typical + monotonic.anchor_ns - host.anchor_ns
            )
        if is_counted and host.host_mhz is None:
            return self._counted(times, monotonic.anchor_ns)
        return (host.host_counter if is_counted else monotonic).instants(times)

    def _by_info(self, times: arrays.Ints) -> Instants:
        offset_ns = self._offset_ns()
        if "start_info" in self._info.values and self._is_counted():  # The oldest releases have none.
            return self._counted(times, offset_ns)
        return CounterClock(offset_ns, 0, None).instants(times)

    def _counted(self, times: arrays.Ints, offset_ns: int) -> Instants:
        """In doubles, as torch_npu has it."""
        start = self._part("start_info")
        elapsed = (times - start.count("start_cnt")) * (1000 / start.frequency("freq"))
        anchor_ns = start.count("start_monotonic") + offset_ns
        if anchor_ns >= 2**62:
            raise FileError(start.path, "start_monotonic is out of range")
        valid = np.abs(elapsed) < 2**62
        return Instants(np.where(valid, elapsed, 0).astype(np.int64) + anchor_ns, valid)

    def _is_counted(self) -> bool:
        return self._part("start_info").values.get("syscnt_enable") is True

    def _offset_ns(self) -> int:
        end = self._part("end_info")
        return end.count("collectionTimeEnd") - end.count("MonotonicTimeEnd")

    def _part(self, key: str) -> Record:
        if not isinstance(values := self._info.values.get(key), dict):
            raise FileError(self._info.path, f"{key} is missing, so the times in FRAMEWORK/ have no clock")
        return Record(self._info.path, values)

    @cached_property
    def _info(self) -> Record:
        if not self.info_file:
            raise FileError(
                self.folder,
                "its times have no clock: that takes the PROF_* or the profiler_info*.json beside it",
            )
        return Record.from_json(self.info_file)
