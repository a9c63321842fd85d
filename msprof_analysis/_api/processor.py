"""One table as a DataFrame, for notebooks."""

import os
import textwrap
import warnings
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from .._base.paths import user_path
from .._base.problems import ProblemKind, Severity
from .._base.wording import printable
from .._sources import check_source
from .._sources.archives import unpacked
from .._storage import Manifest, manifest_json
from .._tables import TABLES, Table
from ..errors import CaptureWarning, UsageError
from .inventory import Inventory
from .opening import open

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


class Processor:
    """Makes one table from an inventory, or from anything that `export` takes."""

    _table: ClassVar[Table]

    def __init_subclass__(cls, table: str | None = None) -> None:
        if table:
            cls._table = TABLES[table]
            cls.__doc__ = _help(cls._table)

    def __init__(self, path: Inventory | str | os.PathLike[str], *, source: str = "auto") -> None:
        """`path` is a capture, a folder of many, an exported file, an inventory, or an archive of one.

        `source` is as in `export`.
        """
        if not isinstance(path, Inventory | str | os.PathLike):
            raise UsageError(
                f"{type(self).__name__} takes an Inventory, or the path of one capture, folder of captures, "
                f"db, CSV or inventory, not {type(path).__name__}"
            )
        check_source(source)
        self._input = path if isinstance(path, Inventory) else user_path(path)
        self._source = source

    def run(self) -> "pd.DataFrame":
        """Return the rows that `export` would write, and write nothing.

        A failed device and each finding about the capture give a `CaptureWarning`; if all devices
        fail, `InputError` is raised. `attrs["dropped"]` counts the rows left out, by reason.
        """
        name, input = self._table.name, self._input
        if isinstance(input, Path) and (exported := self._export(input)):
            rows, made = exported
            frame: pd.DataFrame = rows.to_pandas()
            manifest = made.as_dict()
            messages = [
                problem.text(str(input))
                for problem in made.problems
                if problem.severity is not Severity.WARNING
            ]
            messages += made.warnings
            if any(
                problem.kind is ProblemKind.NOT_COLLECTED
                for problem in made.problems
                if name in problem.tables
            ):
                manifest["not_collected"] = []  # That warning says it, with the file.
        else:
            frame, manifest, messages = *self._read(input), []
        if name in manifest["not_collected"]:
            messages.append(f"{manifest['input']}: {name} was not collected")
        for message in messages:
            warnings.warn(printable(message), CaptureWarning, stacklevel=2)
        dropped: Counter[str] = Counter()
        for count in manifest["dropped"]:
            if count["table"] == name:
                dropped[count["reason"]] += count["rows"]
        frame.attrs["dropped"] = dict(sorted(dropped.items()))
        return frame

    def _export(self, path: Path) -> tuple["pa.Table", Manifest] | None:
        """Returns None for an inventory."""
        with unpacked(path) as input:
            if manifest_json(input.root):
                return None
            from .._export import export_table  # An inventory needs none of it.

            return export_table(input, self._table.name, self._source)

    def _read(self, input: Inventory | Path) -> tuple["pd.DataFrame", dict[str, Any]]:
        """Returns the table of an inventory, and its manifest."""
        if self._source != "auto":
            raise UsageError(
                f"an inventory has been exported already, so source must be 'auto', not {self._source!r}"
            )
        inventory = input if isinstance(input, Inventory) else open(input)
        manifest = inventory.manifest
        if self._table.name in manifest["not_collected"]:
            return self._table.schema.empty_table().to_pandas(), manifest
        return inventory.table(self._table.name), manifest

    def __repr__(self) -> str:
        shown = repr(str(self._input)) if isinstance(self._input, Path) else "<inventory>"
        return f"{type(self).__name__}({shown})"


def _help(table: Table) -> str:
    lines = [*textwrap.wrap(f"`{table.name}`: one row is {table.row}. {table.note}", 100), "", "Columns:"]
    for column in table.columns:
        kind = ", ".join(filter(None, (column.kind.label, column.unit)))
        lines.append(f"    {column.name} ({kind}): {column.meaning}")
    return "\n".join(lines)
