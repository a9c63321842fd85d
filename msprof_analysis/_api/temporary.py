"""Inventories in the temporary folder, for inputs that are read without having been exported."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from .._base.progress import Progress
from .._base.sizes import small_size
from .._sources.archives import Input, is_archive, unpacked
from .._storage import MANIFEST_NAME, Manifest, read_manifest
from .._view import StoredInventory
from .._workers import Task, working
from ..errors import InputError

SMALL_BYTES = 16 * 2**20
"""A kernel's benchmark, and not a job of many ranks."""
# Rough, from docs/performance.md. An archive may hold ten times its size.
_SECONDS_FOR_AN_EXPORT, _BYTES_PER_SECOND, _MEMORY_PER_BYTE, _PACKING = 0.1, 20e6, 20, 10


class Scratch:
    """A temporary folder. Unlike the library's, it goes without a warning, and a pickled one owns nothing."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="msprof-analysis-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    @property
    def inventory(self) -> Path:
        return self.path / "inventory"


def exported(
    path: Path, progress: Progress | None, tables: list[str] | None, copy: Input | None = None
) -> StoredInventory:
    """`copy` is read in place of `path`, which messages still name."""
    scratch = Scratch()
    try:
        manifest, is_unpacked = _fill(scratch, copy or path, tables, progress)
    except BaseException:
        shutil.rmtree(scratch.path, ignore_errors=True)
        raise
    finally:
        pa.default_memory_pool().release_unused()  # Or what the export's threads freed adds to the next peak.
    return StoredInventory(scratch.inventory, manifest, path, scratch, is_unpacked)


def exported_together(
    paths: Sequence[Path], progress: Progress | None, tables: list[str] | None
) -> dict[Path, StoredInventory]:
    """The small ones among many inputs, if it pays to export those side by side.

    A large one keeps all workers busy alone. One that cannot be read is left for `exported` to say why.
    """
    inputs = [path for path in paths if not os.path.exists(path / MANIFEST_NAME)]
    if len(inputs) < 2:
        return {}
    sizes = {path: small_size(path, SMALL_BYTES // (_PACKING if is_archive(path) else 1)) for path in inputs}
    scratches = {path: Scratch() for path, size in sizes.items() if size}
    tasks = [
        Task(
            path.name,
            partial(_try_to_fill, scratches[path], path.absolute(), tables),
            _SECONDS_FOR_AN_EXPORT + size / _BYTES_PER_SECOND,
            size * _MEMORY_PER_BYTE,
        )
        for path, size in sizes.items()
        if size
    ]
    with working() as workers:
        if len(tasks) < 2 or not workers.would_spread(tasks):
            return {}
        workers.check(*scratches, writable=next(iter(scratches.values())).path)
        results = workers.results(tasks, progress)
    return {
        path: StoredInventory(scratch.inventory, result[0], path, scratch, result[1])
        for (path, scratch), result in zip(scratches.items(), results, strict=True)
        if result
    }


def _try_to_fill(
    scratch: Scratch, path: Path, tables: list[str] | None, progress: Progress
) -> tuple[Manifest, bool] | None:
    shutil.rmtree(scratch.inventory, ignore_errors=True)  # Of a worker that died.
    try:
        return _fill(scratch, path, tables, progress)
    except InputError:
        return None


def _fill(
    scratch: Scratch, given: Path | Input, tables: list[str] | None, progress: Progress | None
) -> tuple[Manifest, bool]:
    """Also returns whether it was an inventory already, in an archive."""
    with unpacked(given, scratch.path) as input:
        if manifest := read_manifest(input.root):
            input.root.rename(scratch.inventory)
            return manifest, True
        from .._export import Options, export_inventory

        return export_inventory(input, scratch.inventory, Options(tables), progress), False
