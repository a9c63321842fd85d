"""`convert`."""

import gzip
import os
import warnings
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from .._api import Source, opened, with_warning
from .._base.arguments import check_progress
from .._base.output import OutputFile, OutputFolder, writing
from .._base.paths import user_path
from .._base.progress import Progress, Warn
from .._base.wording import listed, printable
from .._sources import DB_SUFFIXES
from .._view import Run, Selection, View, has_start_times, nothing_in_window
from .._workers import working
from ..errors import CaptureWarning, InputError, OutputError, UsageError
from . import folders, layout
from .overwriting import replaces_input

FORMATS = ("csv", "trace", "db", "torch")
Writer = Callable[[list[Run], Path, Warn, Progress], int]
"""It fills the path, and returns the number of rows or events."""


def convert(
    source: Source,
    to: str,
    output: str | os.PathLike[str],
    *,
    steps: Iterable[int] = (),
    ranks: Iterable[int] = (),
    devices: Iterable[int] = (),
    start_ms: float | None = None,
    end_ms: float | None = None,
    align_clocks: bool = False,
    force: bool = False,
    progress: Progress | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Path:
    """Write a run in a format that other tools read. What the format cannot hold gives a `CaptureWarning`.

    Args:
        source: An inventory or a selection of one, or anything that `open` takes.
        to: "csv" for msprof's CSV files, "trace" for Chrome trace JSON, "db" for the unified db, or
            "torch" for the folders of torch_npu.
        output: For csv and torch a folder. For a trace a file, gzipped if its name ends in `.gz`. For db a
            file if its name ends in `.db` and there is one profile, and else a folder.
        steps, ranks, devices, start_ms, end_ms: Write only these, as in `Inventory.select`. Empty means all.
        align_clocks: In a trace, shift each host by its estimated clock offset.
        force: Replace what is there. A folder is replaced only if it holds nothing but such files.
            Files of the input never are.
        progress: Called with the share of the work done, from 0 to 1.
        jobs, scheduler: As in `export`.
    """
    given = Selection.of(steps=steps, ranks=ranks, devices=devices, start_ms=start_ms, end_ms=end_ms)
    selection = replace(
        given, steps=given.steps or None, ranks=given.ranks or None, devices=given.devices or None
    )
    job = Conversion(to, user_path(output), force, align_clocks)
    job.check()
    check_progress(progress)
    with working(jobs, scheduler):
        messages = job.run(with_warning(opened(source).select(selection)), progress)
    for message in messages:
        warnings.warn(printable(message), CaptureWarning, stacklevel=2)
    return job.output


@dataclass(frozen=True)
class Conversion:
    to: str
    output: Path
    force: bool
    align_clocks: bool

    def check(self) -> None:
        """Refuses early what can be refused before a capture is read, which may take minutes."""
        if self.to not in FORMATS:
            raise UsageError(f"unknown format {self.to!r}; the formats are: {', '.join(FORMATS)}")
        if self.align_clocks and self.to != "trace":
            raise UsageError("clocks can be aligned only for a trace")
        (self._file if self.to == "trace" or self._names_a_db else self._folder).check()

    def run(self, view: View, progress: Progress | None) -> list[str]:
        """Writes the selected part, and returns the warnings."""
        with writing(self.output):
            is_input = any(replaces_input(self.output, own) for own in view.inventories)
        if is_input:
            raise OutputError(
                f"{self.output}: replacing it would delete the input, or a part of it; choose another output"
            )
        runs, messages = view.runs, _repeated_captures(view)
        if untimed := [run.label for run in runs if not has_start_times(run)]:
            inputs = listed(str(own.place) for own in view.inventories)
            others = f"; leave out run {listed(untimed)} with --run" * (len(untimed) < len(runs))
            raise InputError(
                f"{inputs}: msprof op records no start times, which every format needs; "
                f"for its tables as CSV, use query --format csv{others}"
            )
        output: OutputFile | OutputFolder
        write: Writer
        if self.to == "trace":
            output, write = self._file, self._write_trace
        elif self._names_a_db and sum(len(run.selected) for run in runs) == 1:
            output, write = self._file, _write_one_db
        elif self.to == "torch":
            output, write = self._folder, partial(folders.write_ranks, self.output.name)
        else:
            output, write = self._folder, partial(folders.write_profiles, self.to)
        with output.publishing() as draft, working() as workers:
            workers.check(*(own.path for own in view.inventories), writable=draft.parent)
            written = write(runs, draft, messages.append, progress or (lambda _: None))
            if not written and not view.selection.is_all_time:
                raise nothing_in_window(max(run.extent[1] - run.zero_ns for run in runs))
        return messages

    @property
    def _names_a_db(self) -> bool:
        return (
            self.to == "db" and self.output.suffix.lower() in DB_SUFFIXES and not os.path.isdir(self.output)
        )

    @property
    def _file(self) -> OutputFile:
        # Ours look like the official ones, so none is taken for an earlier result.
        return OutputFile(self.output, "empty", None, self.force)

    @property
    def _folder(self) -> OutputFolder:
        is_own_file = layout.is_own_torch_file if self.to == "torch" else layout.is_own_file
        return OutputFolder(self.output, is_own_file, self.force)

    def _write_trace(self, runs: list[Run], path: Path, warn: Warn, progress: Progress) -> int:
        from .trace import write_trace

        is_zipped = self.output.suffix.lower() == ".gz"
        # The fastest level already makes it a tenth.
        with (
            path.open("wb") as file,
            gzip.GzipFile("", "wb", 1, file, mtime=0) if is_zipped else nullcontext(file) as stream,
        ):
            return write_trace(runs, cast(BinaryIO, stream), path, self.align_clocks, warn, progress)


def _write_one_db(runs: list[Run], path: Path, warn: Warn, progress: Progress) -> int:
    from .unified_db import write_db

    return write_db(next(runs[0].profiles()), path, warn, progress)


def _repeated_captures(view: View) -> list[str]:
    selected = {reader for run in view.runs for reader in run.selected}
    copies = view.contents.duplicates.items()
    pairs = [f"{copy.path} repeats {original.path}" for copy, original in copies if original in selected]
    return [f"a capture that is there twice is converted once: {listed(pairs, most=1)}"] if pairs else []
