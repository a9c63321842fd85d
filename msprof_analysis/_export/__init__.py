"""An export from end to end: plan, make the files that are not there yet, describe them, publish."""

from .in_memory import export_table
from .pipeline import Options, default_output, export_inventory

__all__ = ["Options", "default_output", "export_inventory", "export_table"]
