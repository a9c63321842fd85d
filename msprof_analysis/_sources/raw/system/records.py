"""Which layout a stream of samples has, and whether a table that shares its stream was collected."""

import pyarrow as pa

from ..workspace import Workspace


def layout_version(raw: Workspace) -> int:
    return 2 if raw.folder.info.text("version") == "2.0" else 1


def if_collected(raw: Workspace, table: str, batch: pa.RecordBatch) -> pa.RecordBatch | None:
    """For a table that shares its stream. Without rows, it exists only if it has a loss to report."""
    return batch if len(batch) or any(loss.table == table for loss in raw.findings.losses) else None
