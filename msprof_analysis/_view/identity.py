"""Which device a result is about."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Identity(NamedTuple):
    """The columns with which every result about a device begins."""

    profile_id: str
    rank: int | None
    device_id: int | None
    run: str

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Identity":
        return cls(*(row[name] for name in cls._fields))
