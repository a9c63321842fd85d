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
from .._storage import MANIFEST_NAME, Manifest
from .._tables.workload import OPS
from .._view import View
from ..errors import InputError
from .inventory import Inventory, chosen_columns
from .temporary import SMALL_BYTES, Scratch

if TYPE_CHECKING:
    import pandas as pd


class DeferredInventory(Inventory):
    def __init__(
        self, ops: pa.Table, sources: list[str], scratch: Scratch, export: Callable[[], View]
    ) -> None:
        self._ops, self._sources, self._scratch, self._export = ops, sources, scratch, export
        self._has_given_ops = False

    @cached_property
    def _view(self) -> View:  # type: ignore[override]
        view = self._export()
        [stored] = view.inventories
        if self._has_given_ops and _sources(stored.manifest) != self._sources:
            self._view = view  # Whoever goes on gets tables that fit each other.
            raise InputError(
                f"{stored.place}: another table is damaged, so all now come from another source, with other "
                "connection ids than the ops that were read before; read those again"
            )
        return view

    def table(self, name: str, columns: Sequence[str] | None = None) -> "pd.DataFrame":
        """Read a table or a view, or some of its columns. Warns with `CaptureWarning` if a part failed."""
        if not isinstance(name, str) or name != OPS.name or "_view" in vars(self):
            return super().table(name, columns)
        self._has_given_ops = True
        frame: pd.DataFrame = self._ops.select(chosen_columns(name, self._ops.schema, columns)).to_pandas()
        return frame


def deferred(path: Path, export: Callable[[Input], View]) -> DeferredInventory | None:
    """Returns None unless the folder is small and shows no damage.

    It is copied first, since a benchmark may delete or overwrite it before the rest is asked for.
    """
    if not os.path.isdir(path) or os.path.exists(path / MANIFEST_NAME) or not small_size(path, SMALL_BYTES):
        return None
    from .._export import export_table
    from .._sources.discovery import rests_on_neighbours
    from .._sources.sqlite_file import is_sound

    scratch, name = Scratch(), os.path.basename(os.path.abspath(path))
    copy = Input(scratch.path / name, name)
    try:
        if rests_on_neighbours(path):
            return None
        # Damage in any of them may make the whole export take another source, with other connection ids.
        if not all(is_sound(file) for file in _copy(path, copy.root) if file.suffix == ".db"):
            return None
        ops, manifest = export_table(copy, OPS.name, "auto")
    except (OSError, InputError):
        return None  # The export will name the file, and not its copy.
    if OPS.name not in manifest.tables or manifest.failures:
        return None
    return DeferredInventory(ops, _sources(manifest), scratch, partial(export, copy))


def _sources(manifest: Manifest) -> list[str]:
    return [profile.source for profile in manifest.profiles]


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
