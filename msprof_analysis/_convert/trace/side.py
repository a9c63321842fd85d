"""The rows of a profile's host or of one of its devices, without those whose times are impossible."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints, Mask
from ..._storage import ProfileEntry
from ..._storage.reader import Inventory
from ..._tables.conform import storage_type
from ..._tables.model import DEVICE_ID, END_NS, START_NS, TIMESTAMP_NS, Table
from ..._view.device import is_possible
from ..._view.profile import NONE
from .model import Columns


def kept(rows: Columns, wanted: Mask) -> Columns:
    return rows if wanted.all() else arrays.columns_of(arrays.filter(arrays.batch_of(**rows), wanted))


def at_rows(values: pa.Array, rows: Ints) -> pa.Array:
    """`values[rows]`, with null for `NO_ROW`."""
    return values.take(arrays.from_numpy(rows, missing=rows < 0))


def time_columns(table: Table) -> tuple[str, str]:
    """The start and the end; for a sample they are the same."""
    return (TIMESTAMP_NS.name,) * 2 if TIMESTAMP_NS in table.columns else (START_NS.name, END_NS.name)


class Side:
    def __init__(
        self, inventory: Inventory, entry: ProfileEntry, rank: int | None, device_id: int | None = None
    ) -> None:
        """`device_id` is None for the host, and `NONE` for a device whose number is unknown."""
        self.inventory = inventory
        self.entry = entry
        self.rank = rank
        self.device_id = device_id
        self.row_counts: Counter[str] = Counter()
        self.impossible: Counter[str] = Counter()
        """Both by table, once it has been read."""

    @property
    def label(self) -> str:
        unit = {None: "CPU", NONE: "NPU"}.get(self.device_id, f"NPU {self.device_id}")
        if self.rank is not None:
            unit += f", rank {self.rank}"
        ranks = [profile.rank for profile in self.inventory._manifest.profiles]
        return unit if ranks.count(self.entry.rank) == 1 else f"{unit}, {self.entry.profile_id}"

    def read(self, table: Table, columns: Iterable[str]) -> Columns:
        """A table that was not collected has no rows."""
        types = {column.name: storage_type(column) for column in table.columns}
        has_devices = DEVICE_ID.name in types
        device_id = (NONE if self.device_id is None else self.device_id) if has_devices else None
        stored = self.inventory._columns(table.name, list(columns), self.entry.profile_id, device_id)
        return {name: values.cast(types[name]) for name, values in stored.items()}

    def timed(self, table: Table, columns: Iterable[str] = ()) -> Columns:
        """These columns and the times."""
        start, end = time_columns(table)
        rows = self.read(table, dict.fromkeys([start, end, *columns]))
        starts, ends = arrays.ints(rows[start]), arrays.ints(rows[end])
        possible = is_possible(starts, ends, self.entry.start_ns, self.entry.end_ns)
        self.row_counts[table.name] = len(possible)
        self.impossible[table.name] = int((~possible).sum())
        return kept(rows, possible)

    def extent(self, tables: Iterable[Table]) -> list[int]:
        """The first and the last instant of each of the tables that has rows."""
        instants = []
        for table in tables:
            if self.inventory._files(table.name, self.entry.profile_id):
                rows = self.timed(table)
                starts, ends = (arrays.ints(rows[name]) for name in time_columns(table))
                instants += [int(starts.min()), int(ends.max())] if len(starts) else []
        return instants
