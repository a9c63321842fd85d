"""The notebook face of a recipe."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import pyarrow as pa

from .._base.paths import user_path
from .._base.wording import printable
from .._export.execute import all_failures, all_warnings, execute
from .._export.fallback import run
from .._export.plan import Recipe, Request, Unit, make_plan
from .._sources.choice import check_source
from ..errors import CaptureWarning
from .importers import importers
from .threads import Threads

if TYPE_CHECKING:
    import pandas as pd


class Processor:
    """Makes one table from anything that `export` takes; `source` is as there."""

    _recipe: ClassVar[Recipe]

    def __init_subclass__(cls) -> None:
        cls.__doc__ = f"`{cls._recipe.table.name}`: one row is {cls._recipe.table.row}."

    def __init__(self, path: str | os.PathLike[str], *, source: str = "auto") -> None:
        check_source(source)
        self._source = source
        self._path = user_path(path)

    def run(self) -> "pd.DataFrame":
        """Return the rows that `export` would write, and write nothing.

        A failed device and each finding about the capture give a `CaptureWarning`; if all devices
        fail, `InputError` is raised. `attrs["dropped"]` counts the rows left out, by reason.
        """
        request = Request(self._path, [self._recipe], importers, self._source)
        parts: dict[object, list[pa.Table]] = {}

        def collect(unit: Unit, batches: Iterator[pa.RecordBatch]) -> None:
            schema = unit.recipe.table.schema
            parts[unit.identity] = [pa.Table.from_batches([batch]).cast(schema) for batch in batches]

        plan, outcomes = run(
            request, make_plan(request), lambda units: execute(units, collect, Threads(None), None)
        )
        schema = plan.tables[self._recipe.table.name].schema
        for message in (*all_failures(plan, outcomes), *all_warnings(plan, outcomes)):
            warnings.warn(printable(message), CaptureWarning, stacklevel=2)
        explained = self._recipe.expected and any(p.store.source in ("sqlite", "raw") for p in plan.profiles)
        if not explained and not any(outcome.collected for outcome in outcomes):
            message = f"{self._path}: {self._recipe.table.name} was not collected"
            warnings.warn(printable(message), CaptureWarning, stacklevel=2)
        in_order = [part for unit in plan.units for part in parts.get(unit.identity, [])]
        frame: pd.DataFrame = pa.concat_tables([schema.empty_table(), *in_order]).to_pandas()
        dropped = sum((outcome.ledger.dropped for outcome in outcomes), Counter())
        frame.attrs["dropped"] = {reason.name: rows for reason, rows in sorted(dropped.items())}
        return frame

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self._path)!r})"
