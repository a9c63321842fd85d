"""Arrays of a large profile, moved to temporary files and mapped back. Only those in use take memory."""

import io
import mmap
import os
import pickle
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, TypeVar
from weakref import finalize

import numpy as np
import pyarrow as pa

from ..._base.wording import cause
from ...errors import OutputError

T = TypeVar("T")

LEAST_BYTES = 2**16
"""Smaller buffers, such as most dictionaries, stay in memory."""
# Sparse. Few and large, since each mapping holds a file descriptor.
FILE_BYTES = 2**30
_ALIGNMENT = 64
_EVICTION_INTERVAL_S = 0.05


class _File:
    """It has no name, so the system frees it with its last array, or when the process is killed."""

    def __init__(self, folder: str, size: int) -> None:
        with tempfile.TemporaryFile(prefix="msprof-analysis-", dir=folder) as file:
            file.truncate(size)
            self.mapping = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
            self.descriptor = os.dup(file.fileno())
        finalize(self, os.close, self.descriptor)
        self.address = pa.py_buffer(self.mapping).address
        self.used = 0

    def write(self, data: memoryview, offset: int) -> memoryview:
        # Not through the mapping, where a full disk would be a signal instead of an error.
        done = 0
        while done < len(data):
            done += os.pwrite(self.descriptor, data[done:], offset + done)
        return memoryview(self.mapping)[offset : offset + done]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # NumPy would make a copy of its own dtype, and `ufunc.at` has no fast path for that.
        is_number = isinstance(value, np.dtype) and value.kind in "biuf"
        return (np.dtype, (value.str,)) if is_number else NotImplemented


class Spill:
    def __init__(self, capture: Path) -> None:
        self._capture = capture
        self._files: list[_File] = []
        self._lock = threading.Lock()
        self._evicted_at = 0.0

    def moved(self, value: T) -> T:
        """An equal value whose NumPy and Arrow arrays are read-only views of the files."""
        buffers: list[pickle.PickleBuffer] = []
        _Pickler(structure := io.BytesIO(), protocol=5, buffer_callback=buffers.append).dump(value)
        views = [buffer.raw() for buffer in buffers]
        if rows := [
            row for row, view in enumerate(views) if len(view) >= LEAST_BYTES and not self._has(view)
        ]:
            try:
                for row in rows:
                    views[row] = self._written(views[row])
            except OSError as error:
                raise OutputError(
                    f"cannot write the decoded records of {self._capture} to the temporary folder "
                    f"({cause(error)}); make room there, or set TMPDIR"
                ) from error
            value = pickle.loads(structure.getvalue(), buffers=views)
        self.evict()
        return value

    def evict(self) -> None:
        """Give up the pages that were read. They are read again where they are needed again."""
        # Any more often, and another thread would hardly get on with arrays that it reads at random.
        if (now := time.monotonic()) - self._evicted_at >= _EVICTION_INTERVAL_S:
            self._evicted_at = now
            for file in self._files:
                file.mapping.madvise(mmap.MADV_DONTNEED)

    def _has(self, view: memoryview) -> bool:
        address = pa.py_buffer(view).address
        return any(0 <= address - file.address < len(file.mapping) for file in self._files)

    def _written(self, view: memoryview) -> memoryview:
        with self._lock:
            if not self._files or self._files[-1].used + len(view) > len(self._files[-1].mapping):
                self._files.append(_File(self._folder(), max(FILE_BYTES, len(view))))
            file = self._files[-1]
            offset = file.used
            file.used += len(view) + -len(view) % _ALIGNMENT
        return file.write(view, offset)

    def _folder(self) -> str:
        if Path(folder := tempfile.gettempdir()).resolve().is_relative_to(self._capture.resolve()):
            raise OutputError(f"{folder}: the temporary folder lies inside the capture; set TMPDIR")
        return folder
