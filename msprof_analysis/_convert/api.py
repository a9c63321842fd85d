"""`convert`."""

import gzip
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

from .._analysis.ranks.clocks import offsets_by_profile
from .._api import Inventory, Source, opened_for_analysis
from .._base.output import OutputFile, OutputFolder
from .._base.paths import user_path
from .._base.wording import printable
from .._sources import DB_SUFFIXES, MSPROF_OUTPUT
from .._tables.workload import OPS
from .._view.profile import ProfileRows, profiles_of
from ..errors import CaptureWarning, OutputError, UsageError
from . import layout

FORMATS = ("csv", "trace", "db")
Progress = Callable[[float], None]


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
) -> Path:
    """Write a run in a format that other tools read. What the format cannot hold gives a `CaptureWarning`.

    Args:
        source: An inventory, its path, or anything that `export` takes.
        to: "csv" for msprof's CSV files, "trace" for Chrome trace JSON, or "db" for the unified db.
        output: For csv a folder. For a trace a file, gzipped if its name ends in `.gz`. For db a file if its
            name ends in `.db` and there is one profile, and else a folder.
        steps, ranks, devices, start_ms, end_ms: Cut a trace down. The times count from its origin.
        align_clocks: In a trace, shift each host by its estimated clock offset.
        force: Replace what is there. A folder is replaced only if it holds nothing but such files.
        progress: Called with the share of the work done, from 0 to 1.
    """
    cut = {
        "steps": tuple(steps),
        "ranks": tuple(ranks),
        "devices": tuple(devices),
        "start_ms": start_ms,
        "end_ms": end_ms,
    }
    job = Conversion(to, user_path(output), force, cut, align_clocks)
    job.check()
    for message in job.run(opened_for_analysis(source), progress):
        warnings.warn(printable(message), CaptureWarning, stacklevel=2)
    return job.output


@dataclass(frozen=True)
class Conversion:
    to: str
    output: Path
    force: bool
    cut: dict[str, Any]
    """The fields of a trace's `Selection`."""
    align_clocks: bool

    def check(self) -> None:
        """Refuses early what can be refused before a capture is read, which may take minutes."""
        if self.to not in FORMATS:
            raise UsageError(f"unknown format {self.to!r}; the formats are: {', '.join(FORMATS)}")
        if self.to != "trace" and (
            self.align_clocks or any(value not in ((), None) for value in self.cut.values())
        ):
            raise UsageError("steps, ranks, devices, times and aligned clocks can be chosen only for a trace")
        is_file = self.to == "trace" or (self._names_a_db and not os.path.isdir(self.output))
        (self._file if is_file else self._folder).check()

    def run(self, inventory: Inventory, progress: Progress | None) -> list[str]:
        """Returns the warnings."""
        for place in (inventory.path, Path(inventory._manifest.input)):
            if os.path.exists(place) and place.resolve().is_relative_to(self.output.resolve()):
                raise OutputError(
                    f"{self.output}: replacing it would delete the input; choose another output"
                )
        progress = progress or (lambda _: None)
        if self.to == "trace":
            return self._trace(inventory, progress)
        is_single = len(inventory._manifest.profiles) == 1
        if self._names_a_db and is_single and not os.path.isdir(self.output):
            from .unified_db import write_db

            with self._file.publishing() as draft:
                return write_db(next(profiles_of(inventory)), draft, progress)
        with self._folder.publishing() as draft:
            return list(self._each_profile(inventory, draft, progress))

    @property
    def _names_a_db(self) -> bool:
        return self.to == "db" and self.output.suffix.lower() in DB_SUFFIXES

    @property
    def _file(self) -> OutputFile:
        # Ours look like the official ones, so none is taken for an earlier result.
        return OutputFile(self.output, "empty", lambda _: False, self.force)

    @property
    def _folder(self) -> OutputFolder:
        return OutputFolder(self.output, layout.is_own_file, self.force)

    def _trace(self, inventory: Inventory, progress: Progress) -> list[str]:
        from .trace import Selection, write_trace

        offsets = offsets_by_profile(inventory) if self.align_clocks else {}
        with self._file.publishing() as draft, draft.open("wb") as file:
            is_zipped = self.output.suffix.lower() == ".gz"
            # The fastest level already makes it a tenth.
            with gzip.GzipFile("", "wb", 1, file, mtime=0) if is_zipped else nullcontext(file) as stream:
                return write_trace(
                    inventory, cast(BinaryIO, stream), Selection(**self.cut), offsets, progress
                )

    def _each_profile(self, inventory: Inventory, root: Path, progress: Progress) -> Iterator[str]:
        stamp, count = time.strftime("%Y%m%d%H%M%S"), len(inventory._manifest.profiles)
        for number, profile in enumerate(profiles_of(inventory)):

            def advance(share: float, done: int = number) -> None:
                progress((done + share) / count)

            is_flat = count == 1 and self.to == "csv"
            folder = root if is_flat else layout.profile_folder(root, number + 1, profile.entry, stamp)
            messages = self._write(profile, folder, is_flat, stamp, advance)
            yield from (
                f"{profile.entry.profile_id}: {message}" if count > 1 else message for message in messages
            )

    def _write(
        self, profile: ProfileRows, folder: Path, is_flat: bool, stamp: str, progress: Progress
    ) -> list[str]:
        if self.to == "db":
            from .unified_db import write_db

            (path := folder / f"msprof_{stamp}.db").touch()
            return write_db(profile, path, progress)
        from .csv_files import write_csv

        if not is_flat:
            (folder / "analyze").mkdir()  # Without it, the cluster analysis skips a rank that has no db.
            (folder := folder / MSPROF_OUTPUT).mkdir()
        unknown = ["the device is not known, and is written as 0"] * (
            not profile.entry.devices and profile.has(OPS)
        )
        return [*write_csv(profile, folder, stamp, progress), *unknown]
