"""The results of `msprof op`. See docs/inputs.md."""

from .store import BLOCKS, LAUNCHES, OpResultStore

__all__ = ["BLOCKS", "LAUNCHES", "OpResultStore"]
