"""CRC-32 of an inventory's files. It finds any flipped bit, at some gigabytes a second."""

import json
import os
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

_CHUNK_BYTES = 2**20
_TAIL_BYTES = 8  # The length of the footer, and "PAR1".


class Checksums(NamedTuple):
    crc32: int
    footer_crc32: int
    """Lets the schema and the statistics be trusted without reading the rows."""


def checksums_of(path: Path) -> Checksums:
    """Those of a Parquet file."""
    with path.open("rb") as file:
        return Checksums(file_crc32(file), footer_crc32(file))


def file_crc32(file: BinaryIO, start: int = 0) -> int:
    file.seek(start)
    crc = 0
    while chunk := file.read(_CHUNK_BYTES):
        crc = zlib.crc32(chunk, crc)
    return crc


def footer_crc32(file: BinaryIO) -> int:
    tail = file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    return file_crc32(file, max(tail - int.from_bytes(file.read(4), "little"), 0))


def value_crc32(value: object) -> int:
    """That of a JSON value, however its text is laid out."""
    return zlib.crc32(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())
