"""`manifest.json`: what an inventory holds, and everything that it does not. See docs/inventory.md."""

import json
import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from .._base.problems import Problem, ProblemKind, Severity
from .._base.wording import cause
from ..errors import InputError

MANIFEST_NAME = "manifest.json"
FORMAT = "msprof-analysis inventory"
FORMAT_VERSION = 1

T = TypeVar("T")


@dataclass(frozen=True)
class ProfileEntry:
    profile_id: str
    path: str
    host: str | None
    pid: int | None
    rank: int | None
    devices: list[int]
    chip: str | None
    chip_code: int | None
    versions: dict[str, str]
    level: str | None
    source: str
    start_ns: int | None
    end_ns: int | None


@dataclass(frozen=True)
class FileEntry:
    path: str
    profile_id: str
    device_id: int | None
    rows: int


@dataclass(frozen=True)
class TableEntry:
    rows: int
    files: list[FileEntry]


@dataclass(frozen=True)
class RowCount:
    table: str
    profile_id: str
    device_id: int | None
    reason: str
    rows: int


@dataclass(frozen=True)
class Failure:
    """Something that is missing from the inventory. Without a table, it is a whole folder of the input."""

    message: str
    table: str | None = None
    profile_id: str | None = None
    device_id: int | None = None


@dataclass(frozen=True)
class Manifest:
    written_by: str
    input: str
    requested_tables: list[str] | None
    profiles: list[ProfileEntry]
    tables: dict[str, TableEntry]
    not_collected: list[str]
    dropped: list[RowCount]
    flagged: list[RowCount]
    failures: list[Failure]
    warnings: list[str]
    # The first release wrote none of these.
    selected_ranks: list[int] | None = None
    selected_devices: list[int] | None = None
    phase_seconds: dict[str, float] = field(default_factory=dict)
    changes: dict[str, list[str]] = field(default_factory=dict)
    checkpoint: dict[str, Any] = field(default_factory=dict)

    @property
    def problems(self) -> list[Problem]:
        return [
            *(
                Problem(
                    Severity.ERROR,
                    ProblemKind.FAILED,
                    f.message,
                    f.profile_id,
                    f.device_id,
                    tables=(f.table,) if f.table else (),
                )
                for f in self.failures
            ),
            *(Problem(Severity.WARNING, ProblemKind.EXPORT, warning) for warning in self.warnings),
        ]

    def as_dict(self) -> dict[str, Any]:
        head = {"format": FORMAT, "format_version": FORMAT_VERSION, "complete": not self.failures}
        return head | asdict(self)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    # A path that is not valid UTF-8 holds lone surrogates, which this turns into JSON escapes.
    with (folder / MANIFEST_NAME).open("w", encoding="utf-8", errors="backslashreplace") as file:
        json.dump(manifest.as_dict(), file, indent=2, ensure_ascii=False)
        file.write("\n")
        file.flush()
        os.fsync(file.fileno())


def manifest_json(folder: Path) -> dict[str, Any] | None:
    """The manifest of `folder` in any version; None if it has none that this tool wrote."""
    path = folder / MANIFEST_NAME
    if not os.path.isfile(path):
        return None
    try:
        content = path.read_bytes()
        values = json.loads(content)
    except OSError as error:
        raise InputError(f"{path}: {cause(error)}") from error
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in content:
            raise InputError(
                f"{path}: not valid JSON ({error}); delete the inventory and export again"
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
    try:
        return _build(
            Manifest,
            values,
            profiles=[_build(ProfileEntry, profile) for profile in values["profiles"]],
            tables={
                name: TableEntry(int(table["rows"]), [_build(FileEntry, file) for file in table["files"]])
                for name, table in values["tables"].items()
            },
            dropped=[_build(RowCount, count) for count in values["dropped"]],
            flagged=[_build(RowCount, count) for count in values["flagged"]],
            failures=[_build(Failure, failure) for failure in values["failures"]],
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: damaged manifest ({type(error).__name__}: {error})") from error


def _build(entry: type[T], values: dict[str, Any], **nested: Any) -> T:
    """Unknown keys are skipped, and later ones have defaults, so that one format version can gain some."""
    return entry(**{f.name: values[f.name] for f in fields(entry) if f.name in values} | nested)  # type: ignore[arg-type]
