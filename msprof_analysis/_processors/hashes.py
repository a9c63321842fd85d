"""Names that the parser stores as hashes. A hash is an unsigned 64-bit number, and stays text here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base import arrays
from .._sources.parser_table import Origin, ParserTable, Read, reading
from .._tables import reasons
from .context import Context
from .fields import Field

_HASHES = ParserTable(
    Origin.HOST, "ge_hash.db", "GeHashInfo", reading(texts="hash_key hash_value"), may_be_absent=True
)
_HASH_PATTERN = "^[0-9]+$"


def _dictionary(context: Context) -> pa.RecordBatch:
    """In reverse, since a search finds the first of two equal keys and the last one counts."""
    stored = context.labels(_HASHES)
    backwards = arrays.take(stored, np.arange(len(stored))[::-1])
    return arrays.batch_of(
        **{name: text.cast(pa.string()) for name, text in arrays.columns_of(backwards).items()}
    )


def looked_up(context: Context, text: pa.Array) -> pa.Array:
    """The text of each hash; null for an unknown one, and for what is no hash."""
    if not arrays.matches(text, _HASH_PATTERN).any():
        return pa.nulls(len(text), arrays.TEXT)
    known = context.once(_dictionary)
    return arrays.text(
        known["hash_value"].take(pc.index_in(text.dictionary, known["hash_key"])), text.indices
    )


def unknown(text: pa.Array, found: pa.Array) -> arrays.Mask:
    return arrays.matches(text, _HASH_PATTERN) & ~arrays.is_any(text, "0") & arrays.is_null(found)


def resolved(context: Context, text: pa.Array) -> pa.Array:
    """`text` with its hashes replaced. An unknown one stays, and is counted."""
    found = looked_up(context, text)
    context.flag(unknown(text, found), reasons.UNKNOWN_HASH)
    return arrays.where_text(~arrays.is_null(found), found, text)


def unhashed(column: str) -> Field:
    return Field({column: Read.TEXT}, lambda context, batch: resolved(context, batch[column]))
