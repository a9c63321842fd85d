"""The bytes that a kernel reads and writes: each tensor once, unless it touches only a part."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from ..kernels import ATTENTION
from .tensors import Tensor

Tensors = list[Tensor]
Rule = Callable[[Tensors, Tensors], Iterable[Tensor]]
"""From the inputs and outputs, what is moved."""
_MOST_BYTES = 2**42


def _all(inputs: Tensors, outputs: Tensors) -> Tensors:
    return inputs + outputs


def _gather(inputs: Tensors, outputs: Tensors) -> Tensors:
    return 2 * outputs + inputs[1:] if outputs else []


def _scatter(inputs: Tensors, outputs: Tensors) -> Tensors:
    """The updates twice and the indices once. The targets are the inputs that come back, else the largest."""
    rest, targets = list(inputs), []
    largest = max((own.elements or 0 for own in inputs), default=0)
    for result in outputs or [own for own in inputs if own.elements == largest]:
        if target := next((own for own in rest if own.elements == result.elements), None):
            rest.remove(target)
            targets.append(target)
    types = {own.data_type for own in targets}
    is_known = targets and all(own.elements is not None for own in targets)
    return rest + [own for own in rest if own.data_type in types] if is_known else []


def _max_pool_gradient(inputs: Tensors, outputs: Tensors) -> Tensors:
    """Its mask is listed with every channel and an extra axis, unlike the one that the forward wrote."""
    if len(inputs) == 3 and len(inputs[2].shape) == 6 and len(inputs[0].shape) == 5:
        inputs = [*inputs[:2], inputs[2]._replace(shape=inputs[0].shape[:2] + inputs[2].shape[3:])]
    return inputs + outputs


def _grouped_matmul(inputs: Tensors, outputs: Tensors) -> Tensors:
    """No more experts are read than there are rows."""
    if len(inputs) > 1 and len(inputs[0].shape) == 2 and len(inputs[1].logical_shape) == 3:
        experts, *matrix = inputs[1].shape
        inputs = [
            inputs[0],
            inputs[1]._replace(shape=(min(experts, inputs[0].shape[0]), *matrix)),
            *inputs[2:],
        ]
    return inputs + outputs


_RULES: dict[str, Rule] = {
    r"(Gather(Nd|Elements)?(V\d)?D?|Index|IndexSelect|Embedding)$": _gather,
    r"((Strided)?Slice(V\d)?D?|AsStrided)$": lambda _, outputs: 2 * outputs,
    r"(Inplace)?(IndexPut|IndexAdd|Scatter(?!NdD?$))|ViewCopy|ReshapeAndCache|.*RopeCache": _scatter,
    r"(ZerosLike|OnesLike|Fill(V\d)?D?)$": lambda _, outputs: outputs,
    "ApplyAdamWV2$": lambda inputs, _: inputs[:4] + inputs[:3],
    "MaxPoolGradWithArgmaxV1$": _max_pool_gradient,
    "GroupedMatmul": _grouped_matmul,
    "FlashAttentionScore": _all,
    # Their tensors are whole pools, of which an unknown part is used.
    rf"MemSet|.*(Paged|KvCache|{ATTENTION.removeprefix('(?i)')})": lambda *_: [],
}


@lru_cache(2**12)
def _rule_of(op_type: str) -> Rule:
    return next((rule for types, rule in _RULES.items() if re.match(types, op_type, re.IGNORECASE)), _all)


def bytes_of(op_type: str, inputs: Tensors, outputs: Tensors) -> int | None:
    sizes = [own.size_bytes for own in _rule_of(op_type)(inputs, outputs)]
    total = sum(filter(None, sizes))
    return total if None not in sizes and 0 < total <= _MOST_BYTES else None
