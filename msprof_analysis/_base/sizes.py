"""Telling a small input from a large one, without walking all of the large one."""

import os
from pathlib import Path

_BYTES_FOR_AN_ENTRY = 8192
"""What is counted for any file or folder, since thousands of empty ones are not small either."""


def small_size(path: Path, most_bytes: int) -> int | None:
    """Returns None for a file or folder that is larger, holds a link, or cannot be searched."""
    try:
        size, folders = (0, [os.fspath(path)]) if path.is_dir() else (path.stat().st_size, [])
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    size += max(entry.stat().st_size, _BYTES_FOR_AN_ENTRY)
                    if size > most_bytes or entry.is_symlink():
                        return None
                    folders += [entry.path] if entry.is_dir() else []
    except OSError:
        return None
    return size if size <= most_bytes else None
