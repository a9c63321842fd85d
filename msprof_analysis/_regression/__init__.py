"""The regression gate. See docs/compare.md."""

from .api import baseline, compare, compare_selected, unjudged, write_baseline
from .baseline_file import looks_like_baseline
from .forms import is_junit, is_markdown
from .result import Comparison
from .settings import load_settings

__all__ = [
    "Comparison",
    "baseline",
    "compare",
    "compare_selected",
    "is_junit",
    "is_markdown",
    "load_settings",
    "looks_like_baseline",
    "unjudged",
    "write_baseline",
]
