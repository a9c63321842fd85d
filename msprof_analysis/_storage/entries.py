"""The entries of a manifest."""

from dataclasses import dataclass, field

from .._base.setup import Setup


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
    setup: Setup = field(default_factory=Setup)
    has_start_times: bool = True
    """False for a result of `msprof op`."""
    frequency_mhz: float | None = None
    """Of the cores, from a source that states one in place of samples."""


@dataclass(frozen=True)
class FileEntry:
    path: str
    profile_id: str
    device_id: int | None
    rows: int
    source: str | None = None
    """That of its rows. Earlier releases recorded neither it nor the checksums."""
    crc32: int | None = None
    footer_crc32: int | None = None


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
