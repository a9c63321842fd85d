"""The inventory that users hold."""

import html
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from .._base.arguments import several
from .._base.problems import ProblemKind
from .._base.records import to_frame
from .._base.wording import listed, printable
from .._view import VIEWS, Selection, View, described, profiles_for, row_counts, rows_of, table_names, worded
from ..errors import CaptureWarning, InputError, MsprofError, UsageError
from . import display

if TYPE_CHECKING:
    import pandas as pd

Numbers = int | Iterable[int] | None


class Inventory:
    """The tables of one or several exports. Get one from `export` or `open`; rows are read when asked for.

    Printed or displayed, it shows its tables, runs and warnings.
    """

    def __init__(self, view: View) -> None:
        self._view = view

    @property
    def path(self) -> Path:
        """The folder that holds the manifest and the tables; of several inventories, the one above them."""
        return Path(os.path.commonpath([inventory.path for inventory in self._view.inventories]))

    @property
    def runs(self) -> list[str]:
        """The labels of the selected runs."""
        return [run.label for run in self._view.runs]

    @property
    def tables(self) -> dict[str, int]:
        """The number of selected rows in each table that was collected."""
        return row_counts(self._view)

    @property
    def complete(self) -> bool:
        """False if any selected table, device or profile failed."""
        return self._view.is_complete

    @property
    def warnings(self) -> list[str]:
        """Findings about the capture itself, such as an interrupted collection."""
        selected, found = set(self._view.stored_problems), []
        for own in self._view.inventories:
            problems = [problem for problem in own.manifest.problems if own.placed(problem) in selected]
            found += replace(own.manifest, problems=problems).warnings
        return found

    @property
    def manifest(self) -> dict[str, Any]:
        """A copy of the content of `manifest.json`, whatever is selected."""
        if len(inventories := self._view.inventories) > 1:
            raise UsageError("each of these inventories has its own manifest; open one alone to read it")
        return inventories[0].manifest.as_dict()

    def select(
        self,
        *,
        runs: str | Iterable[str] | None = None,
        latest: bool = False,
        ranks: Numbers = None,
        devices: Numbers = None,
        steps: Numbers = None,
        start_ms: float | None = None,
        end_ms: float | None = None,
    ) -> "Inventory":
        """A part of this inventory, which every function takes in its place. No rows are read yet.

        Args:
            runs: Labels of runs, or patterns such as "batch*".
            latest: Only the run that began last.
            ranks, devices, steps: A number, or several.
            start_ms, end_ms: Counted from the run's time zero, which no selection moves.

        Raises:
            UsageError: Nothing matches. For steps and times, that shows when rows are first read.
        """
        numbers = {"ranks": ranks, "devices": devices, "steps": steps}
        selection = Selection.of(runs, latest, **numbers, start_ms=start_ms, end_ms=end_ms)
        return Inventory(self._view.select(selection))

    def table(self, name: str, columns: Sequence[str] | None = None) -> "pd.DataFrame":
        """Read a table or a view, or some of its columns. Warns with `CaptureWarning` if a part failed."""
        if name not in table_names(self._view):
            raise self._why_absent(name)
        table = described(self._view, name)
        wanted = chosen_columns(name, table.schema, columns)
        self._warn_of_losses([name])
        schema = pa.schema(map(table.schema.field, wanted), table.schema.metadata)
        profiles = profiles_for(self._view, table)
        batches = [rows.cast(schema) for own in profiles for rows in rows_of(own, table, schema.names)]
        frame: pd.DataFrame = pa.Table.from_batches(batches, schema).to_pandas()
        return frame

    def sql(self, query: str) -> "pd.DataFrame":
        """The rows of a query in DuckDB's dialect. It reaches the tables and views, and nothing else.

        Integers stay exact, also in a column with nulls.
        """
        from .._storage.sql import mentioned
        from .query import query as rows_of_query

        if not isinstance(query, str):
            raise UsageError(f"expected SQL as text, not {type(query).__name__}")
        failed = (name for problem in self._view.stored_problems for name in problem.tables)
        self._warn_of_losses(name for name in {*table_names(self._view), *failed} if mentioned(query, name))
        return to_frame(rows_of_query(self._view, query))

    def _failures(self, name: str, of_folders: bool) -> list[str]:
        """`of_folders` adds those that cost all tables. A view may rest on any table."""
        failures = (problem for problem in self._view.stored_problems if problem.kind is ProblemKind.FAILED)
        return [
            worded(own)
            for own in failures
            if name in own.tables or (of_folders and (name in VIEWS or not own.tables))
        ]

    def _warn_of_losses(self, names: Iterable[str]) -> None:
        messages = [
            f"{n} is incomplete: {listed(own)}" for n in names if (own := self._failures(n, of_folders=True))
        ]
        for message in (*messages, *map(worded, self._view.selection_problems)):
            warnings.warn(printable(message), CaptureWarning, stacklevel=3)

    def _why_absent(self, name: str) -> MsprofError:
        if isinstance(name, str) and (failures := self._failures(name, of_folders=False)):
            return InputError(f"table {name} could not be exported: {listed(failures)}")
        message = f"{place_of(self)} has no table {name!r}; it has: {', '.join(table_names(self._view))}"
        if self.warnings and any(name in own.manifest.not_collected for own in self._view.inventories):
            message += f". The warnings may say why: {listed(self.warnings)}"
        return UsageError(message)

    def _selected(self) -> list[str]:
        return [] if self._view.is_whole else [printable(f"Selected: {self._view.selection}, of")]

    def __repr__(self) -> str:
        shown = (display.as_text(own.place, own.manifest) for own in self._view.inventories)
        return "\n".join([*self._selected(), *shown])

    def _repr_html_(self) -> str:
        shown = (display.as_html(own.place, own.manifest) for own in self._view.inventories)
        return "".join([*(f"<p>{html.escape(line)}</p>" for line in self._selected()), *shown])


def chosen_columns(table: str, schema: pa.Schema, columns: Sequence[str] | None) -> list[str]:
    names = schema.names
    wanted = names if columns is None else several("columns", columns, str, "the name of a column")
    if unknown := [column for column in wanted if column not in names]:
        raise UsageError(f"{table} has no column {listed(map(repr, unknown))}; it has: {', '.join(names)}")
    return list(dict.fromkeys(wanted))


def view_of(inventory: Inventory) -> View:
    return inventory._view


def place_of(inventory: Inventory) -> Path:
    """What messages call it: its `path`, or for a temporary one its input."""
    return Path(os.path.commonpath([os.path.abspath(own.place) for own in inventory._view.inventories]))
