"""The FLOPs of matmuls and convolutions, and the formula for each type of kernel. A multiply-add is 2."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import product
from math import isqrt, prod
from typing import NamedTuple

from .attention import attention_backward, attention_forward
from .tensors import Tensor

Tensors = list[Tensor]
_WIDEST_TILE = 64
_CHANNEL_AXES = {
    ("NC1HWC0", 5): (1, 4),
    ("NDC1HWC0", 6): (2, 5),
    ("NCHW", 4): (1,),
    ("NCDHW", 5): (1,),
    ("NHWC", 4): (3,),
    ("NDHWC", 5): (4,),
}


class Flops(NamedTuple):
    """What the shapes say."""

    choices: tuple[int, ...] = ()
    """The largest first. There are several where a mask may have spared work."""
    needs_counters: bool = False
    """Whether the first choice is no likelier than the others."""


class Formula(NamedTuple):
    apply: Callable[[Tensors, Tensors], Flops]
    operand: int = 0
    """The input whose type sets the cube's rate."""
    is_upper_bound: bool = False


def _exactly(multiply_adds: int | None) -> Flops:
    return Flops((2 * multiply_adds,)) if multiply_adds else Flops()


def _one_product(left: Tensor, right: Tensor, result: Tensor) -> int | None:
    """M x K x N of the last two axes, if they fit. A transposition is not recorded."""
    a, b, c = (own.logical_shape[-2:] for own in (left, right, result))
    if not len(a) == len(b) == len(c) == 2:
        return None
    slack = _WIDEST_TILE if left.is_tiled or right.is_tiled or result.is_tiled else 1
    # Eight 4-bit weights can be packed into an INT32, along either axis.
    weights = [(8 * b[0], b[1]), (b[0], 8 * b[1])] if right.plain_type == "INT32" else []
    for (m, k), (rows, n) in product(
        (a, a[::-1]), (way for own in (b, *weights) for way in (own, own[::-1]))
    ):
        if max(abs(m - c[0]), abs(k - rows), abs(n - c[1])) < slack:
            # The operand that is not padded has the true K.
            return c[0] * rows * n if left.is_tiled and not right.is_tiled else m * k * c[1]
    return None


def _batch_matmul(inputs: Tensors, outputs: Tensors) -> Flops:
    left, right, result = inputs[0], inputs[1], outputs[0]
    if len(result.logical_shape) == 2 < len(left.logical_shape) and not left.is_tiled:
        left = left._replace(shape=(prod(left.shape[:-1]), left.shape[-1]))
    *of_inputs, batch = (prod(own.logical_shape[:-2]) for own in (left, right, result))
    # An input may be broadcast.
    return _exactly(batch * (_one_product(left, right, result) or 0) if batch >= max(of_inputs) else None)


def _matmul(inputs: Tensors, outputs: Tensors) -> Flops:
    matrices = inputs[0], inputs[1], outputs[0]
    if all(len(own.logical_shape) == 2 for own in matrices):
        return _exactly(_one_product(*matrices))
    # A flattened result, or tiles without their label: MK x KN x MN is the square of MKN.
    sizes = [own.elements or 0 for own in matrices]
    root = isqrt(prod(sizes))
    is_whole = root and root * root == prod(sizes) and not any(root % size for size in sizes)
    flops = _batch_matmul(inputs, outputs)
    return flops if flops.choices or not is_whole else _exactly(root)


def _transposed_batch_matmul(inputs: Tensors, outputs: Tensors) -> Flops:
    depth = inputs[0].logical_shape[-1]
    return _exactly((outputs[0].elements or 0) * depth if depth in inputs[1].logical_shape[-2:] else None)


def _grouped_matmul(inputs: Tensors, outputs: Tensors) -> Flops:
    """Each row meets one expert, also in the weights' gradient. Several results mean lists of tensors."""
    return _exactly(_one_product(inputs[0], inputs[1], outputs[0]) if len(outputs) == 1 else None)


def _fused_matmul(inputs: Tensors, outputs: Tensors) -> Flops:
    """The result is not the product's: it has been gathered, scattered or passed through an activation."""
    left, weights = inputs[0].logical_shape, inputs[1].logical_shape[-2:]
    if len(weights) < 2 or left[-1] not in weights or inputs[1].plain_type == "INT32":
        return Flops()
    return _exactly(prod(left[:-1]) * prod(weights))


def _gathered_matmul(inputs: Tensors, outputs: Tensors) -> Flops:
    return _fused_matmul(
        [inputs[0]._replace(shape=(*outputs[0].shape[:-1], inputs[0].shape[-1])), inputs[1]], outputs
    )


def _convolution(image: int, weights: int) -> Callable[[Tensors, Tensors], Flops]:
    """The slots of the forward result, or its gradient, and of the filter. Slot -1 is the first output."""

    def count(inputs: Tensors, outputs: Tensors) -> Flops:
        slots = [*inputs, outputs[0]]
        shape = slots[image].shape
        if max(image, weights) >= len(inputs) or len(slots[weights].shape) < 4:
            return Flops()
        channels = _CHANNEL_AXES.get((slots[image].layout, len(shape)))
        positions = channels and prod(size for axis, size in enumerate(shape) if axis not in channels)
        return _exactly((positions or 0) * prod(slots[weights].shape))

    return count


_FORMULAS = {
    "MatMul|Gemm": Formula(_matmul),
    "(Weight)?(Quant)?BatchMatMul|QuantMatmul": Formula(_batch_matmul),
    "TransposeBatchMatMul": Formula(_transposed_batch_matmul),
    # The rows can be a buffer's capacity.
    "GroupedMatmul(Add)?": Formula(_grouped_matmul, is_upper_bound=True),
    "GroupedMatmul(SwigluQuant|FinalizeRouting)": Formula(_fused_matmul, is_upper_bound=True),
    "Matmul(AllReduce|ReduceScatter)": Formula(_fused_matmul),
    "AllGatherMatmul": Formula(_gathered_matmul),
    "Conv[23]D": Formula(_convolution(image=-1, weights=1)),
    "Conv[23]DBackpropInput": Formula(_convolution(image=2, weights=1), operand=1),
    "Conv[23]DBackpropFilter": Formula(_convolution(image=2, weights=-1)),
    "Conv[23]DTranspose": Formula(_convolution(image=1, weights=2), operand=1),
    # In a static graph the vector of sizes is an attribute.
    "Conv[23]DBackpropInputD": Formula(_convolution(image=1, weights=0)),
    "Conv[23]DBackpropFilterD": Formula(_convolution(image=1, weights=-1)),
    "Conv[23]DTransposeD": Formula(_convolution(image=0, weights=1)),
    "FlashAttentionScore": Formula(lambda *slots: Flops(*attention_forward(*slots))),
    "FlashAttentionScoreGrad": Formula(lambda inputs, _: Flops(*attention_backward(inputs))),
}


@lru_cache(2**12)
def formula_of(op_type: str) -> Formula | None:
    found = (own for types, own in _FORMULAS.items() if re.fullmatch(rf"(?i)({types})(V\d+)?", op_type))
    return next(found, None)


def flops_of(formula: Formula, inputs: Tensors, outputs: Tensors) -> Flops:
    if len(inputs) < 2 or not outputs or not (inputs[formula.operand].elements and outputs[0].elements):
        return Flops()
    if any(own.elements is None for own in (*inputs[:3], outputs[0])):
        return Flops()
    return formula.apply(inputs, outputs)
