"""Steps that do different things, such as prefill and decode."""

import math
import re

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints, ints
from ..._base.index import NO_ROW
from ..kernels import ATTENTION
from .layers import FEWEST_LAYERS
from .sequence import BACKWARD, Sequence

PREFILL, DECODE = "prefill", "decode"
_OTHER_SIZE = 3
_MORE_WORK = 1.5
_MOST_IN_A_ROW, _MOST_DECODED = 3, 512
_DECODES = "(?i)paged_?attention|increflash|decode"


def step_kinds(sequence: Sequence, step_rows: Ints, count: int) -> pa.Array | None:
    """For each of `count` steps its kind, or None if they are all of one. `step_rows` is by place."""
    inside = step_rows != NO_ROW
    steps, symbols = step_rows[inside], sequence.symbols[inside]
    is_used = np.bincount(steps, minlength=count) > 0
    if is_used.sum() < 2 or len(steps) < FEWEST_LAYERS**2 * is_used.sum():
        return None
    # Which kernels its layers have. A lost kernel changes nothing, and neither does a matmul's version.
    attends = sequence.matching(ATTENTION)
    pairs, calls = np.unique((steps * len(attends) + symbols)[attends[symbols]], return_counts=True)
    attention = np.zeros(count, np.int64)
    np.bitwise_or.at(
        attention, pairs // len(attends), (calls > 1) << (np.cumsum(attends)[pairs % len(attends)] % 63)
    )
    multiplies = sequence.multiplies[symbols] & ~attends[symbols]
    rows = ints(arrays.text_numbers(sequence.kernels["input_shapes"], _rows))[sequence.rows][inside]
    has_shapes = bool((rows[multiplies] > 0).any())
    work = (rows if has_shapes else sequence.durations[inside]).clip(min=0)
    sizes = np.bincount(steps, np.where(multiplies, work, 0), count)
    is_decode = np.bincount(steps, sequence.matching(_DECODES)[symbols], count) > 1
    sizes[is_decode] = 0  # A batch shrinks as its requests end.
    in_order = np.sort(sizes[is_used])
    classes = np.searchsorted(in_order[1:][in_order[1:] > _OTHER_SIZE * in_order[:-1]], sizes, "right")
    _, kinds = np.unique(np.column_stack([attention, classes])[is_used], axis=0, return_inverse=True)
    if not (kinds := kinds.ravel()).any():
        return None
    usual = np.array([np.median(sizes[is_used][kinds == kind]) for kind in range(kinds.max() + 1)])
    is_prefill, counts = usual >= _MORE_WORK * max(usual.min(), 1), np.bincount(kinds)
    # Without a kernel that says so, it takes a few large steps among many small ones. A longer time alone
    # may be a slow step, and a long run of large ones a large batch.
    large = is_prefill[kinds]
    is_told = has_shapes or len(np.unique(attention[is_used])) > 1
    in_a_row = np.diff(np.flatnonzero(~np.concatenate([[False], large, [False]]))).max() - 1
    is_told &= 3 * large.sum() <= len(large) and in_a_row <= _MOST_IN_A_ROW
    tokens = sizes / np.bincount(steps, multiplies, count).clip(min=1)
    is_told &= not has_shapes or bool((tokens[is_used][~large] <= _MOST_DECODED).all())
    serves = attends.any() and not sequence.matching(BACKWARD).any()
    if serves and is_prefill.any() and (is_decode.any() or is_told):
        names = [PREFILL if own else DECODE for own in is_prefill]
    else:
        names = [f"kind-{place + 1}" for place in np.argsort(np.argsort(-counts, kind="stable"))]
    codes = np.zeros(count, np.int64)
    codes[is_used] = kinds
    return arrays.text(arrays.strings(names), arrays.from_numpy(codes, ~is_used))


def _rows(shapes: str) -> int | None:
    """The tokens of a matmul: all axes of its first input but the last."""
    axes = re.findall("[0-9]{1,9}", shapes.partition(";")[0])
    return min(math.prod(map(int, axes[:-1])), 2**40) if axes else None
