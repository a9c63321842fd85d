"""The regression gate. docs/regression.md has its rules."""

from .api import baseline, compare, compare_selected, write_baseline
from .result import Comparison
from .settings import load_settings

__all__ = ["Comparison", "baseline", "compare", "compare_selected", "load_settings", "write_baseline"]
