"""The shapes, data types and formats of an operator's tensors. Each distinct list is worded once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.lookup import narrowed
from . import layouts
from .columns import Array, Columns, enum, filled, named, run_starts, spread
from .details import Details
from .slices import fields_of, most_records, record_blocks
from .vocabulary import DATA_TYPES, NODE, tensor_format
from .windows import in_order, picked
from .workspace import Workspace

_SLOTS, TENSOR_WORDS = 5, 11
_DIRECTIONS = ("input", "output")


class TensorLists(NamedTuple):
    details: Details
    """Each record has the `list` that is its row in `words`."""
    words: pa.RecordBatch


def tensor_lists(raw: Workspace) -> TensorLists:
    records, payloads = _records(raw)
    # An operator with more tensors than fit in a record has several, with the same time and name.
    records = picked(
        raw, records, in_order(np.arange(len(records)), records.time, records.thread, records.name)
    )
    starts = np.flatnonzero(run_starts(records.time, records.thread, records.name))
    sequences = _binary(records.payload, np.append(starts, len(records))).dictionary_encode()
    examples = np.empty(len(sequences.dictionary), np.int64)
    examples[arrays.ints(sequences.indices)] = np.arange(len(starts))
    owner, number = spread(np.diff(starts, append=len(records))[examples])
    used = payloads[records.payload[starts[examples][owner] + number]]
    record, slot = spread(used[:, 0])
    tensors = used[:, 1:].reshape(-1, _SLOTS, TENSOR_WORDS)[record, slot]
    firsts = picked(raw, records.without("payload"), starts)
    firsts = raw.keep(firsts.plus(list=narrowed(arrays.ints(sequences.indices))))
    del records, starts, sequences
    return TensorLists(Details(raw, NODE, firsts), worded(tensors, owner[record], len(examples)))


def _records(raw: Workspace) -> tuple[Columns, Array]:
    """Each record's `payload` is a row of the second result: a count, and the slots for tensors."""
    payloads: list[Array] = []

    def parts() -> Iterator[Columns]:
        known = 0
        for block, _ in record_blocks(raw, layouts.TENSOR_INFO):
            payload = np.empty((len(block), 1 + _SLOTS * TENSOR_WORDS), np.uint32)
            payload[:, 0] = np.minimum(block["count"], _SLOTS)
            payload[:, 1:] = block["tensors"].reshape(len(block), _SLOTS * TENSOR_WORDS)
            codes, distinct = _distinct_rows(payload)
            # Unused slots may hold anything, which would make equal lists differ.
            distinct[:, 1:][np.arange(_SLOTS * TENSOR_WORDS) >= distinct[:, :1] * TENSOR_WORDS] = 0
            cleaned, distinct = _distinct_rows(distinct)
            yield (
                fields_of(block)
                .only("time thread name")
                .plus(payload=(cleaned + known).astype(np.int32)[codes])
            )
            payloads.append(distinct)
            known += len(distinct)

    records = filled(parts(), most_records(raw, layouts.TENSOR_INFO))
    codes, distinct = _distinct_rows(np.concatenate(payloads))
    return records.plus(payload=codes.astype(np.int32)[records.payload]), distinct


def _binary(values: Array, bounds: Array) -> pa.Array:
    """The bytes of `values` between each two bounds."""
    offsets = bounds.astype(np.int64) * values.dtype.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)


def _distinct_rows(matrix: Array) -> tuple[Array, Array]:
    """The number of each row among the distinct rows, and those."""
    encoded = _binary(matrix.reshape(-1), np.arange(len(matrix) + 1) * matrix.shape[1]).dictionary_encode()
    codes = arrays.ints(encoded.indices)
    examples = np.empty(len(encoded.dictionary), np.int64)
    examples[codes] = np.arange(len(matrix))
    return codes, matrix[examples]


def _joined_words(words: pa.Array, counts: Array, separator: str) -> pa.Array:
    offsets = arrays.from_numpy(np.append(0, np.cumsum(counts)).astype(np.int32))
    return pc.binary_join(
        pa.ListArray.from_arrays(offsets, words.cast(pa.string())), arrays.strings([separator])[0]
    )


def worded(tensors: Array, owners: Array, count: int) -> pa.RecordBatch:
    """A row for each of `count` lists. A tensor is a direction, a format, a type and eight dimensions."""
    columns = {}
    for direction, side in enumerate(_DIRECTIONS):
        chosen = tensors[:, 0] == direction
        own, counts = tensors[chosen], np.bincount(owners[chosen], minlength=count)
        in_use = np.logical_and.accumulate(own[:, 3:] != 0, axis=1)
        facts = {
            "formats": named(own[:, 1], tensor_format),
            "data_types": enum(own[:, 2], DATA_TYPES),
            "shapes": _joined_words(arrays.from_numpy(own[:, 3:][in_use]), in_use.sum(axis=1), ","),
        }
        for fact, words in facts.items():
            lists = _joined_words(words, counts, ";").dictionary_encode()
            columns[f"{side}_{fact}"] = arrays.null_where(lists, counts == 0)
    return arrays.batch_of(**columns)
