"""Which rows of `ops` are kernels, what they are called, and the families that their names reveal."""

import re

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Mask, ints, matches, span
from .._base.groups import Groups
from .launches import EXECUTION_KEY

KERNEL_COLUMNS = (
    *EXECUTION_KEY,
    "model_id",
    "connection_id",
    "op_name",
    "op_type",
    "task_type",
    "resolved_task_type",
    "kernel_name",
    "is_communication",
)
"""What `as_kernels` and the search for launches need of `ops`."""
MATMUL = "(?i)matmul|gemm|conv[123]d|convolution|linear|einsum"
ATTENTION = "(?i)attention|attn|^mla"
# As in `aclnnMul_TransposeAiCore_Transpose`, and in a binary's `Mul_<hash>_high_performance_210000000`.
_TYPE_IN_NAME = re.compile(r"aclnn\w*_([^\W_]+)|([^\W_]+)_[0-9a-f]{32}(?:_\w*)?")
_NO_KERNEL = (
    "^(PLACE_HOLDER|EVENT_(RECORD|WAIT)|NOTIFY_(RECORD|WAIT)|WRITE_VALUE|PROFILING_(EN|DIS)ABLE)(_SQE)?$"
)
_WAITS_FOR_RANKS = (
    "(?i)(^|_)(aclnn)?((weight)?(quant)?matmul(allreduce|alltoall|reducescatter)|allgathermatmul"
    "|alltoallv?(quant)?(grouped)?matmul|(quant)?groupedmatmulalltoallv|moedistribute(dispatch|combine)"
    "|distributebarrier|attentiontoffn|ffntoattention|dispatch(ffn|gmm)combine|moe(dispatch|combine)normal"
    "|notifydispatch|lccl|lcoc)"
)
_OVERLONG_FACTOR = 10


def as_kernels(ops: pa.RecordBatch) -> pa.RecordBatch:
    """The ops that compute. Those without a name or a type go by the nearest thing known."""
    cores = arrays.coalesce(ops["task_type"], ops["resolved_task_type"])
    computes = ~arrays.bools(ops["is_communication"]) & ~matches(cores, _NO_KERNEL)
    ops = arrays.filter(arrays.with_columns(ops, task_type=cores), computes)
    names = arrays.coalesce(ops["op_name"], ops["kernel_name"], ops["resolved_task_type"])
    types = ops["op_type"]
    return arrays.with_columns(
        ops,
        op_name=names,
        op_type=arrays.coalesce(types, arrays.map_text(names, _type_in_name)) if types.null_count else types,
    )


def _type_in_name(name: str) -> str:
    return match[1] or match[2] if (match := _TYPE_IN_NAME.fullmatch(name)) else name


def is_graph_node(kernels: pa.RecordBatch) -> Mask:
    """Whether its name is that of a place in a graph, such as `/block.0/Gelu` or `MatMul104`."""
    names = kernels["op_name"]
    is_node: Mask = (~arrays.is_null(kernels["model_id"]) | matches(names, "/|[0-9]$")) & ~matches(
        names, "^aclnn"
    )
    return is_node


def common_names(kernels: pa.RecordBatch) -> pa.Array:
    """What the calls of one kernel share: its name, or for a graph's node its type."""
    return arrays.where_text(is_graph_node(kernels), kernels["op_type"], kernels["op_name"])


def on_ai_cpu(kernels: pa.RecordBatch) -> Mask:
    return matches(kernels["task_type"], "AI_?CPU")


def waits_for_ranks(kernels: pa.RecordBatch) -> Mask:
    """Kernels that communicate, such as MoE dispatch. They last until every rank has joined."""
    waits: Mask = matches(kernels["op_type"], _WAITS_FOR_RANKS) | matches(
        kernels["op_name"], _WAITS_FOR_RANKS
    )
    return waits


def is_overlong(kernels: pa.RecordBatch) -> Mask:
    """A stream runs one kernel at a time, so one that is far too long for that has a wrong end.

    The rows are in order of their start.
    """
    overlong, (starts, ends) = np.zeros(len(kernels), np.bool_), span(kernels)
    if not (ends[:-1] > ends[1:]).any():
        return overlong
    streams, tasks = ints(kernels["stream_id"]), ints(kernels["task_id"])
    order = np.argsort(streams, kind="stable")
    own, after = order[:-1], order[1:]
    outlasts = (streams[own] == streams[after]) & (starts[own] < starts[after]) & (ends[own] > ends[after])
    # The sub-tasks of one launch run side by side.
    overlong[own] = (
        outlasts & (streams[own] != MISSING) & ((tasks[own] != tasks[after]) | (tasks[own] == MISSING))
    )
    if overlong.any():
        names, durations = Groups(kernels, ["op_name"]), ends - starts
        longest = np.zeros(len(names.counts), np.int64)
        np.maximum.at(longest, names.of_row[~overlong], durations[~overlong])
        # One name can stand for calls of very different sizes.
        usual = np.where(longest > 0, _OVERLONG_FACTOR * longest, longest.max()).clip(max=longest.max())
        overlong &= durations > _OVERLONG_FACTOR * usual[names.of_row]
    return overlong


def have_lost_their_starts(kernels: pa.RecordBatch) -> bool:
    """Whether so many kernels of a stream start at once that the times cannot be true."""
    starts = ints(kernels["start_ns"])
    if 4 * np.count_nonzero(starts[1:] == starts[:-1]) < max(len(starts), 1):
        return False
    return 4 * len(Groups(kernels, ["stream_id", "start_ns"]).counts) <= 3 * len(starts)
