"""Everything that opens a capture. The readers are slow to load, so none is imported here."""

from .formats import CSV_SUFFIXES, DB_SUFFIXES, FRAMEWORK_OUTPUT, MSPROF_OUTPUT, SOURCES, check_source

__all__ = [
    "CSV_SUFFIXES",
    "DB_SUFFIXES",
    "FRAMEWORK_OUTPUT",
    "MSPROF_OUTPUT",
    "SOURCES",
    "check_source",
    "choice",
    "csv_export",
    "discovery",
    "folder",
    "framework",
    "parser_table",
    "profile",
    "separation",
    "store",
    "unified_db",
]
