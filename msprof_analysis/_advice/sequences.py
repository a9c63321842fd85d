"""Finds sequences of kernels by regular expressions over their types."""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Ints, Mask, ints, matches
from .._base.groups import Groups
from .._base.index import occurrence
from .._view import ATTENTION, MATMUL, Device, tensors

# The first that fits gives a kernel its word. A pattern may use these words, and `.` for any kernel.
_WORDS = {
    "Backward": "Grad|Backprop",
    "Attention": ATTENTION,
    "BatchMatMul": "^BatchMatMul",
    "MatMul": MATMUL,
    "Softmax": "^(Scaled(Masked)?)?Softmax",
    "ForeachOther": "^Foreach.*(Norm|Copy|Zero|Finite)",
    "Foreach": "^Foreach",
    "Pow": "^(Pows?|Square)$",
    "Mean": "^ReduceMean",
    "Max": "^(ArgMaxWithValue|ReduceMax)",
    "Sum": "^ReduceSum",
    "Concat": "^Concat",
    "Swish": "^(Swish|Silu)$",
    "Ones": "^(OnesLike|Fill)",
    "Triangle": "^Tri[ul]$",
    "Repeat": "^(BroadcastTo|Tile|RepeatInterleave)",
    "Div": "^((Real)?Divs?|Reciprocal)$",
    "Update": "^(Axpy|Lerp|Addcmul|Addcdiv)",
    **{name: f"^{name}s?$" for name in ("Cast", "Add", "Sub", "Mul", "Neg", "Sqrt", "Rsqrt", "Exp")},
    **{name: f"^{name}$" for name in ("Cos", "Sin")},
}
_LETTERS = {word: chr(0x80 + number) for number, word in enumerate(_WORDS)}
_COPIES = "^(Transpose|Slice|StridedSlice|AsStrided|TensorMove|TransData|MemSet|ViewCopy)(D|V2)?$"


class Matches(NamedTuple):
    """The kernels of all matches, in order."""

    kernels: Ints
    numbers: Ints
    """For each, that of its match."""

    @property
    def total(self) -> int:
        return len(np.unique(self.numbers))

    def where(self, wanted: Mask) -> "Matches":
        return Matches(self.kernels[wanted], self.numbers[wanted])

    def unless(self, unwanted: Mask) -> "Matches":
        """Without the matches that have such a kernel."""
        return self.where(~np.isin(self.numbers, self.numbers[unwanted]))


class KernelSequence:
    """The wanted kernels, stream by stream. Copies of strided tensors go with the kernel that they serve."""

    def __init__(self, device: Device, wanted: Mask) -> None:
        self._device, kernels = device, device.kernels
        rows = np.flatnonzero(wanted)
        self._rows = rows = rows[np.argsort(ints(kernels["stream_id"])[rows], kind="stable")]
        self._letters = ints(arrays.text_numbers(kernels["op_type"], _letter), fill=ord("x"))
        self._is_copy = matches(kernels["op_type"], _COPIES)
        self._main = rows[~self._is_copy[rows]]
        self._text = self._letters[self._main].astype(np.uint8).tobytes().decode("latin-1")

    def has(self, *words: str) -> Mask:
        """Which of the device's kernels go by one of these words."""
        return np.isin(self._letters, [ord(_LETTERS[word]) for word in words])

    def find(self, pattern: str) -> Matches:
        expression = re.compile(re.sub("[A-Z][A-Za-z]+", lambda word: _LETTERS[word[0]], pattern), re.VERBOSE)
        spans = np.array([own.span() for own in expression.finditer(self._text)], np.int64).reshape(-1, 2)
        numbers = np.repeat(np.arange(len(spans)), spans[:, 1] - spans[:, 0])
        return Matches(self._main[spans[numbers, 0] + occurrence(numbers)], numbers)

    def with_copies(self, found: Matches) -> Matches:
        """With the copies that the calls of these kernels make."""
        numbers = np.full(len(self._letters) + 1, -1)
        numbers[found.kernels] = found.numbers
        rows = self._rows[numbers[self._owners] >= 0]
        return Matches(rows, numbers[self._owners][numbers[self._owners] >= 0])

    @cached_property
    def _owners(self) -> Ints:
        """For each of the rows, itself; for a copy the next other kernel, if that is of the same call."""
        rows, places = self._rows, np.arange(len(self._rows))
        following = np.minimum.accumulate(np.where(self._is_copy[rows], len(rows), places)[::-1])[::-1]
        owners = np.append(rows, -1)[following]
        calls = arrays.map_text(self._device.kernels["op_name"], _call_of)
        codes = np.append(ints(calls.indices), -2)
        return np.where(codes[owners] == codes[rows], owners, -1)

    def connected(self, found: Matches, *words: str) -> Matches:
        """Neighbours need not feed each other. With shapes, these kernels must make a later one's input."""
        kernels = self._device.kernels
        if not len(found.kernels) or arrays.is_null(kernels["input_shapes"])[found.kernels].all():
            return found
        shapes = arrays.take(self._shapes, found.kernels)
        codes, is_checked = Groups(shapes, shapes.schema.names).of_row, self.has(*words)[found.kernels]
        # One match stands for all with the same shapes.
        digests = np.zeros(found.numbers[-1] + 1, np.int64)
        np.add.at(digests, found.numbers, (codes + 1) * np.power(1_000_003, occurrence(found.numbers)))
        _, examples, like = np.unique(digests, return_index=True, return_inverse=True)
        bounds = zip(
            *(np.searchsorted(found.numbers, examples, side) for side in ("left", "right")), strict=True
        )
        fits = np.array([_feeds(shapes[a:b].to_pylist(), is_checked[a:b]) for a, b in bounds])
        return found.where(fits[like][found.numbers])

    @cached_property
    def _shapes(self) -> pa.RecordBatch:
        columns = ["input_shapes", "output_shapes"]
        return self._device.read_kernels(columns).select(columns)


def _call_of(name: str) -> str:
    """Such as `aclnnNeg` of `aclnnNeg_SliceAiCore_Slice`; empty for a name of another form."""
    return name.partition("_")[0] if name.startswith("aclnn") else ""


def _letter(op_type: str) -> int | None:
    return next((ord(_LETTERS[word]) for word, own in _WORDS.items() if re.search(own, op_type)), None)


def _feeds(kernels: list[dict[str, str | None]], is_checked: Mask) -> bool:
    inputs, outputs = (
        [{own.elements for own in tensors(kernel[side]) if own.elements} for kernel in kernels]
        for side in ("input_shapes", "output_shapes")
    )
    return all(
        not made or not all(inputs[place + 1 :]) or any(made & own for own in inputs[place + 1 :])
        for place, made in enumerate(outputs[:-1])
        if is_checked[place]
    )
