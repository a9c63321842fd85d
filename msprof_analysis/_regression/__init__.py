"""The regression gate. docs/regression.md has its rules."""

from .api import baseline, compare
from .result import Comparison

__all__ = ["Comparison", "baseline", "compare"]
