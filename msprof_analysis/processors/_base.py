"""The notebook face of a recipe."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import pyarrow as pa

from .._paths import user_path
from .._runner.execute import all_failures, all_warnings, execute
from .._runner.plan import Recipe, Unit, make_plan
from .._runner.threads import Threads
from .._wording import printable
from ..errors import CaptureWarning

if TYPE_CHECKING:
    import pandas as pd


class Processor:
    """Makes one table from a capture, a framework's folder around one, or a folder of many."""

    _recipe: ClassVar[Recipe]

    def __init_subclass__(cls) -> None:
        cls.__doc__ = f"`{cls._recipe.table.name}`: one row is {cls._recipe.table.row}."

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = user_path(path)

    def run(self) -> "pd.DataFrame":
        """Return the rows that `export` would write, and write nothing.

        A failed device and each finding about the capture give a `CaptureWarning`; if all devices
        fail, `InputError` is raised. `attrs["dropped"]` counts the rows left out, by reason.
        """
        threads = Threads(jobs=None)
        plan = make_plan(self._path, [self._recipe])
        schema = plan.recipes[0].table.schema
        parts: dict[int, list[pa.Table]] = {}

        def collect(unit: Unit, batches: Iterator[pa.RecordBatch]) -> None:
            parts[id(unit)] = [pa.Table.from_batches([batch]).cast(schema) for batch in batches]

        outcomes = execute(plan, collect, threads)
        for message in (*all_failures(plan, outcomes), *all_warnings(plan, outcomes)):
            warnings.warn(printable(message), CaptureWarning, stacklevel=2)
        if not self._recipe.expected and not any(outcome.collected for outcome in outcomes):
            message = f"{self._path}: {self._recipe.table.name} was not collected"
            warnings.warn(printable(message), CaptureWarning, stacklevel=2)
        in_order = [part for unit in plan.units for part in parts.get(id(unit), [])]
        frame: pd.DataFrame = pa.concat_tables([schema.empty_table(), *in_order]).to_pandas()
        dropped = sum((outcome.ledger.dropped for outcome in outcomes), Counter())
        frame.attrs["dropped"] = {reason.name: rows for reason, rows in sorted(dropped.items())}
        return frame

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self._path)!r})"
