"""`export`, `open`, and the inventory that users hold. The submodules named here are slow to import."""

from .inventory import Inventory, place_of
from .opening import Source, export, exported_ahead, open, opened, with_warning

__all__ = [
    "Inventory",
    "Source",
    "analyses",
    "display",
    "export",
    "exported_ahead",
    "open",
    "opened",
    "place_of",
    "processor",
    "query",
    "with_warning",
]
