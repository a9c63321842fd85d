"""How a processor names its input: a table that Huawei's parser writes, and the columns to read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base import arrays


class Read(Enum):
    """The type in which a column arrives, whatever the database declares or holds. `INT` cuts fractions."""

    INT = pa.int64()
    REAL = pa.float64()
    TEXT = arrays.TEXT


class Origin(Enum):
    HOST = "host"
    DEVICE = "device"
    FRAMEWORK = "framework"
    """In the db or the files that PyTorch writes beside the capture."""


class Where(NamedTuple):
    """Read only the rows in which `column` is one of `values`, or with `negated`, all other rows."""

    column: str
    values: tuple[int | str, ...]
    negated: bool = False

    def holds(self, cells: pa.Array) -> arrays.Mask:
        if cells.type == arrays.TEXT:
            found = arrays.is_any(cells, *map(str, self.values))
        else:
            found = np.isin(arrays.ints(cells.cast(pa.int64())), self.values) & ~arrays.is_null(cells)
        return ~found if self.negated else found


@dataclass(frozen=True)
class ParserTable:
    origin: Origin
    database: str
    name: str
    columns: Mapping[str, Read] = field(default_factory=dict)
    optional: Mapping[str, Read] = field(default_factory=dict)
    """Columns that only some parser versions write. Absent ones arrive as nulls."""
    may_be_absent: bool = False
    """Whether the database is whole without this table. The parser omits empty ones in some."""
    unless_there_is: str = ""
    """Another table that can be all that the database holds."""
    conditions: tuple[Where, ...] = ()
    shared: "ParserTable | None" = None
    """The columns that more than one recipe reads, and that a store may therefore hold."""

    @property
    def wanted(self) -> dict[str, Read]:
        return {**self.columns, **self.optional}

    def only(self, *names: str) -> "ParserTable":
        """Each column costs about 60 ms for a million rows, so read no more than needed."""
        return replace(
            self,
            columns={name: read for name, read in self.columns.items() if name in names},
            optional={name: read for name, read in self.optional.items() if name in names},
        )

    def sharing(self, *names: str) -> "ParserTable":
        """With these columns shared; without names, all."""
        return replace(self, shared=self.only(*names) if names else self)

    def selects(self, batch: pa.RecordBatch) -> arrays.Mask:
        """Which rows meet its conditions."""
        chosen = np.ones(len(batch), np.bool_)
        for where in self.conditions:
            chosen &= where.holds(batch[where.column])
        return chosen

    def no_rows(self) -> pa.RecordBatch:
        return arrays.batch_of(**{name: pa.nulls(0, read.value) for name, read in self.wanted.items()})

    def where(self, column: str, *values: int | str, negated: bool = False) -> "ParserTable":
        return replace(self, conditions=(*self.conditions, Where(column, values, negated)))


def reading(*, ints: str = "", reals: str = "", texts: str = "") -> dict[str, Read]:
    """Columns by type, each given as names separated by spaces."""
    groups = {Read.INT: ints, Read.REAL: reals, Read.TEXT: texts}
    return {name: read for read, names in groups.items() for name in names.split()}


def on_host(database: str, name: str, *, may_be_absent: bool = False) -> ParserTable:
    return ParserTable(Origin.HOST, database, name, may_be_absent=may_be_absent)


def on_device(database: str, name: str, *, may_be_absent: bool = False) -> ParserTable:
    return ParserTable(Origin.DEVICE, database, name, may_be_absent=may_be_absent)
