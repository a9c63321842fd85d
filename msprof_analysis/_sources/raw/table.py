"""How a decoder declares one of the parser's tables."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from .windows import Batches
from .workspace import Workspace


class RawTable(NamedTuple):
    """Several may have one name, such as one for each layout. The first that applies and has files counts."""

    name: str
    kinds: tuple[str, ...]
    """It was collected if one of these streams was, and if `decode` then finds something."""
    decode: Callable[[Workspace], pa.RecordBatch | Batches | None]
    applies: Callable[[Workspace], bool] = lambda _: True
    """Whether the layout is that of the folder's chip and settings."""
    also_reads: tuple[str, ...] = ()
    """Further streams of its folder that it decodes."""
    database: str = ""
    """Only where the parser uses the name in several."""
    columns: Callable[[Workspace], list[str]] | None = None
    """Spares decoding where only the columns are asked for."""
    derive: Callable[[Workspace, pa.RecordBatch], pa.RecordBatch] | None = None
    """Completes the decoded rows as they are read."""


def on_chips(*codes: int) -> Callable[[Workspace], bool]:
    return lambda raw: raw.folder.chip.code in codes
