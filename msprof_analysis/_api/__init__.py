"""`export`, `open`, and the inventory that users hold."""

from .opening import Inventory, Source, export, open, opened, opened_for_analysis

__all__ = ["Inventory", "Source", "export", "open", "opened", "opened_for_analysis", "processor"]
