"""Paths as users give them."""

import os
from pathlib import Path

from ..errors import UsageError


def user_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"expected a path, as text or a Path, not {type(path).__name__}")
    if path == "":  # Most likely an unset variable, which `Path` would take for ".".
        raise UsageError("a path is empty")
    return Path(os.path.expanduser(path))
