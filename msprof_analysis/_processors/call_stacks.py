"""The call stacks of operators in PyTorch's db, which has a row for each frame."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base import arrays
from .._base.index import Index
from .._sources.parser_table import Origin, Read
from .._sources.unified_db import in_db
from .context import Context
from .db_fields import texts
from .fields import Field

_FRAMES = replace(in_db("PYTORCH_CALLCHAINS", ints="id stack stackDepth"), origin=Origin.FRAMEWORK)


def _stacks(context: Context) -> tuple[Index, pa.Array]:
    """The ids, and the text of each. Few differ, so only those are spelled out."""
    frames = context.labels(_FRAMES)
    ids, depths = arrays.ints(frames["id"]), arrays.ints(frames["stackDepth"])
    order = np.lexsort((depths, ids))
    ids, words = ids[order], arrays.ints(frames["stack"])[order]
    firsts = np.flatnonzero(np.diff(ids, prepend=ids[:1] - 1))
    buffers = [None, pa.py_buffer(np.append(firsts, len(ids)) * words.itemsize), pa.py_buffer(words)]
    chains = pa.Array.from_buffers(pa.large_binary(), len(firsts), buffers).dictionary_encode()
    distinct = chains.dictionary.to_pylist()
    names = texts(context, arrays.from_numpy(np.frombuffer(b"".join(distinct), np.int64))).cast(pa.string())
    bounds = np.cumsum([0, *map(len, distinct)]) // words.itemsize
    lists = pa.LargeListArray.from_arrays(arrays.from_numpy(bounds), names)
    separators = arrays.repeated(";", len(lists)).cast(pa.string())
    return Index([ids[firsts]]), arrays.text(pc.binary_join(lists, separators), chains.indices)


def _call_stack(context: Context, batch: pa.RecordBatch) -> pa.Array:
    if batch["callchainId"].null_count == len(batch):
        return pa.nulls(len(batch), arrays.TEXT)
    index, stacks = context.once(_stacks)
    return arrays.take_column(stacks, index.first([arrays.ints(batch["callchainId"])]))


CALL_STACK = Field({"callchainId": Read.INT}, _call_stack)
