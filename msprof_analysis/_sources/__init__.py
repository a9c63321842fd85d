"""Everything that opens a capture. The readers are slow to load, so none is imported here."""

from .formats import (
    CSV_SUFFIXES,
    DB_SUFFIXES,
    FRAMEWORK_OUTPUT,
    MSPROF_OUTPUT,
    SOURCES,
    TRACE_SUFFIXES,
    check_source,
)

__all__ = [
    "CSV_SUFFIXES",
    "DB_SUFFIXES",
    "FRAMEWORK_OUTPUT",
    "MSPROF_OUTPUT",
    "SOURCES",
    "TRACE_SUFFIXES",
    "archives",
    "check_source",
    "choice",
    "csv_export",
    "discovery",
    "exports",
    "folder",
    "framework",
    "op_results",
    "parser_table",
    "profile",
    "separation",
    "sqlite_file",
    "store",
    "text_export",
    "trace",
    "unified_db",
]
