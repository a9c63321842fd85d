"""An input as a folder or file that can be read, whether or not it came in an archive."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..._base.problems import FileError, Problem
from ..._base.wording import cause, listed
from ...errors import MsprofError, OutputError
from .names import is_archive


class Input(NamedTuple):
    root: Path
    """What is read. It is absolute, since workers and later runs have other working directories."""
    name: str
    """What the user calls it."""
    problems: tuple[Problem, ...] = ()
    """The members of an archive that were not unpacked. Their files are relative to `root`."""


@contextmanager
def unpacked(path: Path | Input, within: Path | None = None) -> Iterator[Input]:
    """Yields an archive's content in a temporary folder, and any other input as it is.

    Errors that pass through here name the archive in place of that folder.
    """
    if isinstance(path, Input):
        yield path
        return
    if not is_archive(path):
        yield Input(path.absolute(), os.path.basename(os.path.abspath(path)))
        return
    from .unpacking import unpack  # Most inputs need neither tarfile nor zipfile.

    with _temporary_folder(within) as folder:
        root, problems = folder / path.name, list[Problem]()
        try:
            root, problems = unpack(path, root)
            if is_archive(root):  # A CI system zips whatever it is given.
                root, problems = unpack(root, folder / "inner" / path.name)
            yield Input(root, path.name, tuple(problems))
        except MsprofError as error:
            _rename(error, [root, folder / path.name], path)
            if problems and isinstance(error, FileError):
                links = listed(str(problem.file) for problem in problems)
                error.cause += f"; links and special files are not unpacked: {links}"
            raise


def _rename(error: MsprofError, places: list[Path], archive: Path) -> None:
    def renamed(text: object) -> str:
        return re.sub("|".join(re.escape(str(own)) for own in places), lambda _: str(archive), str(text))

    error.args = tuple(map(renamed, error.args))
    if isinstance(error, FileError):
        error.file, error.cause = renamed(error.file), renamed(error.cause)


@contextmanager
def _temporary_folder(within: Path | None) -> Iterator[Path]:
    try:
        folder = Path(tempfile.mkdtemp(prefix="msprof-analysis-", dir=within)).absolute()
    except OSError as error:
        raise OutputError(f"cannot make a temporary folder ({cause(error)}); set TMPDIR") from error
    try:
        yield folder
    finally:
        try:
            shutil.rmtree(folder, ignore_errors=True)
        except KeyboardInterrupt:
            shutil.rmtree(folder, ignore_errors=True)
            raise
