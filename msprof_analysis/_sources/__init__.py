"""Everything that opens a capture. The readers are slow to load, so none is imported here."""

from .exports import CSV_SUFFIXES, DB_SUFFIXES, FRAMEWORK_OUTPUT, MSPROF_OUTPUT

__all__ = ["CSV_SUFFIXES", "DB_SUFFIXES", "FRAMEWORK_OUTPUT", "MSPROF_OUTPUT", "unified_db"]
