"""`op_summary*.csv` and `kernel_details.csv`, as written or after a spreadsheet. See docs/csv.md."""

from .headers import ROWS
from .store import CsvStore

__all__ = ["ROWS", "CsvStore"]
