"""Many small CSVs at once. A result has eight for each launch, and each call of the reader costs 50 ms."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from ..._base import arrays
from ..._base.arrays import Ints
from ..._base.paths import read_at_most
from ..._base.problems import FileError
from ...errors import InputError
from ..csv_export import Damage, Form, Header, Sheet
from ..store import Findings

_SMALL_BYTES = 2**20
# Without quotes and other separators, a line is a row and the decimal mark is a point.
_AS_WRITTEN = re.compile(rb"[\w ,.()%/+\r\n-]*\n")


class Rows(NamedTuple):
    """Of some files with one header."""

    batch: pa.RecordBatch
    files: Ints
    """For each row, the position of its file."""
    headers: dict[str, Header]
    findings: Findings


def read_all(paths: Sequence[Path], forms: Sequence[Form]) -> Iterator[Rows | FileError]:
    """Yields the rows of the files, each by the first form that fits it, or why a file has none."""
    alike: defaultdict[bytes | int, dict[int, bytes]] = defaultdict(dict)
    for position, path in enumerate(paths):
        header, _, body = _as_written(path).partition(b"\n")
        alike[header if body else position][position] = body
    for key, bodies in alike.items():
        yield from _together(paths, forms, key if isinstance(key, bytes) else b"", bodies)


def _as_written(path: Path) -> bytes:
    with suppress(OSError, InputError):
        if path.is_file() and _AS_WRITTEN.fullmatch(content := read_at_most(path, _SMALL_BYTES, "a CSV")):
            return content
    return b""


def _together(
    paths: Sequence[Path], forms: Sequence[Form], header: bytes, bodies: dict[int, bytes]
) -> Iterator[Rows | FileError]:
    """Reads them as one file. If that has any flaw, it is narrowed down to the files that have it."""
    positions = list(bodies)
    if len(positions) == 1:
        try:
            yield _alone(paths[positions[0]], forms, positions[0])
        except FileError as error:
            yield error
        return
    files = np.repeat(positions, [body.count(b"\n") for body in bodies.values()])
    with suppress(OSError, FileError), tempfile.NamedTemporaryFile(prefix="msprof-analysis-") as joined:
        joined.writelines([header, b"\n", *bodies.values()])
        joined.flush()
        rows = _alone(Path(joined.name), forms, 0)
        # A problem without a count of lines is one of the header, which all share.
        if len(rows.batch) == len(files) and all(own.count is None for own in rows.findings.problems):
            problems = [replace(own, file=str(paths[positions[0]])) for own in rows.findings.problems]
            yield rows._replace(files=files, findings=Findings(problems))
            return
    for half in (positions[: len(positions) // 2], positions[len(positions) // 2 :]):
        yield from _together(paths, forms, header, {position: bodies[position] for position in half})


def _alone(path: Path, forms: Sequence[Form], position: int) -> Rows:
    errors = []
    for form in forms:
        try:
            sheet = Sheet(path, form)
        except FileError as error:
            errors.append(error)
            continue
        if not len(sheet.first_rows):
            raise sheet.as_empty("a duration" if "duration_ns" in form.columns else "counters")
        damage, headers = Damage(sheet.layout), sheet.layout.columns
        batch = arrays.concat(sheet.batches(headers, damage))
        findings = damage.findings() + Findings(list(sheet.problems()))
        return Rows(batch, np.full(len(batch), position), headers, findings)
    raise errors[0]
