"""Columns that collectives have, whether the host or the AI CPU queued their steps."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays
from ..._base.index import NO_ROW
from ..._tables.conform import UNSET_U32
from .columns import Array, Columns, named, run_starts, take
from .strings import unhashed
from .workspace import Workspace

_RDMA_PAYLOAD = 1
_INVALID_TYPE = "INVALID_TYPE"


def _code_text(codes: Array, rows: Array) -> pa.Array:
    """As its number, which the processors name."""
    return named(
        take(codes, rows), lambda code: _INVALID_TYPE if code == UNSET_U32 else str(code), rows == NO_ROW
    )


def decimal(numbers: Array, missing: Array) -> pa.Array:
    return named(numbers.view("u8"), str, missing)


def op_columns(raw: Workspace, info: Columns, row: Array) -> dict[str, pa.Array | Array]:
    """What the description in each `row` of `info` says of an op."""
    return {
        "relay": take(info.flags & 1, row),
        "retry": take(info.flags >> 1 & 1, row),
        "count": take(info.count, row),
        "data_type": _code_text(info.data_type, row),
        "alg_type": unhashed(raw, take(info.algorithm, row), row == NO_ROW),
    }


def step_columns(raw: Workspace, info: Columns, row: Array) -> dict[str, pa.Array | Array]:
    """The same for a step."""
    return {
        "hccl_name": unhashed(raw, take(info.name, row), row == NO_ROW),
        "local_rank": take(info.local_rank, row),
        "remote_rank": take(info.remote_rank, row),
        "size": take(info.size, row),
        "duration_estimated": take(info.estimate, row),
        "notify_id": decimal(take(info.notify, row), row == NO_ROW),
        "data_type": _code_text(info.data_type, row),
        "link_type": _code_text(info.link, row),
        "transport_type": _code_text(info.transport, row),
        "rdma_type": _code_text(info.rdma, row),
    }


def numbered_names(raw: Workspace, steps: Columns, names: pa.Array, groups: pa.Array) -> pa.Array:
    """`<name>_<end of the group's name>_<number in the group>_<replay>`.

    `steps` have their `start` and `repeat`, a `call` that is higher for a later collective, and a `counter`:
    those that differ in it are numbered apart.
    """
    series = 2 * (steps.counter << 32 | arrays.ints(groups.indices) + 1) + arrays.matches(
        names, "AicpuKernel"
    )
    order = np.argsort(series, kind="stable")
    series = np.cumsum(run_starts(series[order]))
    counts = steps.start[order] > raw.folder.wall_clock.monotonic_start_ns
    latest = np.maximum.accumulate(series << 32 | np.where(counts, steps.call[order] + 1, 0))
    begun = np.cumsum(run_starts(latest) & (latest & 0xFFFF_FFFF != 0))
    before = np.append(0, begun)[np.searchsorted(series, series)]
    numbers = np.empty(len(steps), np.int64)
    numbers[order] = begun - before - 1
    endings = arrays.map_text(groups, lambda group: group[-3:])
    parts = [names, endings, arrays.from_numpy(numbers), arrays.from_numpy(steps.repeat)]
    texts = [part.cast(pa.string()) for part in parts]
    joined_names = pc.binary_join_element_wise(
        *texts, arrays.strings(["_"])[0], null_handling="replace", null_replacement="N/A"
    )
    return joined_names.dictionary_encode()


def bandwidths(steps: Columns, names: pa.Array) -> Array:
    """Bytes per ns. A run of RDMA payloads is over only when the steps that confirm it are."""
    # This is the parser's rule for the 910B. On the 310P and 910A it gives -1 for some payloads, and for the
    # AI CPU's steps it seeks runs among those of one name, not within one op and plane.
    rates = np.divide(steps.size, steps.duration, out=np.zeros(len(steps)), where=steps.duration > 0)
    lanes = steps.only("plane start duration size rdma").plus(
        op=arrays.ints(names.indices),
        row=np.arange(len(steps)),
        closing=np.where(arrays.matches(names, "(?i)send|receive"), 2, 4),
    )
    lanes = lanes.sorted_by(lanes.op, lanes.plane, lanes.start)
    lane, is_payload = np.cumsum(run_starts(lanes.op, lanes.plane)), lanes.rdma == _RDMA_PAYLOAD
    opens = run_starts(lane, is_payload)
    run, firsts = np.cumsum(opens) - 1, np.flatnonzero(opens)
    last = np.append(firsts[1:], len(lanes))[run] - 1 + lanes.closing
    shared = np.flatnonzero(is_payload & (np.append(lane, np.zeros(4, int))[last] == lane))
    elapsed = (lanes.start[last[shared]] - lanes.start[firsts[run[shared]]]) + lanes.duration[last[shared]]
    sizes = np.bincount(run, lanes.size)[run[shared]]
    rates[lanes.row[shared]] = np.divide(sizes, elapsed, out=np.zeros(len(shared)), where=elapsed > 0)
    return rates
