"""An inventory as Chrome trace JSON, for Perfetto and MindStudio Insight. See docs/convert.md."""

from .official import write_official_trace
from .write import write_trace

__all__ = ["write_official_trace", "write_trace"]
