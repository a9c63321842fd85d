"""What a processor gets: its folder's tables and clocks, and a way to account for rows."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import pyarrow as pa

from .. import _arrays as arrays
from .._sources.folder import Folder
from .._sources.parser_table import ParserTable
from .._sources.profile import Profile
from .._sources.sqlite import database_path, open_database
from .ledger import Ledger, Reason
from .threads import Threads

BATCH_ROWS = 65_536


@dataclass(frozen=True)
class Context:
    profile: Profile
    folder: Folder
    _threads: Threads
    _resources: ExitStack
    _on_read: Callable[[ParserTable, float], None]
    ledger: Ledger = field(default_factory=Ledger)

    def scan(self, source: ParserTable) -> Iterator[pa.RecordBatch]:
        """The rows of a parser table, in stored order."""
        database = self._resources.enter_context(open_database(database_path(self.folder, source)))
        table = database.table(source)
        rows_read = 0
        for chunk in self._threads.read_ahead(lambda ids: table.read(ids, source), table.ranges(BATCH_ROWS)):
            for column, cells in chunk.unreadable.items():
                self.ledger.unreadable_cells[f"{table.path}: {table.name}.{column}"] += cells
            rows_read += len(chunk.batch)
            if len(chunk.batch):
                yield chunk.batch
            self._on_read(source, rows_read / table.rows)
        table.check_complete(rows_read)

    def drop(self, batch: pa.RecordBatch, unwanted: arrays.Mask, reason: Reason) -> pa.RecordBatch:
        """The only way in which a processor may lose rows."""
        if count := int(unwanted.sum()):
            self.ledger.dropped[reason] += count
        return arrays.keep(batch, ~unwanted)

    def flag(self, suspect: arrays.Mask, reason: Reason) -> None:
        """Count rows that stay although something about them is missing or odd."""
        if count := int(suspect.sum()):
            self.ledger.flagged[reason] += count
