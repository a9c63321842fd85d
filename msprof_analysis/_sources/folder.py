"""The `host/` or a `device_N/` folder of a capture, and the facts in its metadata."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .._base.chips import CHIPS, Chip
from .._base.clock import CounterClock, WallClock, anchor_monotonic_ns
from .._base.problems import FileError
from .._base.wording import cause, listed
from .metadata import Record

_MARKER_SUFFIXES = (".done", ".complete", ".zip")


@dataclass(frozen=True)
class Folder:
    """Each fact is read when first needed, so that a bad file fails only the tables that rest on it."""

    path: Path
    device_id: int | None

    def metadata_file(self, prefix: str) -> Path:
        try:
            names = sorted(os.listdir(self.path))
        except OSError as error:
            raise FileError(self.path, cause(error)) from error
        usual = prefix if self.device_id is None or prefix == "sample.json" else f"{prefix}.{self.device_id}"
        matches = [name for name in names if name.startswith(prefix) and not name.endswith(_MARKER_SUFFIXES)]
        if usual in matches:
            return self.path / usual
        if len(matches) > 1:
            raise FileError(self.path, f"no {usual}, and it could be any of {listed(matches)}")
        if not matches:
            raise FileError(self.path / usual, "missing")
        return self.path / matches[0]

    @cached_property
    def info(self) -> Record:
        return Record.from_json(self.metadata_file("info.json"))

    @cached_property
    def settings(self) -> Record:
        return Record.from_json(self.metadata_file("sample.json"))

    @cached_property
    def level(self) -> str | None:
        level = self.settings.text("profLevel") or self.settings.text("prof_level")
        return level and re.sub(r"^l(?=\d)", "level", level)

    @cached_property
    def chip(self) -> Chip:
        code = self.info.integer("platform_version")
        if code not in CHIPS:
            known = ", ".join(map(str, CHIPS))
            raise FileError(self.info.path, f"unknown chip code {code} in platform_version (known: {known})")
        return CHIPS[code]

    @cached_property
    def wall_clock(self) -> WallClock:
        record = Record.from_json(self.metadata_file("start_info"))
        clock = WallClock(_epoch_ns(record, "collectionTimeBegin"), record.integer("clockMonotonicRaw"))
        if not 0 <= clock.monotonic_start_ns <= clock.start_ns:
            raise FileError(record.path, "clockMonotonicRaw is negative or later than collectionTimeBegin")
        return clock

    @cached_property
    def host_mhz(self) -> float | None:
        """None if the profiler used the monotonic clock in place of a counter."""
        cpu = self.info.entry("CPU", -1)
        return cpu.frequency("Frequency") if cpu.text("Frequency") else None

    @cached_property
    def anchor_ns(self) -> int:
        """The epoch time at which the counters in the start logs were read."""
        log = self._host_log
        correction = log.integer("cntvct_diff") if log.text("cntvct_diff") else 0
        monotonic_ns = anchor_monotonic_ns(
            log.count("clock_monotonic_raw"), correction, self.host_mhz or 1000.0
        )
        anchor_ns = monotonic_ns + self.wall_clock.offset_ns
        if not 0 <= anchor_ns < 2**63:
            raise FileError(log.path, "clock_monotonic_raw or cntvct_diff is out of range")
        return anchor_ns

    @cached_property
    def monotonic_counter(self) -> CounterClock:
        return CounterClock(self.wall_clock.offset_ns, 0, None)

    @cached_property
    def host_counter(self) -> CounterClock:
        if self.host_mhz is None:
            return self.monotonic_counter
        return CounterClock(self.anchor_ns, self._host_log.count("cntvct"), self.host_mhz)

    @cached_property
    def device_mhz(self) -> float:
        return self.info.entry("DeviceInfo", 0).frequency("hwts_frequency")

    @cached_property
    def core_mhz(self) -> float:
        """The nominal frequency of the AI Cores."""
        return self.info.entry("DeviceInfo", -1).frequency("aic_frequency")

    @cached_property
    def core_count(self) -> int:
        return self.info.entry("DeviceInfo", -1).count("ai_core_num")

    @cached_property
    def device_counter(self) -> CounterClock:
        return CounterClock(self.anchor_ns, self._device_log.count("cntvct"), self.device_mhz)

    @cached_property
    def sample_offset_ns(self) -> int:
        """From the device's monotonic clock to the epoch."""
        return self.anchor_ns - self._device_log.count("clock_monotonic_raw")

    @cached_property
    def _host_log(self) -> Record:
        return Record.from_log(self.metadata_file("host_start.log"))

    @cached_property
    def _device_log(self) -> Record:
        return Record.from_log(self.metadata_file("dev_start.log"))

    @cached_property
    def end_ns(self) -> int:
        return _epoch_ns(Record.from_json(self.metadata_file("end_info")), "collectionTimeEnd")


def _epoch_ns(record: Record, key: str) -> int:
    nanoseconds = record.integer(key) * 1000
    if not 0 <= nanoseconds < 2**63:
        raise FileError(record.path, f"{key} is not a time in microseconds since 1970")
    return nanoseconds
