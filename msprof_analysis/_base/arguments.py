"""Arguments as users give them in Python, where nothing has checked their types."""

from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Integral
from typing import Any

from ..errors import UsageError

MOST_VALUES = 2**20


def several(name: str, value: Any, kind: Any, one: str) -> tuple[Any, ...]:
    """The values of an argument that takes one of a `kind`, which `one` describes, or any number of them."""
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    is_several = is_several and getattr(value, "ndim", 1) == 1  # A DataFrame would give its column names.
    values = tuple(islice(value, MOST_VALUES + 1)) if is_several else (value,)
    if len(values) > MOST_VALUES:
        raise UsageError(f"{name} takes at most {MOST_VALUES:,} values")
    for own in values:
        if not isinstance(own, kind) or isinstance(own, bool):
            raise UsageError(f"{name} takes {one}, or a list of them, not {_shown(own)}")
    return values


def check_progress(progress: object) -> None:
    if progress is not None and not callable(progress):
        raise UsageError(f"progress takes a function of the share that is done, not {_shown(progress)}")


def _shown(value: object) -> str:
    return f"{value!r:.60}" if isinstance(value, str | int | float | None) else type(value).__name__


def check_top(top: object) -> None:
    if top is not None and (not isinstance(top, Integral) or isinstance(top, bool) or top < 1):
        raise UsageError(f"top takes a whole number from 1, not {top!r}")
