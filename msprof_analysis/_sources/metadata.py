"""The small JSON and `key: value` files beside a capture's data."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from .._base.problems import FileError
from .._base.text import codec_of
from .._base.wording import cause

MAX_METADATA_BYTES = 16 * 2**20


def read_text(path: Path) -> str:
    try:
        if not path.is_file():
            raise FileError(path, "not a regular file")
        with path.open("rb") as file:
            data = file.read(MAX_METADATA_BYTES + 1)
    except OSError as error:
        raise FileError(path, cause(error)) from error
    if len(data) > MAX_METADATA_BYTES:
        raise FileError(path, f"larger than the limit of {MAX_METADATA_BYTES >> 20} MiB for metadata")
    return data.decode(codec_of(data, path))


@dataclass(frozen=True)
class Record:
    """The keys of one metadata file. The profiler writes a number as a string or as a number."""

    path: Path
    values: Mapping[str, Any]

    @classmethod
    def from_json(cls, path: Path) -> "Record":
        try:
            values = json.loads(read_text(path), parse_float=str, parse_int=str)
        except (ValueError, RecursionError) as error:
            raise FileError(path, f"not valid JSON ({error})") from error
        if not isinstance(values, dict):
            raise FileError(path, "not a JSON object")
        return cls(path, values)

    @classmethod
    def from_log(cls, path: Path) -> "Record":
        pairs = (line.partition(":") for line in read_text(path).splitlines())
        return cls(path, {key.strip(): value for key, _, value in pairs})

    def entry(self, key: str, position: int) -> "Record":
        """One object of the list under `key`."""
        entries = self.values.get(key)
        if not (isinstance(entries, list) and entries and isinstance(entries[position], dict)):
            raise FileError(self.path, f"{key} is missing or empty")
        return Record(self.path, entries[position])

    def text(self, key: str) -> str | None:
        """None if the key is absent or empty."""
        value = self.values.get(key)
        return (value.strip() or None) if isinstance(value, str) else None

    def number(self, key: str) -> Decimal:
        text = self.text(key)
        if text is None:
            raise FileError(self.path, f"{key} is missing, empty or not a number")
        try:
            number = Decimal(text)
            if -(2**63) < number < 2**63:
                return number
        except InvalidOperation:
            pass
        raise FileError(self.path, f"{key} is {text[:40]!r}, not a number within 64 bits")

    def integer(self, key: str) -> int:
        number = self.number(key)
        if number != number.to_integral_value():
            raise FileError(self.path, f"{key} is {number}, not a whole number")
        return int(number)

    def count(self, key: str) -> int:
        if (number := self.integer(key)) < 0:
            raise FileError(self.path, f"{key} is negative")
        return number

    def frequency(self, key: str) -> float:
        if (mhz := float(self.number(key))) < 1e-6:
            raise FileError(self.path, f"{key} is {self.text(key)}, not a frequency")
        return mhz
