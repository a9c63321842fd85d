"""Writing one Parquet file of a table."""

import base64
import os
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .._tables.conform import storage_type
from .._tables.model import Kind, Table


def write_table_file(path: Path, table: Table, batches: Iterable[pa.RecordBatch]) -> None:
    """Write conformed batches. If their producer fails, no file is left."""
    try:
        with path.open("wb") as file:
            with _writer(file, table) as writer:
                for batch in batches:
                    writer.write_batch(batch)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _writer(file: object, table: Table) -> pq.ParquetWriter:
    texts = [column.name for column in table.columns if column.kind is Kind.TEXT]
    # Integers stay plain: fastparquet, which pandas may use, misreads the delta encoding without an error.
    writer = pq.ParquetWriter(
        file,
        pa.schema([(column.name, storage_type(column)) for column in table.columns]),
        compression="snappy",
        use_dictionary=texts,
        store_schema=False,
    )
    # Text is handed over dictionary-encoded, which spares hashing it again. Readers get the declared
    # schema instead, with plain strings, under the key where Arrow keeps it.
    declared = {b"ARROW:schema": base64.b64encode(table.schema.serialize())}
    writer.add_key_value_metadata(table.schema.metadata | declared)
    return writer
