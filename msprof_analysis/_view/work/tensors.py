"""A kernel's tensors, from the texts that list their shapes, types and formats."""

import re
from functools import lru_cache
from itertools import chain, repeat
from math import prod
from typing import NamedTuple

_BITS = {
    name: bits
    for bits, names in {
        1: "UINT1",
        2: "INT2 UINT2",
        4: "INT4 FLOAT4_E2M1 FLOAT4_E1M2",
        6: "FLOAT6_E3M2 FLOAT6_E2M3",
        8: "INT8 UINT8 QINT8 QUINT8 BOOL HIFLOAT8 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E8M0",
        16: "FLOAT16 BF16 BFLOAT16 INT16 UINT16 QINT16 QUINT16",
        32: "FLOAT FLOAT32 INT32 UINT32 QINT32 COMPLEX32",
        64: "DOUBLE FLOAT64 INT64 UINT64 COMPLEX64",
        128: "COMPLEX128",
    }.items()
    for name in names.split()
}
_SHAPE = re.compile(r" *[0-9]{1,13} *(, *[0-9]{1,13} *){0,15}")
_MOST_ELEMENTS = 2**40  # More than any device holds.
_UNKNOWN = (-1,)


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    """As stored. It is empty for a scalar or an absent tensor, and `(-1,)` if it cannot be true."""
    data_type: str | None
    format: str | None

    @property
    def elements(self) -> int | None:
        """0 for an empty slot."""
        return None if self.shape == _UNKNOWN else prod(self.shape) if self.shape else 0

    @property
    def size_bytes(self) -> int | None:
        if not (elements := self.elements):
            return elements
        bits = _BITS.get(self.plain_type)
        return bits and (elements * bits + 7) // 8

    @property
    def plain_type(self) -> str:
        """Without what differs between versions and frameworks, as in `DT_BF16` and `FLOAT16_`."""
        return (self.data_type or "").upper().removeprefix("DT_").rstrip("_")

    @property
    def layout(self) -> str:
        """The format without its decorations, as in `FORMAT_ND` and `NC1HWC0:1`."""
        return (self.format or "").upper().removeprefix("FORMAT_").partition(":")[0]

    @property
    def is_tiled(self) -> bool:
        """Whether it is a matrix stored in padded tiles. With fewer axes, the label is only left over."""
        return len(self.shape) >= 4 and self.layout.startswith("FRACTAL_NZ")

    @property
    def logical_shape(self) -> tuple[int, ...]:
        if not self.is_tiled:
            return self.shape
        *batch, column_tiles, row_tiles, rows, columns = self.shape
        return (*batch, row_tiles * rows, column_tiles * columns)


def tensors(shapes: str | None, types: str | None = None, formats: str | None = None) -> list[Tensor]:
    """One for each slot, also for an empty one, since a tensor's position gives its meaning."""
    if shapes is None:
        return []
    words = (chain((own or "").split(";"), repeat("")) for own in (types, formats))
    return list(map(_tensor, shapes.split(";"), *words))


@lru_cache(2**12)
def _tensor(shape: str, data_type: str, format: str) -> Tensor:
    return Tensor(_shape(shape.strip('" ')), data_type.strip() or None, format.strip() or None)


def _shape(text: str) -> tuple[int, ...]:
    if not _SHAPE.fullmatch(text):
        return _UNKNOWN if text else ()
    shape = tuple(map(int, text.split(",")))
    return shape if prod(shape) <= _MOST_ELEMENTS else _UNKNOWN
