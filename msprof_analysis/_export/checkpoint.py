"""Finished units: those of the inventory that is being replaced, and those of an export that was killed.

Each unit's file is named for its fingerprint, so whoever writes it writes the same rows, and a file that
is there is whole. A journal lists the units that are done.
"""

import json
import os
import shutil
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._base.output import sync
from .._processors.ledger import Ledger
from .._storage.manifest import MANIFEST_NAME, Manifest, read_manifest
from .._tables.model import Reason
from ..errors import InputError
from .execute import Outcome
from .fingerprints import Fingerprints
from .plan import Unit

Record = dict[str, Any]


def earlier_manifest(target: Path) -> Manifest | None:
    try:
        return read_manifest(target)
    except InputError:
        return None  # Of another format version; nothing of it is kept.


class Checkpoint:
    def __init__(
        self, folder: Path, target: Path, earlier: Manifest | None, fingerprints: Fingerprints
    ) -> None:
        self.target = target
        self._folder, self._fingerprints = folder, fingerprints
        self._journal, self._lock = folder / "journal.jsonl", threading.Lock()
        self._earlier: dict[str, Record] = {
            **(earlier.checkpoint.get("units", {}) if earlier else {}),
            **self._read_journal(),
        }
        self._outcomes: dict[str, Outcome] = {}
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
            record = self._earlier[path.stem]
            outcome = _outcome(unit, record)
            if outcome.collected and not path.exists():
                published = self.target / unit.file_name
                if published.stat().st_mtime_ns > (self.target / MANIFEST_NAME).stat().st_mtime_ns:
                    return False  # Someone has changed it since.
                _link(published, path)
            if outcome.collected and path.stat().st_size != record["bytes"]:
                return False
        except (KeyError, TypeError, ValueError, OSError):
            return False
        self._outcomes[path.stem] = outcome
        self._kept.add(path.stem)
        return True

    def finish(self, outcome: Outcome) -> None:
        """Called from any thread. A failure is not kept, so that the next export tries again."""
        key = self._fingerprints.of(outcome.unit)
        self._outcomes[key] = outcome
        if not outcome.failures:
            with self._lock, self._journal.open("a") as journal:
                journal.write(f"\n{json.dumps(self.records([outcome]))}")

    def outcome(self, unit: Unit) -> Outcome:
        return self._outcomes[self._fingerprints.of(unit)]

    def was_kept(self, unit: Unit) -> bool:
        return self._fingerprints.of(unit) in self._kept

    def assemble(self, outcomes: list[Outcome], inventory: Path) -> None:
        for unit in (outcome.unit for outcome in outcomes if outcome.collected):
            (inventory / unit.file_name).parent.mkdir(exist_ok=True)
            _link(self.path(unit), inventory / unit.file_name)

    def records(self, outcomes: list[Outcome]) -> dict[str, Record]:
        paths = ((outcome, self.path(outcome.unit)) for outcome in outcomes if not outcome.failures)
        return {path.stem: _record(outcome, path) for outcome, path in paths}


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except FileNotFoundError:
        raise
    except OSError:  # Some shared file systems have no hard links. A cut copy fails the check of its size.
        shutil.copy2(source, target)
        sync(target)


def _record(outcome: Outcome, path: Path) -> Record:
    ledger = outcome.ledger
    record = {
        "bytes": path.stat().st_size if outcome.collected else 0,
        "rows": outcome.rows,
        "dropped": [[*reason, rows] for reason, rows in sorted(ledger.dropped.items())],
        "flagged": [[*reason, rows] for reason, rows in sorted(ledger.flagged.items())],
        "unreadable_cells": dict(ledger.unreadable_cells),
        "notes": ledger.notes,
    }
    return {name: value for name, value in record.items() if value}


def _outcome(unit: Unit, record: Record) -> Outcome:
    def counts(kind: str) -> Counter[Reason]:
        return Counter({Reason(name, warning): int(rows) for name, warning, rows in record.get(kind, ())})

    cells: Counter[str] = Counter(record.get("unreadable_cells", {}))
    ledger = Ledger(counts("dropped"), counts("flagged"), cells, list(record.get("notes", ())))
    return Outcome(unit, int(record.get("rows", 0)), ledger, collected="bytes" in record)
