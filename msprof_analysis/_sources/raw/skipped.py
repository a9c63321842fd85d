"""Whole records whose meaning is not known. They are counted, and named by their codes."""

from collections.abc import Sequence

import numpy as np

from ..._base.wording import counted, listed
from ..._tables import reasons
from ..store import Loss
from .columns import Array, Columns
from .layouts import Stream
from .slices import stream_path
from .workspace import Workspace


def report_unknown(
    raw: Workspace, stream: Stream, what: str, codes: Array, known: Sequence[int] = ()
) -> None:
    if count := len(unknown := codes[~np.isin(codes, known)]):
        names = listed(map(str, np.unique(unknown).tolist()))
        message = f"{counted(count, 'record')} of an unknown {what} skipped: {names}"
        raw.lose(Loss(stream.table, reasons.UNKNOWN_RECORD, count), stream_path(raw, stream.kind), message)


def keep_known(
    raw: Workspace, stream: Stream, records: Columns, known: Array, codes: Array, what: str
) -> Columns:
    # The parser skips them, and in `aicpu` loses the whole stream.
    report_unknown(raw, stream, what, codes[~known])
    return records[known]
