"""Where units run."""

import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from .._base.output import writing
from .._base.progress import Progress
from .._base.threads import Threads
from .._storage import Checksums, checksums_of, write_table_file
from .checkpoint import Checkpoint
from .execute import Sink, execute
from .plan import Unit


class Workers(Protocol):
    def check(self, root: Path, folder: Path) -> None:
        """Raise unless all can read the one and write the other."""

    def run(self, units: list[Unit], checkpoint: Checkpoint, progress: Progress | None) -> None:
        """Write each unit's file where the checkpoint wants it, and tell it the outcome."""


def file_sink(path_of: Callable[[Unit], Path], target: Path) -> Sink:
    def write(unit: Unit, batches: Iterator[pa.RecordBatch]) -> Checksums:
        # A worker that was given up for lost may still be writing the same unit.
        draft = path_of(unit).with_suffix(f".{secrets.token_hex(4)}.tmp")
        with writing(target):
            write_table_file(draft, unit.recipe.table, batches)
            checksums = checksums_of(draft)
            os.replace(draft, path_of(unit))
        return checksums

    return write


class LocalThreads:
    def __init__(self, jobs: int | None) -> None:
        self._jobs = jobs

    def check(self, root: Path, folder: Path) -> None:
        """They are this process."""

    def run(self, units: list[Unit], checkpoint: Checkpoint, progress: Progress | None) -> None:
        execute(
            units,
            file_sink(checkpoint.path, checkpoint.target),
            Threads(self._jobs),
            progress,
            checkpoint.finish,
        )
