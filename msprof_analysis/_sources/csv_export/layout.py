"""How a file is written: its encoding, its separator, and where its header is."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TextIO

from ..._base.problems import FileError
from ..._base.text import KEEP_CUT, NOT_TEXT, codec_of_part
from ..._base.wording import cause, listed
from .form import Form, Header, Holds

EPOCH_TIME = re.compile(r"\s*[0-9]{16}(\.[0-9]*)?\s*")

_SEPARATORS = ",;\t|"
_LONGEST_LINE = 2**24
_BLOCK_BYTES = 2**20
_HEAD_CHARACTERS = 65_536
_MOST_LINES_ABOVE = 100
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Layout:
    path: Path
    form: Form
    encoding: str
    newline: str | None
    separator: str
    header_line: int
    headers: list[Header]

    @cached_property
    def fewest_cells(self) -> int:
        """A row may lack those under an empty header, and those that repeat."""
        return 1 + max(
            at for at, header in enumerate(self.headers) if header.text and not header.column.repeats
        )

    @cached_property
    def columns(self) -> dict[str, Header]:
        return {header.name: header for header in self.headers if header.name}

    def position(self, name: str) -> int:
        return self.headers.index(self.columns[name])

    @contextmanager
    def below_header(self) -> Iterator[TextIO]:
        with (
            _reading(self.path),
            self.path.open(encoding=self.encoding, errors=KEEP_CUT, newline=self.newline) as file,
        ):
            for number in range(self.header_line):
                self.rest_of_line(file, number + 1)
            yield file

    def rest_of_line(self, file: TextIO, number: int, begun: int = 0) -> str:
        """Of the line with this number, of which `begun` characters have been read."""
        rest = file.readline(_LONGEST_LINE - begun + 1)
        if begun + len(rest.removesuffix("\n")) > _LONGEST_LINE:
            raise FileError(
                self.path, f"line {number:,} is longer than the limit of {_LONGEST_LINE:,} characters"
            )
        return rest


def layout_of(path: Path, form: Form) -> Layout:
    with _reading(path):
        encoding = codec_of_part(_sample(path), path)
        with path.open(encoding=encoding, errors=KEEP_CUT, newline="") as file:
            head = file.read(_HEAD_CHARACTERS)
    if "\0" in head[:16]:
        raise FileError(path, NOT_TEXT)
    # A lone CR ends lines only if it ends the first. Elsewhere it can be part of a name.
    line_end, newline = ("\n", "\n") if re.match(r"[^\r\n]*\r*\n", head) else ("\r\n?|\n", None)
    lines = re.split(line_end, head)[:_MOST_LINES_ABOVE]
    fewest_missing = [column.headers for column in form.required.values()]
    for number, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            headers = form.parse_headers(cells_of(line, separator, padded=True))
            names = {header.name for header in headers}
            missing = [column.headers for name, column in form.required.items() if name not in names]
            if not missing:
                layout = Layout(path, form, encoding, newline, separator, number, headers)
                _check(layout, lines[: number - 1])
                return layout
            fewest_missing = min(fewest_missing, missing, key=len)
    raise FileError(path, _why_no_header(form, head, fewest_missing))


def unknown_unit(path: Path, header: Header) -> FileError:
    *others, last = (
        f"({unit.upper() if header.holds is Holds.SIZE else unit})" for unit in header.holds.units
    )
    return FileError(path, f"the unit of {header.text!r} is unknown; end it in {', '.join(others)} or {last}")


def cells_of(line: str, separator: str, *, padded: bool = False) -> list[str]:
    """No cells if the line cannot be split."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=padded))
    except csv.Error:
        return []


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(path, cause(error)) from error
    except UnicodeError as error:
        raise FileError(path, NOT_TEXT) from error


def _sample(path: Path) -> bytes:
    """Returns the first block that is not plain ASCII, if any, so that a large file is never held whole."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            if file.tell() == len(block) and block.startswith(_WORKBOOK_MAGIC):
                raise FileError(path, "an Excel workbook or an archive, not a CSV; use the original file")
            if not block.isascii():
                return block + file.read(_BLOCK_BYTES)
    return b""


def _check(layout: Layout, lines_above: list[str]) -> None:
    names = Counter(header.name for header in layout.headers if header.name)
    if repeated := [header.text for header in layout.headers if header.name and names[header.name] > 1]:
        raise FileError(layout.path, f"several columns mean the same ({listed(repeated)}); keep one")
    for header in layout.columns.values():
        if header.holds.units and header.unit not in header.holds.units:
            raise unknown_unit(layout.path, header)
    if any(EPOCH_TIME.fullmatch(cell) for line in lines_above for cell in line.split(layout.separator)):
        raise FileError(layout.path, f"rows above the header in line {layout.header_line}; move it up")


def _why_no_header(form: Form, head: str, missing: list[str]) -> str:
    if not head.strip():
        return "empty"
    first_line = head.strip().splitlines()[0]
    return f"{form.unlike}: no column {'; no '.join(missing)} (it begins with {first_line[:60]!r})"
