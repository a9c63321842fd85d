"""The files with counters, joined into a row for each block of each launch."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import MISSING, Floats, Ints, ints
from ..._base.groups import Groups
from ..._base.index import occurrence
from ..._base.problems import FileError, Problem, ProblemKind, warning
from ..._base.wording import counted
from ..in_memory import Decoded
from ..op_files import counter_files
from ..store import Findings
from .forms import COUNTERS, factor_of
from .reading import Rows, read_all

KEY = ("launch", "block_id", "sub_block_id")
_MOST_FILES_NAMED = 10


def blocks_of(files: Sequence[Path], launches: pa.RecordBatch) -> Decoded:
    """`launches` has the position of each one's `file`. In the result, `launch` is a row of it."""
    findings = Findings()
    pairs = list(_with_launches(files, ints(launches["file"]), findings.problems))
    paths, owners = [path for path, _ in pairs], np.array([launch for _, launch in pairs], np.int64)
    parts = []
    for part in read_all(paths, COUNTERS):
        if isinstance(part, FileError):
            findings.problems.append(part.as_warning(ProblemKind.NOT_READ, "its counters are missing"))
        else:
            findings += part.findings
            parts.append(part)
    if not parts:
        return Decoded(arrays.batch_of(), findings)
    keys = arrays.concat(_keys(part, owners) for part in parts)
    blocks = Groups(keys, [*KEY, "place"])
    is_first = occurrence(Groups(keys, ["file", *KEY, "place"]).of_row) == 0
    of_files, of_launches = ints(keys["file"]), np.bincount(ints(blocks.keys["launch"]), None, len(launches))
    counts = np.bincount(of_files[is_first], minlength=len(paths))
    flaws = {
        "has a block twice; the first row counts": np.unique(of_files[~is_first]),
        "lacks blocks that the files beside it have": np.flatnonzero(
            (counts > 0) & (counts < of_launches[owners])
        ),
    }
    for message, flawed in flaws.items():
        for file in flawed[:_MOST_FILES_NAMED]:
            findings.problems.append(warning(ProblemKind.SUSPECT_VALUES, paths[file], message))
    metrics = _metrics(parts, np.where(is_first, blocks.of_row, MISSING), len(blocks.counts))
    rows = arrays.with_columns(blocks.keys.select(KEY), **metrics)
    findings.problems += _fewer_than_launched(rows, launches, files)
    order = np.lexsort((ints(rows["block_id"]), ints(rows["launch"])))
    return Decoded(arrays.take(rows, order), findings)


def _with_launches(
    files: Sequence[Path], of_launches: Ints, problems: list[Problem]
) -> Iterator[tuple[Path, int]]:
    launches: dict[Path, int | None] = {}
    for launch, position in enumerate(of_launches.tolist()):
        launches[files[position]] = None if files[position] in launches else launch
    for path, owner in counter_files(launches, problems):
        if (own := launches[owner]) is None:
            problems.append(
                warning(ProblemKind.NOT_READ, path, f"not read, since {owner.name} has several launches")
            )
        else:
            yield path, own


def _keys(part: Rows, owners: Ints) -> pa.RecordBatch:
    """Blocks without a number go by their `place` in the file."""
    columns, count = arrays.columns_of(part.batch), len(part.batch)
    numbers = columns.get("block_id", pa.nulls(count, pa.int64()))
    return arrays.batch_of(
        file=part.files,
        launch=owners[part.files],
        block_id=numbers,
        sub_block_id=arrays.map_text(columns.get("sub_block_id", pa.nulls(count, arrays.TEXT)), str.lower),
        place=np.where(arrays.is_null(numbers), occurrence(part.files), 0),
    )


def _metrics(parts: list[Rows], block_of_row: Ints, count: int) -> Mapping[str, pa.Array]:
    """All files repeat the time and the cycles. The first that has a value gives it."""
    metrics: dict[str, Floats] = {}
    for part, blocks in zip(
        parts, np.split(block_of_row, np.cumsum([len(own.batch) for own in parts])), strict=False
    ):
        for name in (name for name in part.headers if name not in KEY):
            known = metrics.setdefault(name, np.full(count, np.nan))
            with np.errstate(over="ignore"):
                values = arrays.floats(part.batch[name]) * factor_of(part.headers[name])
            is_new = (blocks != MISSING) & np.isnan(known[blocks])
            known[blocks[is_new]] = values[is_new]
    return {name: arrays.from_numpy(values, ~np.isfinite(values)) for name, values in metrics.items()}


def _fewer_than_launched(
    blocks: pa.RecordBatch, launches: pa.RecordBatch, files: Sequence[Path]
) -> Iterator[Problem]:
    """A mix kernel may have fewer rows than blocks although none is lost."""
    numbered = ints(blocks["launch"])[~arrays.is_null(blocks["block_id"])]
    counts, launched = np.bincount(numbered, minlength=len(launches)), ints(launches["block_num"])
    is_short = (counts > 0) & (counts < launched) & ~arrays.matches(launches["core_type"], "(?i)mix")
    if len(short := np.flatnonzero(is_short)):
        message = f"only {counts[short[0]]:,} of its {launched[short[0]]:,} blocks have counters"
        message += f", and {counted(len(short) - 1, 'more launch')} lack some" * (len(short) > 1)
        file = files[ints(launches["file"])[short[0]]]
        yield warning(ProblemKind.SUSPECT_VALUES, file, f"{message}; the sums in pmu are of those alone")
