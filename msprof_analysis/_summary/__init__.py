"""One screen about a run: the finding, and the evidence for it."""

from .gather import summary
from .result import Summary

__all__ = ["Summary", "summary"]
