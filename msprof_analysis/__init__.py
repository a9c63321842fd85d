"""Turn Ascend NPU profiler captures into an exact Parquet inventory.

A `source` is an `Inventory`, or anything that `open` takes. A wrong argument raises a `UsageError` that says
what is taken. A result that lacks a failed part always comes with a `CaptureWarning`; to make that an error,
call `warnings.simplefilter("error", CaptureWarning)`. Names that begin with an underscore are private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._base.version import __version__

if TYPE_CHECKING:
    from . import analysis, errors, processors
    from ._advice import Advice, advise, what_if
    from ._api import Inventory, export, open
    from ._convert import convert
    from ._diff import Diff, diff
    from ._regression import Comparison, baseline, compare
    from ._report import report
    from ._summary import Summary, summary

__all__ = [
    "Advice",
    "Comparison",
    "Diff",
    "Inventory",
    "Summary",
    "__version__",
    "advise",
    "analysis",
    "baseline",
    "compare",
    "convert",
    "diff",
    "errors",
    "export",
    "open",
    "processors",
    "report",
    "summary",
    "what_if",
]

_HOMES = {
    "_advice": ("Advice", "advise", "what_if"),
    "_api": ("Inventory", "export", "open"),
    "_convert": ("convert",),
    "_diff": ("Diff", "diff"),
    "_regression": ("Comparison", "baseline", "compare"),
    "_report": ("report",),
    "_summary": ("Summary", "summary"),
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` and `--version` do not wait for pyarrow and pandas.
    if name in ("analysis", "errors", "processors"):
        return importlib.import_module(f".{name}", __name__)
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
