"""The records of one file as columns, with every loss accounted for."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.problems import FileError, ProblemKind, warning
from ..._base.wording import cause, counted
from ..._tables import reasons
from ..store import Findings, Loss
from .framing import MOST_RECORD_BYTES, Bytes, Found, frames, plain_records
from .layouts import RecordFile

_WINDOW_BYTES = 2**22


class Records:
    """Those of a file, in its order. Two with the same `stretch` have nothing lost between them."""

    def __init__(self, folder: Path, file: RecordFile, findings: Findings) -> None:
        self.path, self._file, self._findings = folder / file.name, file, findings
        self.holes = 0
        self._lost_bytes = self._unreadable_texts = 0
        windows = [self._columns(found) for found in self._windows()]
        # Older layouts have fewer columns, and a window without records does not know its layout.
        names = max(windows, key=len).schema.names
        self.rows = arrays.concat(own for own in windows if own.schema.names == names)
        if strays := sum(len(own) for own in windows if own.schema.names != names):
            raise FileError(self.path, f"{counted(strays, 'record')} in the layout of another release")
        self._report()

    def __getitem__(self, column: str) -> arrays.Ints:
        return arrays.ints(self.rows[column])

    def _windows(self) -> Iterator[Found]:
        """There is always one. Files with call stacks reach gigabytes, of which little is kept."""
        rest, is_in_hole = b"", False
        for more in self._chunks():
            data = rest + more
            found = self._find(data)
            gaps = found.starts - np.append(0, found.ends[:-1])[: len(found.starts)]
            opens_stretch = gaps > 0
            opens_stretch[:1] |= is_in_hole
            found.columns["stretch"] = (self.holes + np.cumsum(opens_stretch)).astype(np.int32)
            used = int(found.ends.max(initial=0))
            rest = data[max(used, len(data) - MOST_RECORD_BYTES) :]
            is_in_hole = used + len(rest) < len(data) or (is_in_hole and not used)
            self.holes += int(opens_stretch.sum())
            self._lost_bytes += int(gaps.sum()) + len(data) - used - len(rest)
            yield found
        self.holes += bool(rest)
        self._lost_bytes += len(rest)

    def _find(self, data: bytes) -> Found:
        if self._file.is_framed:
            return frames(Bytes(data), self._file.layouts)
        return plain_records(Bytes(data), self._file.layouts[0])

    def _chunks(self) -> Iterator[bytes]:
        if not os.path.lexists(self.path):
            yield b""
            return
        try:
            if not self.path.is_file():
                raise FileError(self.path, "not a regular file")
            with self.path.open("rb") as file:
                # Without frames, records are found again only by those before the damage.
                yield file.read(_WINDOW_BYTES if self._file.is_framed else -1)
                yield from iter(lambda: file.read(_WINDOW_BYTES), b"")
        except OSError as error:
            raise FileError(self.path, cause(error)) from error

    def _columns(self, found: Found) -> pa.RecordBatch:
        columns = {name: own for name, own in found.columns.items() if name != "pid"}
        return arrays.batch_of(
            **{name: own if isinstance(own, np.ndarray) else self._text(own) for name, own in columns.items()}
        )

    def _text(self, encoded: pa.Array) -> pa.Array:
        try:
            words = encoded.dictionary.cast(pa.string())
        except pa.ArrowInvalid:
            words = arrays.strings(list(map(_decoded, encoded.dictionary.to_pylist())))
        text = arrays.text(words, encoded.indices)
        self._unreadable_texts += text.null_count
        return arrays.null_where(text, arrays.is_any(text, ""))

    def _report(self) -> None:
        # torch_npu drops a cut last record in silence, and misreads or drops the files of another release.
        if self.holes:
            loss = Loss(self._file.table, reasons.DAMAGED_RECORD, self.holes)
            what = "cut short or corrupt in places" if len(self.rows) else "corrupt, or of an unknown layout"
            lost = f"at least {counted(self.holes, 'record')} lost ({counted(self._lost_bytes, 'byte')})"
            self._findings.losses.append(loss)
            self._findings.problems.append(loss.as_problem(self.path, f"{what}; {lost}"))
        if count := self._unreadable_texts:
            message = f"{counted(count, 'text')} left null for not being UTF-8"
            self._findings.problems.append(warning(ProblemKind.MISSING_LABELS, self.path, message, count))


def _decoded(word: bytes) -> str | None:
    try:
        return word.decode()
    except UnicodeDecodeError:
        return None
