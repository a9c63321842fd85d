"""One HTML file about a run. Python chooses what it shows, and the scripts in `assets/` draw that."""

from .write import report, report_file

__all__ = ["blocks", "page", "report", "report_file"]
