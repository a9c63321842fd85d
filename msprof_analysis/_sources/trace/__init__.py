"""Trace JSON."""

from collections.abc import Iterator

from ..discovery import Capture
from ..formats import Format
from ..store import Store


class TraceStore:
    @classmethod
    def find(cls, format: Format, capture: Capture) -> Iterator[Store]:
        return iter(())
