"""Whole records whose meaning is not known."""

from collections.abc import Sequence

import numpy as np

from ..._base.problems import ProblemKind
from ..._base.wording import counted, listed
from .columns import Array
from .layouts import Stream
from .slices import stream_path
from .workspace import Workspace


def report_unknown(raw: Workspace, stream: Stream, field: str, codes: Array, known: Sequence[int]) -> None:
    if len(unknown := codes[~np.isin(codes, known)]):
        names = listed(map(str, np.unique(unknown).tolist()))
        message = f"{counted(len(unknown), 'record')} of unknown {field} skipped: {names}"
        raw.warn(ProblemKind.NOT_READ, stream_path(raw, stream.kind), message, len(unknown))
