"""The one link from a kernel to the PyTorch operator that launched it."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Ints, ints, span, take_ints
from .._base.index import NO_ROW, Index
from .._base.intervals import innermost_by
from .._tables.framework import FRAMEWORK_LAUNCHES, FRAMEWORK_OPS
from .reader import Reader


def launching_operators(reader: Reader, kernels: pa.RecordBatch) -> tuple[pa.RecordBatch, Ints]:
    """The framework's operators, and for each kernel its row among them."""
    operators = reader.read(FRAMEWORK_OPS, "op_id name kind thread_id start_ns end_ns")
    links = reader.read(FRAMEWORK_LAUNCHES, "op_id connection_id")
    links = arrays.filter(links, ~arrays.is_null(links["connection_id"]))
    link = Index([ints(links["connection_id"])]).first([ints(kernels["connection_id"])])
    return operators, take_ints(Index([ints(operators["op_id"])]).first([ints(links["op_id"])]), link)


def operator_names(reader: Reader, kernels: pa.RecordBatch) -> pa.Array:
    """For each kernel. The link is at a call such as `aclnnMm`; users know the `aten::mm` around it."""
    operators, row = launching_operators(reader, kernels)
    known = np.flatnonzero(arrays.matches(operators["name"], "::") & arrays.is_any(operators["kind"], "op"))
    threads, (starts, ends) = ints(operators["thread_id"]), span(operators)
    around = innermost_by(
        threads[known], starts[known], ends[known], take_ints(threads, row), take_ints(starts, row)
    )
    return arrays.take_column(operators["name"], np.where(around == NO_ROW, row, take_ints(known, around)))
