"""The settings without which a stream cannot be decoded."""

import re

from ..._base.problems import FileError
from ..metadata import Record


class NotSet(FileError):
    """Its table has no rows, and a warning. A setting that is there but garbled fails the table."""


def require(record: Record, *keys: str) -> None:
    for key in keys:
        value = record.values.get(key)
        if (value.strip() if isinstance(value, str) else value) in (None, "", []):
            raise NotSet(record.path, f"{key} is missing or empty")


def listed_events(settings: Record, key: str, part: str = "") -> list[int]:
    """In the order of the counters. A setting for several units has a named `part` for each."""
    require(settings, key)
    lists = re.sub(r"\s", "", settings.text(key) or "").split(";")
    if (own := next((own for own in lists if own.startswith(part)), None)) is None:
        raise NotSet(settings.path, f"{key} has no part {part.rstrip(':')}")
    words = own.removeprefix(part).rstrip(",").split(",")
    if not all(re.fullmatch("(0x)?[0-9a-f]{1,8}", word, re.IGNORECASE) for word in words):
        raise FileError(settings.path, f"{key} is no list of event numbers")
    return [int(word, 16) for word in words]
