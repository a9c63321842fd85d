"""Options that take numbers such as `0,4-7`."""

import re
from typing import Any

import typer

from .._base.arguments import MOST_VALUES
from ..errors import UsageError


def numbers_option(help: str) -> Any:
    return typer.Option(metavar="N,N-M", help=help)


def numbers(values: list[str] | None) -> tuple[int, ...]:
    found: list[int] = []
    for part in (part for value in values or () for part in value.split(",")):
        match = re.fullmatch(r" *([0-9]{1,18})(?:-([0-9]{1,18}))? *", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise UsageError(f"{part!r} is no number, and no range such as 4-7")
        if len(found) + len(own := range(int(match[1]), int(match[2] or match[1]) + 1)) > MOST_VALUES:
            raise UsageError(f"with {part!r}, more than the limit of {MOST_VALUES:,} numbers are selected")
        found += own
    return tuple(found)
