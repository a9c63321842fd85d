"""Why one run is faster than another, and many runs side by side. See docs/compare.md#diff."""

from .api import diff, diff_selected
from .result import Diff

__all__ = ["Diff", "diff", "diff_selected"]
