"""`export`, `open`, and the inventory that users hold. The submodules named here are slow to import."""

from .inventory import Inventory
from .opening import Source, export, open, opened, with_warning

__all__ = [
    "Inventory",
    "Source",
    "analyses",
    "display",
    "export",
    "open",
    "opened",
    "processor",
    "query",
    "with_warning",
]
