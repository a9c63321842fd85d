"""The inventory on disk: its manifest, its Parquet files, and how it is published and read."""

from .checksums import Checksums, checksums_of
from .entries import Failure, FileEntry, ProfileEntry, RowCount, TableEntry
from .manifest import MANIFEST_NAME, Manifest, manifest_json, read_manifest, write_manifest
from .parquet import write_table_file
from .publish import LossError, check_replaceable, publishing
from .reader import TableFile

__all__ = [
    "MANIFEST_NAME",
    "Checksums",
    "Failure",
    "FileEntry",
    "LossError",
    "Manifest",
    "ProfileEntry",
    "RowCount",
    "TableEntry",
    "TableFile",
    "check_replaceable",
    "checksums_of",
    "manifest_json",
    "publishing",
    "read_manifest",
    "sql",
    "write_manifest",
    "write_table_file",
]
