"""Turn Ascend NPU profiler captures into an exact Parquet inventory.

The public surface is the names below, `msprof_analysis.processors` and `msprof_analysis.errors`.
"""

from typing import TYPE_CHECKING, Any

from ._version import __version__

if TYPE_CHECKING:
    from ._api import Inventory, export, open

__all__ = ["Inventory", "__version__", "export", "open"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` and `--version` do not wait for pyarrow and SQLAlchemy.
    if name in __all__:
        from . import _api

        return getattr(_api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
