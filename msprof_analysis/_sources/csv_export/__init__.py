"""The CSV files of an export, as written or after a spreadsheet. See docs/inputs.md."""

from .damage import Damage
from .form import NULL_WORDS, Column, Form, Header, Holds
from .op_summary import ROWS, CsvStore
from .sheet import Sheet
from .store import SheetStore

__all__ = [
    "NULL_WORDS",
    "ROWS",
    "Column",
    "CsvStore",
    "Damage",
    "Form",
    "Header",
    "Holds",
    "Sheet",
    "SheetStore",
]
