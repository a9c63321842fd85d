"""What a recipe is, and what it gets: its folder's tables and clocks, and a way to account for rows."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from .._base import arrays
from .._base.problems import FileError, ProblemKind, warning
from .._base.threads import Threads
from .._sources.folder import Folder
from .._sources.parser_table import Origin, ParserTable
from .._sources.profile import Profile
from .._sources.store import Findings, Loss, Store, Tables
from .._tables.model import Column, Table
from .._tables.reasons import Reason
from .ledger import Ledger

BATCH_ROWS = 131_072

T = TypeVar("T")
Produce = Callable[["Context"], Iterable[pa.RecordBatch]]


class NotCollected(Exception):
    """Raised by a recipe that finds that its table does not apply to this folder."""


class StartOver(Exception):
    """Raised by a recipe that takes its rows back, for `produce` to make them anew."""

    def __init__(self, produce: Produce) -> None:
        self.produce = produce


@dataclass(frozen=True)
class Recipe:
    """How one table is made. It runs once for each folder in which one of `sources` was collected."""

    table: Table
    sources: Sequence[ParserTable]
    produce: Produce
    """Yields the table's own columns; the runner adds the profile, the rank and the folder's device."""
    expected: bool = False
    """Whether every whole capture has the source, so that its absence deserves a warning."""
    from_metadata: bool = False
    """Whether it also runs, on metadata alone, in a parsed folder that has none of the sources."""
    more_columns: Callable[["Context"], Iterable[Column]] | None = None
    """Columns that depend on the capture. The table gets their union over all folders."""
    check: Callable[["Context"], None] | None = None
    """Reports the losses that `produce` would, without making rows. It runs wherever `produce` does not."""
    is_aligned: bool = False
    """Whether it takes its connection ids from the profile's main store, whichever store it reads."""

    @property
    def origin(self) -> Origin:
        return self.sources[0].origin


@dataclass(frozen=True)
class Context:
    profile: Profile
    folder: Folder
    table: Table
    store: Store
    _threads: Threads
    _resources: ExitStack
    _on_read: Callable[[ParserTable, float], None] = lambda *_: None
    ledger: Ledger = field(default_factory=Ledger)
    _databases: dict[Path, Tables] = field(default_factory=dict)
    _accounted: set[tuple[str, str]] = field(default_factory=set)
    _losses: dict[int, Loss] = field(default_factory=dict)
    _results: dict[object, Any] = field(default_factory=dict)

    def on_host_clock(self) -> "Context":
        """The same unit and ledger, converting times with the host's time record."""
        return replace(self, folder=self.profile.capture.host_side, _results={})

    def elsewhere(self, store: Store, folder: Folder, table: Table) -> "Context":
        """Returns a context for another table of the profile, on a ledger apart."""
        return Context(self.profile, folder, table, store, self._threads, self._resources)

    def path(self, source: ParserTable) -> Path:
        return self.store.path(self.folder, source)

    def column_names(self, source: ParserTable) -> list[str] | None:
        """None if the table was not collected."""
        database = self._database(source)
        return database.column_names(source) if database else None

    def has(self, source: ParserTable) -> bool:
        return self.column_names(source) is not None

    def scan(self, source: ParserTable) -> Iterator[pa.RecordBatch]:
        """The rows of a parser table, in stored order; none if it was not collected."""
        database = self._database(source)
        if not database or not (scan := database.scan(source)):
            return
        self._account_for(source, scan.findings)
        rows_read = 0
        for chunk in self._threads.read_ahead(scan.read, scan.ranges(BATCH_ROWS)):
            for column, cells in chunk.unreadable.items():
                self.ledger.unreadable_cells[self.path(source), f"{source.name}.{column}"] += cells
            rows_read += len(chunk.batch)
            if len(chunk.batch):
                yield chunk.batch
            self._on_read(source, rows_read / scan.rows)
        scan.check_complete(rows_read)

    def load(self, source: ParserTable) -> pa.RecordBatch:
        """A whole table at once, for rules that cannot stream."""
        return arrays.concat(self.chunks(source))

    def chunks(self, source: ParserTable) -> Iterator[pa.RecordBatch]:
        """Like `scan`, but never without a batch, so that the columns are known."""
        return itertools.chain([source.no_rows()], self.scan(source))

    def labels(self, source: ParserTable) -> pa.RecordBatch:
        """A table that only adds labels. If it cannot be read, that is a failure, but rows go on without."""
        return self.labels_as(arrays.concat, source)

    def labels_as(self, gather: Callable[[Iterable[pa.RecordBatch]], T], source: ParserTable) -> T:
        try:
            return gather(self.chunks(source))
        except FileError as error:
            self.ledger.problems.append(error.as_failure())
            return gather([source.no_rows()])

    def once(self, prepare: Callable[["Context"], T]) -> T:
        """`prepare(self)`, computed when a batch first needs it and kept for the others."""
        if prepare not in self._results:
            self._results[prepare] = prepare(self)
        result: T = self._results[prepare]
        return result

    def warn(
        self,
        kind: ProblemKind,
        source: ParserTable,
        message: str,
        count: int | None = None,
        reason: str | None = None,
    ) -> None:
        self.ledger.problems.append(warning(kind, self.path(source), message, count, reason))

    def drop(self, batch: pa.RecordBatch, unwanted: arrays.Mask, reason: Reason) -> pa.RecordBatch:
        """Leave rows out, and count them. A processor must not lose rows in any other way."""
        self.count_dropped(unwanted, reason)
        return arrays.filter(batch, ~unwanted)

    def count_dropped(self, left_out: arrays.Mask, reason: Reason) -> None:
        """For stored rows that a join or a pairing has left over."""
        if count := int(left_out.sum()):
            self.ledger.dropped[reason] += count

    def flag(self, suspect: arrays.Mask, reason: Reason) -> None:
        """Count rows that stay although something about them is missing or odd."""
        if count := int(suspect.sum()):
            self.ledger.flagged[reason] += count

    def _account_for(self, source: ParserTable, findings: Findings) -> None:
        if (key := (source.database, source.name)) not in self._accounted:
            self._accounted.add(key)
            self.ledger.problems += findings.problems
            for loss in findings.losses:
                # Sources that were decoded from one file share the very same loss.
                if loss.table == self.table.name and id(loss) not in self._losses:
                    self._losses[id(loss)] = loss
                    self.ledger.dropped[loss.reason] += loss.rows

    def _database(self, source: ParserTable) -> Tables | None:
        path = self.path(source)
        if path not in self._databases and self.store.stored_bytes(self.folder, source) is not None:
            self._databases[path] = self._resources.enter_context(self.store.open(self.folder, source))
        return self._databases.get(path)
