"""The db while it is written: where its rows come from, and the strings and codes that they use."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._base import arrays
from ..._tables.conform import storage_type
from ..._tables.model import Table
from ..._tables.workload import HOST_TASKS, PMU
from ..._view.profile import ProfileRows
from .database import Database
from .enums import new_enums

Field = str | Callable[["Draft", pa.RecordBatch], pa.Array | NDArray[Any]]
"""How a column of the db is made: the name of one of ours to copy, or a function of our rows."""
Fields = Mapping[str, Field]
"""By declaration, in the order of the table."""

# What a row costs to write, where that is not about the same as in the other tables.
_EFFORT = {PMU.name: 3, HOST_TASKS.name: 0}


class Draft:
    def __init__(self, profile: ProfileRows, database: Database, progress: Callable[[float], None]) -> None:
        self.profile = profile
        self.database = database
        self.warnings: list[str] = []
        self.enums = new_enums()
        # msprof always gives these two the first ids, so a reader may take NPU_OP_MEM.type for a flag.
        self.strings = {"release": 0, "allocate": 1}
        self._task_ids_taken = 0
        self._progress = progress
        self._effort_spent = 0
        self._effort = sum(
            file.rows * _EFFORT.get(name, 1)
            for name in profile.inventory.tables
            for file in profile.inventory._files(name, profile.entry.profile_id)
        )

    def string_id(self, word: str) -> int:
        return self.strings.setdefault(word, len(self.strings))

    def new_task_ids(self, count: int) -> arrays.Ints:
        self._task_ids_taken += count
        return np.arange(self._task_ids_taken - count, self._task_ids_taken)

    def load(self, table: Table, columns: str) -> pa.RecordBatch:
        """Some columns of all rows, in the order of `scan`."""
        names = columns.split()
        stored = self.profile.inventory._columns(table.name, names, self.profile.entry.profile_id)
        types = {column.name: storage_type(column) for column in table.columns}
        return arrays.batch_of(**{name: values.cast(types[name]) for name, values in stored.items()})

    def scan(self, table: Table) -> Iterator[pa.RecordBatch]:
        """All rows, each with its position as `row`. This is what counts as progress."""
        first = 0
        for batch in self.profile.inventory._batches(table.name, None, self.profile.entry.profile_id):
            lacking = {
                column.name: pa.nulls(len(batch), storage_type(column))
                for column in table.columns
                if column.name not in batch.schema.names
            }
            yield arrays.with_columns(batch, **lacking, row=np.arange(first, first + len(batch)))
            first += len(batch)
            self._effort_spent += len(batch) * _EFFORT.get(table.name, 1)
            self._progress(self._effort_spent / (self._effort + 1))

    def write(self, name: str, fields: Fields, rows: pa.RecordBatch) -> None:
        if len(rows):
            columns = {
                declaration: rows[field] if isinstance(field, str) else field(self, rows)
                for declaration, field in fields.items()
            }
            self.database.insert(name, arrays.batch_of(**columns))

    def copy(self, table: Table, name: str, fields: Fields) -> None:
        """For a table of the db that has one row for each of ours."""
        for batch in self.scan(table):
            self.write(name, fields, batch)
