"""What all findings share."""

from typing import NamedTuple

from .._base.records import Record
from .._base.wording import shortened
from .._view import Identity

WORTH_SAYING = 0.05


class Finding(NamedTuple):
    cause: str
    share: float
    """Of the window of its device."""
    text: str
    evidence: list[str]
    device: Identity | None = None
    """None if it is about several, or one that is not in the input."""
    kernel: Record | None = None
    """The row of `Details.kernels` that it is about."""


def name(text: object, width: int = 48) -> str:
    return shortened(text, width) if isinstance(text, str) else "(unnamed)"


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def rate(bytes_per_s: float) -> str:
    """Decimal, as links are rated."""
    return f"{bytes_per_s / 1e9:,.3g} GB/s" if bytes_per_s < 999.5e9 else f"{bytes_per_s / 1e9:,.0f} GB/s"
