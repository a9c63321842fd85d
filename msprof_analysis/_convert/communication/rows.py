"""From columns to the values of single collectives, which nested JSON needs."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import pyarrow as pa

from ..._base.arrays import Ints
from ..._base.setup import Setup, group_hash

_TAG = re.compile("_([0-9]+)_-?[0-9]+_[0-9]+$")
"""In the name of a collective, the last digits of its group's hash."""


def python_rows(columns: Sequence[pa.Array | Ints]) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns), strict=True)


def group_hashes(setup: Setup) -> Callable[[str | None, str | None], str]:
    """Gives the hash for a group and a collective's name. For an unknown group, the name's digits must do."""

    @cache
    def of_group(group: str) -> str:
        group = group.removesuffix(" Aicpu")
        return group if group.isdecimal() else group_hash(group)

    @cache
    def of_tag(tag: str) -> str:
        known = [own for own in map(group_hash, setup.parallel_groups) if own.endswith(tag)]
        return known[0] if len(known) == 1 else tag

    def hash_of(group: str | None, op_name: str | None) -> str:
        if group is not None:
            return of_group(group)
        return of_tag(match[1]) if (match := _TAG.search(op_name or "")) else "0"

    return hash_of
