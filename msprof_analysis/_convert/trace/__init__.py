"""An inventory as Chrome trace JSON, for Perfetto and MindStudio Insight. See docs/convert-trace.md."""

from .write import write_trace

__all__ = ["write_trace"]
