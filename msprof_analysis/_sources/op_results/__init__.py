"""The results of `msprof op`. docs/msprof-op.md has the rules."""

from .store import BLOCKS, LAUNCHES, OpResultStore

__all__ = ["BLOCKS", "LAUNCHES", "OpResultStore"]
