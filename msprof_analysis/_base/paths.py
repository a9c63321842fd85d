"""Paths as users give them, and small files at such paths."""

import os
from pathlib import Path

from ..errors import InputError, UsageError

FilePath = str | os.PathLike[str]


def user_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"expected a path, as text or a Path, not {type(path).__name__}")
    if path == "":  # Most likely an unset variable, which `Path` would take for ".".
        raise UsageError("a path is empty")
    return Path(os.path.expanduser(path))


def read_at_most(path: Path, limit: int, kind: str) -> bytes:
    """The content of a file. Raises `InputError`, before reading much, if it is larger than the limit."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe.
        if size > limit or len(content := file.read(size or limit + 1)) > limit:
            raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB for {kind}")
    return content


def without_folder(text: str, input: FilePath) -> str:
    """The text with the input's name for its whole path, which often holds a user's name."""
    for whole in dict.fromkeys(
        [str(Path(input).absolute()), os.path.abspath(input), os.path.realpath(input)]
    ):
        text = text.replace(whole, os.path.basename(os.path.abspath(whole))) if whole != "/" else text
    return text
