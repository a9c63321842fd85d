"""Finished units: those of the inventory that is being replaced, and those of an export that was killed.

Each unit's file is named for its fingerprint, so whoever writes it writes the same rows, and a file that
is there is whole. A journal lists the units that are done.
"""

import json
import os
import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from .._base.output import sync
from .._storage import Manifest, checksums_of
from .describe import relative
from .execute import Outcome, Result
from .fingerprints import Fingerprints
from .plan import Unit

Record = dict[str, Any]


class Checkpoint:
    def __init__(
        self, root: Path, folder: Path, target: Path, earlier: Manifest | None, fingerprints: Fingerprints
    ) -> None:
        self.target = target
        self._root, self._folder, self._fingerprints = root, folder, fingerprints
        self._journal, self._lock = folder / "journal.jsonl", threading.Lock()
        self._earlier: dict[str, Record] = {
            **(earlier.checkpoint.get("units", {}) if earlier else {}),
            **self._read_journal(),
        }
        self._results: dict[str, Result] = {}
        self._kept: set[str] = set()

    def _read_journal(self) -> dict[str, Record]:
        records: dict[str, Record] = {}
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else ():
            with suppress(ValueError, TypeError):  # A kill may have cut a line.
                records |= json.loads(line)
        return records

    def path(self, unit: Unit) -> Path:
        """Where the unit's rows go."""
        return self._folder / f"{self._fingerprints.of(unit)}.parquet"

    def restore(self, unit: Unit) -> bool:
        """Whether an earlier export has done the unit."""
        path = self.path(unit)
        try:
            result = msgspec.convert(self._earlier[path.stem], Result)
            if result.collected and not _is_whole(path, result):
                path.unlink(missing_ok=True)
                link(self.target / unit.file_name, path)
                if not _is_whole(path, result):
                    path.unlink()
                    return False
        except (KeyError, TypeError, ValueError, OSError, msgspec.ValidationError):
            return False
        problems = [
            replace(p, file=p.file and os.path.normpath(self._root / p.file)) for p in result.problems
        ]
        self._results[path.stem] = replace(result, problems=problems)
        self._kept.add(path.stem)
        return True

    def finish(self, *outcomes: Outcome) -> None:
        """Called from any thread. A failure is not kept, so that the next export tries again."""
        self._results.update((self._fingerprints.of(unit), result) for unit, result in outcomes)
        if record := self.records(outcomes):
            with self._lock, self._journal.open("a") as journal:
                journal.write(f"\n{json.dumps(record)}")

    def outcome(self, unit: Unit) -> Outcome:
        return Outcome(unit, self._results[self._fingerprints.of(unit)])

    def was_kept(self, unit: Unit) -> bool:
        return self._fingerprints.of(unit) in self._kept

    def assemble(self, outcomes: list[Outcome], inventory: Path) -> None:
        for unit in (unit for unit, result in outcomes if result.collected):
            (inventory / unit.file_name).parent.mkdir(exist_ok=True)
            link(self.path(unit), inventory / unit.file_name)

    def records(self, outcomes: Iterable[Outcome]) -> dict[str, Record]:
        records = {}
        for unit, result in outcomes:
            if result.is_final:
                shareable = replace(result, problems=[relative(p, self._root) for p in result.problems])
                owner = {"profile_id": unit.profile.profile_id}
                records[self._fingerprints.of(unit)] = msgspec.to_builtins(shareable) | owner
        return records


def _is_whole(path: Path, result: Result) -> bool:
    return path.exists() and checksums_of(path) == result.checksums


def link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except FileNotFoundError:
        raise
    except OSError:  # Some shared file systems have no hard links. A cut copy fails its checksum.
        shutil.copy2(source, target)
        sync(target)
