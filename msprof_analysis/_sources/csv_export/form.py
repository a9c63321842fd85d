"""What the headers of a kind of file stand for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

NULL_WORDS = ("", "N/A", "n/a", "#N/A")
DECIMALS_OF_NS = {"ns": 0, "us": 3, "ms": 6}
BYTES = {"b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30}


class Holds(Enum):
    """Times arrive as whole nanoseconds and sizes as whole bytes, whatever the unit in the header."""

    TEXT = auto()
    INTEGER = auto()
    REAL = auto()
    INSTANT = auto()
    DURATION = auto()
    SIZE = auto()

    @property
    def units(self) -> Mapping[str, int]:
        return {Holds.INSTANT: DECIMALS_OF_NS, Holds.DURATION: DECIMALS_OF_NS, Holds.SIZE: BYTES}.get(
            self, {}
        )


class Column(NamedTuple):
    holds: Holds
    headers: str
    """Those that it has had, joined by ` or `. They are compared by their letters and digits alone."""
    is_required: bool = False
    unit: str = ""
    """That of a header without one."""
    repeats: bool = False
    """Whether it comes any number of times, at the end of a row that may lack some. Each gets a number."""
    wraps: bool = False
    """Whether the writer may have subtracted the wrong way round, in unsigned 64 bits."""


class Header(NamedTuple):
    text: str
    label: str
    """In lower case, and without the unit."""
    unit: str
    name: str | None = None
    """None if the column is not read."""
    column: Column = Column(Holds.TEXT, "")
    is_known: bool = True

    @property
    def holds(self) -> Holds:
        return self.column.holds

    def named(self, name: str, holds: Holds) -> "Header":
        return self._replace(name=name, column=Column(holds, self.text), is_known=True)


@dataclass(frozen=True)
class Form:
    """A kind of file."""

    unlike: str
    """What a message says of another, as in "not a task_time file"."""
    table: str
    """The one from which a lost line counts as dropped."""
    columns: Mapping[str, Column]
    ignored: str = ""
    """The headers of what other columns imply, joined by ` or `."""
    name_others: Callable[[list[Header]], list[Header]] | None = None
    """Is given all headers, and names those of the unknown ones that are to be read."""
    null_words: tuple[str, ...] = NULL_WORDS

    @cached_property
    def required(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if column.is_required}

    @cached_property
    def _names(self) -> dict[str, str | None]:
        spellings = [(None, self.ignored), *((name, own.headers) for name, own in self.columns.items())]
        return {"": None} | {
            _letters(_label_and_unit(text)[0]): name
            for name, texts in spellings
            for text in texts.split(" or ")
        }

    def parse_headers(self, cells: Sequence[str]) -> list[Header]:
        headers, seen = [], Counter[str]()
        for text in map(str.strip, cells):
            label, unit = _label_and_unit(text)
            if name := self._names.get(_letters(label)):
                column = self.columns[name]
                numbered = f"{name}_{seen[name]}" if column.repeats else name
                headers.append(Header(text, label, unit or column.unit, numbered, column))
                seen[name] += 1
            else:
                headers.append(Header(text, label, unit, is_known=_letters(label) in self._names))
        return self.name_others(headers) if self.name_others else headers


def _label_and_unit(text: str) -> tuple[str, str]:
    plain = unicodedata.normalize("NFKC", text).lower().replace("\N{GREEK SMALL LETTER MU}", "u")
    label, _, bracketed = (part.strip() for part in plain.partition("("))
    inside, _, rest = bracketed.partition(")")
    if len(_letters(inside)) > len("percent"):  # No unit, as in `Communication(Not Overlapped)`.
        return f"{label} {inside}", rest.strip("() ")
    return label, bracketed.rstrip(") ")


def _letters(label: str) -> str:
    return re.sub(r"[\W_]", "", label)
