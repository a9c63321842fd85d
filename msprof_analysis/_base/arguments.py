"""Arguments as users give them in Python, where nothing has checked their types."""

from collections.abc import Iterable
from typing import Any

from ..errors import UsageError


def several(name: str, value: Any, kind: Any, one: str) -> tuple[Any, ...]:
    """The values of an argument that takes one of a `kind`, which `one` describes, or any number of them."""
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    values = tuple(value) if is_several else (value,)
    for own in values:
        if not isinstance(own, kind) or isinstance(own, bool):
            raise UsageError(f"{name} takes {one}, or a list of them, not {own!r:.60}")
    return values
