"""What follows from a kernel's type and tensors, worked out once for all calls that share them."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..._base.arrays import MISSING, Ints
from ..._base.groups import Groups
from ..._base.variants import CUBE_RATE
from ..kernels import ATTENTION, MATMUL
from .flops import Flops, flops_of, formula_of
from .tensors import tensors
from .traffic import bytes_of

OUTPUTS = ("output_shapes", "output_data_types", "output_formats")
_KEYS = ("op_type", "input_shapes", "input_data_types", "input_formats", *OUTPUTS)
FLOAT_RATE, HF32_RATE, HIGHEST_RATE = CUBE_RATE // 4, CUBE_RATE // 2, CUBE_RATE * 4
_RATES = {
    name: rate
    for rate, names in {
        FLOAT_RATE: "FLOAT FLOAT32",
        CUBE_RATE: "FLOAT16 BF16 BFLOAT16",
        2 * CUBE_RATE: "INT8 HIFLOAT8 FLOAT8_E5M2 FLOAT8_E4M3FN",
        HIGHEST_RATE: "INT4 FLOAT4_E2M1 FLOAT4_E1M2",
    }.items()
    for name in names.split()
}
NO_FAMILY, MATMULS, CONVOLUTIONS, ATTENTIONS = range(4)
_FAMILIES = {
    "(?i)(bi|tri)linear|(upsample|resize)linear": NO_FAMILY,
    "(?i)conv[123]d|convolution|^conv$": CONVOLUTIONS,
    ATTENTION: ATTENTIONS,
    MATMUL: MATMULS,
}
_MOST_FLOPS = 2**62


class Signatures(NamedTuple):
    """But for the first, each has a value for each signature."""

    of_kernel: Ints
    bytes: Ints
    family: Ints
    rate: Ints
    """Without HF32; 0 if unknown."""
    has_formula: Ints
    is_upper_bound: Ints
    needs_counters: Ints
    flops: Ints
    """Three rows of choices, the largest first."""

    @classmethod
    def of(cls, kernels: pa.RecordBatch) -> "Signatures":
        groups = Groups(kernels, _KEYS)
        words = (column.cast(pa.string()).to_pylist() for column in groups.keys.columns)
        facts = np.array(list(map(_facts, *words)), np.int64).reshape(-1, 9).T
        return cls._make((groups.of_row, *facts[:6], facts[6:]))


@lru_cache(2**12)
def _family(op_type: str) -> int:
    return next((family for types, family in _FAMILIES.items() if re.search(types, op_type)), NO_FAMILY)


def _facts(op_type: str | None, *texts: str | None) -> tuple[int, ...]:
    op_type, inputs, outputs = op_type or "", tensors(*texts[:3]), tensors(*texts[3:])
    formula = formula_of(op_type)
    flops = flops_of(formula, inputs, outputs) if formula else Flops()
    choices = flops.choices if all(0 < own < _MOST_FLOPS for own in flops.choices) else ()
    operand = formula.operand if formula else 0
    return (
        bytes_of(op_type, inputs, outputs) or MISSING,
        _family(op_type),
        _RATES.get(inputs[operand].plain_type, 0) if operand < len(inputs) else 0,
        formula is not None,
        formula is not None and formula.is_upper_bound,
        flops.needs_counters,
        *(*choices, MISSING, MISSING, MISSING)[:3],
    )
