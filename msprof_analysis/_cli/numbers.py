"""Options that take numbers such as `0,4-7`."""

import re
from typing import Any

import typer

from ..errors import UsageError


def numbers_option(help: str) -> Any:
    return typer.Option(metavar="N,N-M", help=help)


def numbers(values: list[str] | None) -> tuple[int, ...]:
    found: list[int] = []
    for part in (part for value in values or () for part in value.split(",")):
        match = re.fullmatch(r" *([0-9]{1,18})(?:-([0-9]{1,18}))? *", part)
        if not match or not 0 <= int(match[2] or match[1]) - int(match[1]) < 2**20:
            raise UsageError(f"{part!r} is no number, and no range such as 4-7")
        found += range(int(match[1]), int(match[2] or match[1]) + 1)
    return tuple(found)
