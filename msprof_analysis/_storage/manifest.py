"""`manifest.json`: what an inventory holds, and everything that it does not. See docs/inventory.md."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from .._base.paths import read_at_most
from .._base.problems import Problem, Severity
from .._base.wording import cause, listed
from ..errors import InputError
from .checksums import value_crc32
from .entries import Failure, ProfileEntry, RowCount, TableEntry
from .migration import OldManifest, problems_of

MANIFEST_NAME = "manifest.json"
FORMAT = "msprof-analysis inventory"
FORMAT_VERSION = 1
MAX_MANIFEST_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Manifest:
    written_by: str
    input: str
    """Its name. Earlier releases wrote its whole path."""
    requested_tables: list[str] | None
    profiles: list[ProfileEntry]
    tables: dict[str, TableEntry]
    not_collected: list[str]
    dropped: list[RowCount]
    flagged: list[RowCount]
    problems: list[Problem]
    # The first release wrote none of these.
    selected_ranks: list[int] | None = None
    selected_devices: list[int] | None = None
    phase_seconds: dict[str, float] = field(default_factory=dict)
    changes: dict[str, list[str]] = field(default_factory=dict)
    checkpoint: dict[str, Any] = field(default_factory=dict)

    @property
    def failures(self) -> list[Failure]:
        """The errors among the problems, once for each of their tables."""
        return [
            Failure(self._worded(problem), table, problem.profile_id, problem.device_id)
            for problem in self.problems
            if problem.severity is Severity.ERROR
            for table in problem.tables or [None]
        ]

    @property
    def warnings(self) -> list[str]:
        """The warnings as text, apart from what a profile's source merely leaves open, with no file."""
        found = (p for p in self.problems if p.severity is Severity.WARNING and (p.file or not p.profile_id))
        return list(dict.fromkeys(self._worded(problem) for problem in found))

    def _worded(self, problem: Problem) -> str:
        return problem.text(self.input if problem.file == "." else "")  # The input itself may be the file.

    def as_dict(self) -> dict[str, Any]:
        """Returns the content of `manifest.json`."""
        head = {"format": FORMAT, "format_version": FORMAT_VERSION, "complete": not self.failures}
        values: dict[str, Any] = head | msgspec.to_builtins(self)
        for problem in values["problems"]:
            problem["tables"] = list(problem["tables"])
        return values | {"failures": msgspec.to_builtins(self.failures), "warnings": self.warnings}


def write_manifest(folder: Path, manifest: Manifest) -> None:
    values = manifest.as_dict()
    values["checksums"] = {key: value_crc32(value) for key, value in values.items()}
    # A path that is not valid UTF-8 holds lone surrogates, which this turns into JSON escapes.
    with (folder / MANIFEST_NAME).open("w", encoding="utf-8", errors="backslashreplace") as file:
        json.dump(values, file, indent=2, ensure_ascii=False)
        file.write("\n")
        file.flush()
        os.fsync(file.fileno())


def manifest_json(folder: Path) -> dict[str, Any] | None:
    """The manifest of `folder` in any version; None if it has none that this tool wrote."""
    path = folder / MANIFEST_NAME
    if not os.path.isfile(path):
        return None
    try:
        content = read_at_most(path, MAX_MANIFEST_BYTES, "a manifest")
        values = json.loads(content)
    except OSError as error:
        raise InputError(f"{path}: {cause(error)}") from error
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in content:
            raise InputError(
                f"{path}: not valid JSON ({error}); restore it, or export again with --force"
            ) from error
        return None
    return values if isinstance(values, dict) and values.get("format") == FORMAT else None


def read_manifest(folder: Path) -> Manifest | None:
    values = manifest_json(folder)
    if values is None:
        return None
    path = folder / MANIFEST_NAME
    if values.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {values.get('format_version')!r}, but this release reads "
            f"{FORMAT_VERSION}; upgrade msprof-analysis"
        )
    # Before the migration, which a damaged name of a key would set off.
    stored = values.get("checksums")
    checksums = stored if isinstance(stored, dict) else {}
    changed = [key for key, crc in checksums.items() if key not in values or value_crc32(values[key]) != crc]
    try:  # msgspec's own decoder would refuse the paths that are not UTF-8.
        if "problems" not in values:
            values["problems"] = msgspec.to_builtins(problems_of(msgspec.convert(values, OldManifest)))
        manifest = msgspec.convert(values, Manifest)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{path}: damaged manifest ({error})") from error
    if changed:
        raise InputError(
            f"{path}: damaged manifest (the checksum of {listed(changed)} differs); "
            'if you have edited it on purpose, delete its key "checksums"'
        )
    return manifest
