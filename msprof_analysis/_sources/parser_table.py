"""How a processor names its input: a table that Huawei's parser writes, and the columns to read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

import pyarrow as pa

from .._arrays import TEXT


class Read(Enum):
    """The type in which a column arrives, whatever the database declares or holds."""

    INT = pa.int64()
    REAL = pa.float64()
    TEXT = TEXT


class Side(Enum):
    HOST = "host"
    DEVICE = "device"


@dataclass(frozen=True)
class ParserTable:
    side: Side
    database: str
    name: str
    columns: Mapping[str, Read]
    optional: Mapping[str, Read] = field(default_factory=dict)
    """Columns that only some parser versions write. Absent ones arrive as nulls."""


def reading(*, ints: str = "", reals: str = "", texts: str = "") -> dict[str, Read]:
    """Columns by type, each given as names separated by spaces."""
    groups = {Read.INT: ints, Read.REAL: reals, Read.TEXT: texts}
    return {name: read for read, names in groups.items() for name in names.split()}
