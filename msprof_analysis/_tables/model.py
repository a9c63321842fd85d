"""The vocabulary in which tables are declared."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa


class Kind(Enum):
    """What a column holds: how the docs call it, its Arrow type, and its dtype in pandas."""

    ID = ("int64 id", pa.int64(), "Int64")
    INT = ("int64", pa.int64(), "Int64")
    ALWAYS_INT = ("int64, never null", pa.int64(), "int64")
    FLOAT = ("float64", pa.float64(), "float64")
    BOOL = ("bool", pa.bool_(), "boolean")
    TEXT = ("string", pa.string(), "object")

    def __init__(self, label: str, arrow_type: pa.DataType, pandas_dtype: str) -> None:
        self.label = label
        self.arrow_type = arrow_type
        self.pandas_dtype = pandas_dtype


KIND_BY_TYPE = {kind.arrow_type: kind for kind in (Kind.INT, Kind.FLOAT, Kind.BOOL, Kind.TEXT)}
"""For a stored column that no table declares."""

_UNIT_BY_SUFFIX = {
    "_ns": "ns",
    "_bytes": "bytes",
    "_bytes_per_s": "bytes/s",
    "_mbit_per_s": "Mbit/s",
    "_per_s": "1/s",
    "_mhz": "MHz",
    "_mv": "mV",
    "_cycles": "cycles",
    "_percent": "%",
    "_ratio": "fraction",
}


class Column(NamedTuple):
    name: str
    kind: Kind
    meaning: str

    @classmethod
    def of(cls, field: pa.Field) -> "Column":
        """The reverse of `field`."""
        meaning = (field.metadata or {}).get(b"description", b"").decode()
        return cls(field.name, KIND_BY_TYPE[field.type], meaning)

    @property
    def unit(self) -> str:
        return next((unit for suffix, unit in _UNIT_BY_SUFFIX.items() if self.name.endswith(suffix)), "")

    @property
    def field(self) -> pa.Field:
        metadata = {"description": self.meaning} | ({"unit": self.unit} if self.unit else {})
        return pa.field(self.name, self.kind.arrow_type, metadata=metadata)


class Evidence(Enum):
    """The captures on which a table was compared with the official tool's answer."""

    REAL = "real and synthetic captures"
    SYNTHETIC = "synthetic captures only"
    NONE = "nothing; tested on rows worked out by hand"


@dataclass(frozen=True)
class Table:
    name: str
    row: str
    evidence: Evidence
    own_columns: tuple[Column, ...]
    note: str = ""

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return (*PROFILE_COLUMNS, *self.own_columns)

    @cached_property
    def schema(self) -> pa.Schema:
        metadata = {"description": f"One row is {self.row}.", "pandas": _pandas_metadata(self.columns)}
        return pa.schema([column.field for column in self.columns], metadata)


def table(name: str, row: str, evidence: Evidence, *columns: Column, note: str = "") -> Table:
    return Table(name, row, evidence, columns, note)


def _pandas_metadata(columns: Iterable[Column]) -> str:
    """Without this, pandas reads an integer column that has a null as float64, and rounds it."""
    logical_types = {"object": "unicode", "boolean": "bool"}
    described = [
        {
            "name": name,
            "field_name": name,
            "pandas_type": logical_types.get(kind.pandas_dtype, kind.pandas_dtype.lower()),
            "numpy_type": kind.pandas_dtype,
            "metadata": None,
        }
        for name, kind, _ in columns
    ]
    return json.dumps({"index_columns": [], "column_indexes": [], "columns": described})


PROFILE_COLUMNS = (
    Column("profile_id", Kind.TEXT, "The profile, as listed in the manifest"),
    Column("rank", Kind.ID, "Rank in the distributed job; null if unknown"),
)
DEVICE_ID = Column("device_id", Kind.ID, "Device number on its host")
START_NS = Column("start_ns", Kind.ALWAYS_INT, "Start, since the Unix epoch")
END_NS = Column("end_ns", Kind.ALWAYS_INT, "End, since the Unix epoch")
SPAN = (START_NS, END_NS, Column("duration_ns", Kind.ALWAYS_INT, "`end_ns` - `start_ns`"))
TIMESTAMP_NS = Column("timestamp_ns", Kind.ALWAYS_INT, "Time of the sample, since the Unix epoch")
THREAD_ID = Column("thread_id", Kind.ID, "Host thread")
SAMPLE = (DEVICE_ID, TIMESTAMP_NS)
