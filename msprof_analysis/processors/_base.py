"""The notebook face of a recipe."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import pyarrow as pa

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

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser()

    def run(self) -> "pd.DataFrame":
        """Return the rows that `export` would write, and write nothing.

        A failed device and each finding about the capture give a `CaptureWarning`; if all devices
        fail, `InputError` is raised. `attrs["dropped"]` counts the rows left out, by reason.
        """
        threads = Threads(jobs=None)
        plan = make_plan(self._path, [self._recipe])
        schema = self._recipe.table.schema
        parts: dict[int, list[pa.Table]] = {}

        def collect(unit: Unit, batches: Iterator[pa.RecordBatch]) -> None:
            parts[id(unit)] = [pa.Table.from_batches([batch]).cast(schema) for batch in batches]

        outcomes = execute(plan, collect, threads)
        for message in (*all_failures(plan, outcomes), *all_warnings(plan, outcomes)):
            warnings.warn(printable(message), CaptureWarning, stacklevel=2)
        in_order = [part for unit in plan.units for part in parts.get(id(unit), [])]
        frame: pd.DataFrame = pa.concat_tables([schema.empty_table(), *in_order]).to_pandas()
        dropped = sum((outcome.ledger.dropped for outcome in outcomes), Counter())
        frame.attrs["dropped"] = {reason.name: rows for reason, rows in sorted(dropped.items())}
        return frame

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self._path)!r})"
