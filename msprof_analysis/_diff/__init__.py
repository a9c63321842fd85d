"""Why one run is faster than another, and many runs side by side. docs/diff.md has the method."""

from .api import diff, diff_selected
from .result import Diff

__all__ = ["Diff", "diff", "diff_selected"]
