"""The `host/` or a `device_N/` folder of a capture, and the facts in its metadata."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .._chips import CHIPS, Chip
from .._clock import WallClock
from .._wording import cause, listed
from ..errors import InputError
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
            raise InputError(f"{self.path}: {cause(error)}") from error
        usual = prefix if self.device_id is None or prefix == "sample.json" else f"{prefix}.{self.device_id}"
        matches = [name for name in names if name.startswith(prefix) and not name.endswith(_MARKER_SUFFIXES)]
        if usual in matches:
            return self.path / usual
        if len(matches) > 1:
            raise InputError(f"{self.path}: no {usual}, and it could be any of {listed(matches)}")
        if not matches:
            raise InputError(f"{self.path / usual}: missing")
        return self.path / matches[0]

    @cached_property
    def info(self) -> Record:
        return Record.from_json(self.metadata_file("info.json"))

    @cached_property
    def settings(self) -> Record:
        return Record.from_json(self.metadata_file("sample.json"))

    @cached_property
    def chip(self) -> Chip:
        code = self.info.integer("platform_version")
        if code not in CHIPS:
            known = ", ".join(map(str, CHIPS))
            raise InputError(
                f"{self.info.path}: unknown chip code {code} in platform_version (known: {known})"
            )
        return CHIPS[code]

    @cached_property
    def wall_clock(self) -> WallClock:
        record = Record.from_json(self.metadata_file("start_info"))
        clock = WallClock(_epoch_ns(record, "collectionTimeBegin"), record.integer("clockMonotonicRaw"))
        if not 0 <= clock.monotonic_start_ns <= clock.start_ns:
            raise InputError(
                f"{record.path}: clockMonotonicRaw is negative or later than collectionTimeBegin"
            )
        return clock

    @cached_property
    def end_ns(self) -> int:
        return _epoch_ns(Record.from_json(self.metadata_file("end_info")), "collectionTimeEnd")


def _epoch_ns(record: Record, key: str) -> int:
    nanoseconds = record.integer(key) * 1000
    if not 0 <= nanoseconds < 2**63:
        raise InputError(f"{record.path}: {key} is not a time in microseconds since 1970")
    return nanoseconds
