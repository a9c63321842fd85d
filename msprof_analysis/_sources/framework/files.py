"""What a decoder gets: the folder's records and clock, and a way to account for rows."""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from ..._base import arrays
from ..._tables.reasons import Reason
from ..store import Findings, Loss
from .clock import Clock
from .layouts import RecordFile
from .records import Records


@dataclass(frozen=True)
class Files:
    folder: Path
    clock: Clock
    findings: Findings = field(default_factory=Findings)

    def read(self, file: RecordFile) -> Records:
        """No rows if it is absent."""
        return Records(self.folder, file, self.findings)

    def lose(self, file: RecordFile, reason: Reason, count: int) -> None:
        """Count records that give no row as a matter of routine."""
        if count:
            self.findings.losses.append(Loss(file.table, reason, count))

    def span(self, starts: arrays.Ints, ends: arrays.Ints) -> dict[str, pa.Array]:
        return {"start_ns": self.clock.epoch_ns(starts), "end_ns": self.clock.epoch_ns(ends)}
