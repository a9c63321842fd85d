"""The inventory on disk: its manifest, its Parquet files, and how it is published and read."""

from .manifest import Manifest, ProfileEntry, RowCount, read_manifest
from .parquet import write_table_file
from .reader import TableFile

__all__ = ["Manifest", "ProfileEntry", "RowCount", "TableFile", "read_manifest", "sql", "write_table_file"]
