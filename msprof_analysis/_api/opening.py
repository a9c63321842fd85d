"""The public functions. Each command is a thin call to one of them."""

import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path

from .._base.paths import user_path
from .._base.wording import listed, printable
from .._storage.manifest import read_manifest
from .._storage.reader import Inventory
from ..errors import CaptureWarning

__all__ = ["Inventory", "export", "open"]

Source = Inventory | str | os.PathLike[str]


def export(
    input: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    tables: Iterable[str] | None = None,
    source: str = "auto",
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
    scheduler: str | None = None,
    ranks: Iterable[int] = (),
    devices: Iterable[int] = (),
) -> Inventory:
    """Export a capture, a framework's folder around one, a folder of many, or a db or CSV, to an inventory.

    Args:
        input: The folder or file to read. Nothing in it is changed.
        output: The folder to write. An inventory there is replaced, and what is unchanged in it is
            kept. By default it is `<input name>.inventory` in the current directory, or beside the input
            if that is inside it.
        tables: The tables to export; all by default.
        source: What to read the rows from: "sqlite", "db", "raw" or "csv". "auto" takes, for each
            profile, the first of these that is present and usable.
        jobs: How many tables or devices to work on at once; by default one for each core, up to 8.
        progress: Called from worker threads with the share of the work done, from 0 to 1.
        scheduler: The address of a Dask scheduler whose workers see the input and the output.
        ranks: Export only these ranks.
        devices: Export only these devices, and their hosts.

    Raises:
        UsageError: An argument is wrong.
        InputError: Nothing could be read. If only a part fails, the rest is exported, a
            `CaptureWarning` is issued, and the inventory is not `complete`.
        OutputError: The output is another non-empty folder, or cannot be written.
        ClusterError: The scheduler or its workers cannot be used.
    """
    from .._export import Options, default_output, export_inventory  # Reading an inventory needs none of it.

    root = user_path(input)
    target = default_output(root) if output is None else user_path(output)
    names = [tables] if isinstance(tables, str) else None if tables is None else list(tables)
    options = Options(names, source, jobs, scheduler, frozenset(ranks), frozenset(devices))
    manifest = export_inventory(root, target, options, progress)
    return _with_warning(Inventory(target, manifest))


def _with_warning(inventory: Inventory) -> Inventory:
    if failures := inventory._manifest.failures:
        messages = listed(dict.fromkeys(failure.message for failure in failures))
        warnings.warn(printable(f"the inventory is incomplete: {messages}"), CaptureWarning, stacklevel=3)
    return inventory


def open(path: str | os.PathLike[str]) -> Inventory:
    """Open an inventory, reading only its manifest.

    Anything that `export` takes works too. It is exported to a temporary folder, which lives as
    long as the returned object.
    """
    folder = user_path(path)
    return (
        Inventory(folder, manifest) if (manifest := read_manifest(folder)) else _with_warning(opened(folder))
    )


def opened(source: Source, progress: Callable[[float], None] | None = None) -> Inventory:
    """Like `open`, but it also takes an inventory, and leaves warning of failures to the caller."""
    if isinstance(source, Inventory):
        return source
    folder = user_path(source)
    if manifest := read_manifest(folder):
        return Inventory(folder, manifest)
    from .._export import Options, export_inventory

    scratch = tempfile.mkdtemp(prefix="msprof-analysis-")
    target = Path(scratch, "inventory")
    try:
        inventory = Inventory(target, export_inventory(folder, target, Options(), progress))
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    weakref.finalize(inventory, shutil.rmtree, scratch, ignore_errors=True)
    return inventory


def opened_for_analysis(source: Source) -> Inventory:
    return _with_warning(opened(source))
