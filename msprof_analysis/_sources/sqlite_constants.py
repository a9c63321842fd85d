"""Columns that hold one value throughout a range, as ids of models and counters of unused units do.

SQLite compares a cell in less than half the time that the driver takes to hand it over. So a sample suggests
which columns are constant, and the query returns one flag in their place: whether a row has those values.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from .._base import arrays

Constant = int | str | None

LEAST_ROWS, LEAST_COLUMNS = 16_384, 3
"""With fewer, the sample and the flag cost more than they save."""
FLAG = "has the constants"
_SAMPLED_ROWS = 500


def sampled_rowids() -> sa.Select[tuple[int]]:
    """Some from `first` to `last`, `step` apart."""
    ids = sa.select(sa.bindparam("first", type_=sa.Integer).label("id")).cte("sampled ids", recursive=True)
    following = ids.c.id + sa.bindparam("step")
    return sa.select(ids.union_all(sa.select(following).where(following <= sa.bindparam("last"))).c.id)


def step_of_sample(rowids: range) -> int:
    return (rowids.stop - rowids.start) // _SAMPLED_ROWS | 1


def constants_in(table: pa.Table) -> dict[str, Constant]:
    found: dict[str, Constant] = {}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if cells.null_count == len(cells):
            found[name] = None
        elif cells.type in (pa.int64(), pa.string()) and pc.count_distinct(cells, mode="all").as_py() == 1:
            try:
                found[name] = cells[0].as_py()
            except UnicodeDecodeError:
                continue
    return found if len(table) else {}


def flag(names: Iterable[str]) -> sa.ColumnElement[bool]:
    """Compares each column with the parameter of its position."""
    same = (
        sa.column(name).op("IS")(sa.bindparam(f"value_{position}").collate("BINARY")).self_group()
        for position, name in enumerate(names)
    )
    # As a condition, SQLite jumps from one comparison to the next, and does not combine their results.
    return sa.case((sa.and_(*same), sa.literal_column("1")), else_=sa.literal_column("0")).label(FLAG)


def parameters(constants: dict[str, Constant]) -> dict[str, Constant]:
    return {f"value_{position}": value for position, value in enumerate(constants.values())}


def hold(table: pa.Table) -> bool:
    """Whether every row has the flag."""
    return all(np.all(arrays.ints(chunk)) for chunk in table[FLAG].chunks)


def as_column(value: Constant, count: int) -> pa.ChunkedArray:
    return pa.chunked_array([arrays.repeated(value, count)])
