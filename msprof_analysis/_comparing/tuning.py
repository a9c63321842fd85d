"""The slower calls with which an autotuned benchmark begins."""

import numpy as np
import pyarrow as pa

from .._base.arrays import Ints, Mask, ints
from .._base.groups import Groups, rows_by
from .._base.wording import counted, duration, listed, shortened

_BLOCK, _FEWEST_CALLS = 5, 10
_SLOWER = 1.25
_MOST_KERNELS = 8
"""Of a benchmark. In a model, calls of one name get shorter because its later layers are smaller."""


def tuning_calls(kernels: pa.RecordBatch) -> tuple[Mask, str]:
    """The calls of any name while a kernel is tuned; and its two phases, in words."""
    is_tuning, phases = np.zeros(len(kernels), np.bool_), []
    names, durations = Groups(kernels, ["op_name", "input_shapes"]), ints(kernels["duration_ns"])
    for group, rows in (
        rows_by(names.of_row) if len(Groups(names.keys, ["op_name"]).counts) <= _MOST_KERNELS else ()
    ):
        if count := _slower_beginning(own := durations[rows]):
            is_tuning[rows[0] : rows[count - 1] + 1] = True
            name = shortened(names.keys["op_name"][group].as_py() or "(unnamed)", 48)
            first, then = (
                f"{counted(len(p), 'call')} of {duration(np.median(p))}" for p in np.split(own, [count])
            )
            phases.append(f"{name} has {first} and then {then}")
    return is_tuning, listed(phases, 2)


def _slower_beginning(durations: Ints) -> int:
    """How many calls precede the steady ones. Tuning ends with the best, so those must be the fastest."""
    if len(durations) < 2 * _FEWEST_CALLS:
        return 0
    steady = np.median(durations[-_FEWEST_CALLS:])
    blocks = np.median(durations[len(durations) % _BLOCK :].reshape(-1, _BLOCK), axis=1)
    if not len(slow := np.flatnonzero(blocks > _SLOWER * steady)):
        return 0
    count = len(durations) % _BLOCK + (slow[-1] + 1) * _BLOCK
    near = slice(max(count - _BLOCK, 0), count + _BLOCK // 2)
    count = near.start + int(np.flatnonzero(durations[near] > _SLOWER * steady)[-1]) + 1
    has_both = _FEWEST_CALLS <= count <= len(durations) - _FEWEST_CALLS
    is_steady = (
        _SLOWER * np.quantile(durations[count:], 0.25) >= np.quantile(durations[count:], 0.75)
        if has_both
        else False
    )
    return count if is_steady and np.median(durations[:count]) > _SLOWER * steady > 0 else 0
