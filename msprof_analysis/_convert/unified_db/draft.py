"""The db while it is written: where its rows come from, and the strings and codes that they use."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._base import arrays
from ..._base.progress import Progress, Warn
from ..._tables import TABLES, Table
from ..._tables.workload import HOST_TASKS, PMU
from ..._view import Profile, time_columns
from .database import Database
from .enums import new_enums

Field = str | Callable[["Draft", pa.RecordBatch], pa.Array | NDArray[Any]]
"""How a column of the db is made: the name of one of ours to copy, or a function of our rows."""
Fields = Mapping[str, Field]
"""By declaration, in the order of the table."""

# What a row costs to write, where that is not about the same as in the other tables.
_EFFORT = {PMU.name: 3, HOST_TASKS.name: 0}


class Draft:
    def __init__(
        self,
        profile: Profile,
        database: Database,
        warn: Warn,
        progress: Progress,
    ) -> None:
        self.profile = profile
        self.database = database
        self.warn = warn
        self.timed_rows = 0
        self.enums = new_enums()
        # msprof always gives these two the first ids, so a reader may take NPU_OP_MEM.type for a flag.
        self.strings = {"release": 0, "allocate": 1}
        self._task_ids_taken = 0
        self._progress = progress
        self._effort_spent = 0
        self._effort = sum(
            profile.reader.row_count(own) * _EFFORT.get(own.name, 1) for own in TABLES.values()
        )

    def string_id(self, word: str) -> int:
        return self.strings.setdefault(word, len(self.strings))

    def new_task_ids(self, count: int) -> arrays.Ints:
        self._task_ids_taken += count
        return np.arange(self._task_ids_taken - count, self._task_ids_taken)

    def scan(self, table: Table) -> Iterator[pa.RecordBatch]:
        """The selected rows, each with its position in `Profile.read` as `row`. It counts as progress."""
        first = 0
        for batch in self.profile.scan(table):
            yield arrays.with_columns(batch, row=np.arange(first, first + len(batch)))
            self.timed_rows += len(batch) if time_columns(table) else 0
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
