"""`export` and `open`."""

import os
import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import TypeVar

from .._base.arguments import check_progress, several
from .._base.paths import FilePath, user_path
from .._base.problems import ProblemKind
from .._base.progress import Progress
from .._base.wording import listed, printable
from .._sources.archives import Input, without_archive_suffix
from .._storage import read_manifest
from .._view import Contents, Selection, StoredInventory, View, worded
from .._workers import working
from ..errors import CaptureWarning, UsageError
from .deferred import deferred
from .inventory import Inventory, view_of
from .temporary import exported, exported_together

T = TypeVar("T")
Source = Inventory | FilePath | Sequence[Inventory | FilePath]


def export(
    input: FilePath,
    output: FilePath | None = None,
    *,
    tables: Iterable[str] | None = None,
    source: str = "auto",
    jobs: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
    ranks: Iterable[int] = (),
    devices: Iterable[int] = (),
    force: bool = False,
) -> Inventory:
    """Export a capture, a framework's folder around one, a folder of many, or a file, to an inventory.

    Args:
        input: The folder or file to read, or a zip or tar of it. Nothing in it is changed.
        output: The folder to write. An inventory of the same capture there is updated, and any other
            needs `force`. By default it is `<input name>.inventory` in the current directory, or beside the
            input if that is inside it.
        tables: The tables to export; all by default.
        source: What to read the rows from: "sqlite", "db", "raw", "csv" or "trace". "auto" takes, for
            each profile, the first of these that is present and usable.
        jobs: How many cores to use; by default all.
        progress: Called from any thread with the share of the work done, from 0 to 1.
        scheduler: The address of a Dask scheduler whose workers see the input and the output.
        ranks: Export only these ranks.
        devices: Export only these devices, and their hosts.
        force: Replace the inventory at `output` even if profiles, tables or rows of it are then lost.

    Raises:
        UsageError: An argument is wrong.
        InputError: Nothing could be read. If only a part fails, the rest is exported, a
            `CaptureWarning` is issued, and the inventory is not `complete`.
        OutputError: The output is another non-empty folder, would lose data, or cannot be written.
        ClusterError: The scheduler or its workers cannot be used.
    """
    from .._export import Options, default_output, export_inventory  # Reading an inventory needs none of it.

    check_progress(progress)
    root = user_path(input)
    target = default_output(root) if output is None else user_path(output)
    names = None if tables is None else list(several("tables", tables, str, "the name of a table"))
    chosen = Selection.of(ranks=ranks, devices=devices)
    options = Options(names, source, chosen.ranks or frozenset(), chosen.devices or frozenset(), force)
    with working(jobs, scheduler):
        stored = StoredInventory(target.absolute(), export_inventory(root, target, options, progress), root)
    return Inventory(with_warning(_alone(stored)))


def open(path: Source) -> Inventory:
    """Open an inventory, reading only its manifest.

    Anything that `export` takes works too. It is exported to a temporary folder, which lives as long as the
    result; of a small capture, at first only `ops`. A list of either is opened as one, in which the runs are
    labelled by their paths.
    """
    if isinstance(path, str | os.PathLike):
        place = user_path(path)
        if inventory := deferred(place, partial(_of_copy, place)):
            return inventory
    view = opened(path)
    is_fresh = any(inventory.is_fresh for inventory in view.inventories)
    return Inventory(with_warning(view) if is_fresh else view)


def _of_copy(path: Path, copy: Input) -> View:
    return with_warning(_alone(exported(path, None, None, copy)))


def _alone(stored: StoredInventory) -> View:
    return View(Contents([(PurePath(), stored)]))


def opened(source: Source, progress: Progress | None = None, tables: list[str] | None = None) -> View:
    """The view of whatever `open` takes; of a capture, only these `tables`. It does not warn of failures."""
    with working() as workers:
        view = view_of(source) if isinstance(source, Inventory) else _of_all(source, progress, tables)
        workers.check(*(inventory.path for inventory in view.inventories))
    return view


def exported_ahead(
    sources: Sequence[T], progress: Progress | None = None, tables: list[str] | None = None
) -> list[T | Inventory]:
    """The sources, with inventories in place of those paths that it pays to export side by side."""
    paths = {place: user_path(own) for place, own in enumerate(sources) if isinstance(own, str | os.PathLike)}
    done = exported_together(list(paths.values()), progress, tables)
    return [
        Inventory(_alone(done[paths[place]])) if paths.get(place) in done else own
        for place, own in enumerate(sources)
    ]


def _of_all(source: Source, progress: Progress | None, tables: list[str] | None) -> View:
    if not (given := several("the source", source, Inventory | str | os.PathLike, "an Inventory or a path")):
        raise UsageError("the list of paths is empty")
    found: dict[Path, StoredInventory] = {}
    for own in exported_ahead(given, progress, tables):
        if not isinstance(own, Inventory):
            path = Path(os.path.abspath(user_path(own)))
            found[path] = found.get(path) or _stored(user_path(own), progress, tables)
        elif view_of(own).is_whole:
            for one in view_of(own).inventories:
                found[Path(os.path.abspath(one.place))] = one
        else:
            raise UsageError("a list takes whole inventories; open it first, and select from the result")
    above = os.path.commonpath(list(found))
    names = (str(path.relative_to(above)).removesuffix(".inventory") for path in found)
    folders = [PurePath(without_archive_suffix(name).removesuffix(".inventory")) for name in names]
    return View(Contents(list(zip(folders, found.values(), strict=True))))


def _stored(path: Path, progress: Progress | None, tables: list[str] | None) -> StoredInventory:
    if manifest := read_manifest(path):
        return StoredInventory(path.absolute(), manifest)
    return exported(path, progress, tables)


def with_warning(view: View) -> View:
    """The view, after a `CaptureWarning` for what has failed and for what is selected but not there."""
    failures = [worded(problem) for problem in view.stored_problems if problem.kind is ProblemKind.FAILED]
    messages = [f"the inventory is incomplete: {listed(failures)}"] if failures else []
    for message in (*messages, *map(worded, view.selection_problems)):
        warnings.warn(printable(message), CaptureWarning, stacklevel=3)
    return view
