"""A small capture whose kernels are read at once, and its other tables only if they are asked for."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from .._base.sizes import small_size
from .._sources.archives import Input
from .._storage import MANIFEST_NAME
from .._tables.workload import OPS
from .._view import View
from ..errors import InputError
from .inventory import Inventory, chosen_columns
from .temporary import Scratch

if TYPE_CHECKING:
    import pandas as pd

MOST_BYTES = 16 * 2**20


class DeferredInventory(Inventory):
    def __init__(self, ops: pa.Table, scratch: Scratch, export: Callable[[], View]) -> None:
        self._ops, self._scratch, self._export = ops, scratch, export

    @cached_property
    def _view(self) -> View:  # type: ignore[override]
        return self._export()

    def table(self, name: str, columns: Sequence[str] | None = None) -> "pd.DataFrame":
        """Read a table or a view, or some of its columns. Warns with `CaptureWarning` if a part failed."""
        if not isinstance(name, str) or name != OPS.name or "_view" in vars(self):
            return super().table(name, columns)
        frame: pd.DataFrame = self._ops.select(chosen_columns(name, self._ops.schema, columns)).to_pandas()
        return frame


def deferred(path: Path, export: Callable[[Input], View]) -> DeferredInventory | None:
    """Returns None unless the folder is small and shows no damage.

    It is copied first, since a benchmark may delete or overwrite it before the rest is asked for.
    """
    if not os.path.isdir(path) or os.path.exists(path / MANIFEST_NAME) or not small_size(path, MOST_BYTES):
        return None
    from .._export import export_table
    from .._sources.discovery import rests_on_neighbours
    from .._sources.sqlite_file import check_whole

    scratch, name = Scratch(), os.path.basename(os.path.abspath(path))
    copy = Input(scratch.path / name, name)
    try:
        if rests_on_neighbours(path):
            return None
        for file in _copy(path, copy.root):
            if file.suffix == ".db" and file.stat().st_size:
                check_whole(file, has_journal=False)
        ops, manifest = export_table(copy, OPS.name, "auto")
    except (OSError, InputError):
        return None  # The export will name the file, and not its copy.
    is_sound = OPS.name in manifest.tables and not manifest.failures
    return DeferredInventory(ops, scratch, partial(export, copy)) if is_sound else None


def _copy(folder: Path, target: Path) -> list[Path]:
    """Returns the new files. `copytree` would make the copy of a read-only folder impossible to remove."""
    target.mkdir()
    files = []
    for path in folder.iterdir():
        if path.is_dir():
            files += _copy(path, target / path.name)
        else:
            files.append(Path(shutil.copy2(path, target / path.name)))
    return files
