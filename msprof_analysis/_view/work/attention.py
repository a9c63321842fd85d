"""The FLOPs of flash attention. Neither its layout nor the kind of its mask is recorded."""

from .tensors import Tensor

Choices = tuple[tuple[int, ...], bool]
"""As in `Flops`."""
_UNKNOWN: Choices = (), False
_FORWARD_MASK_SLOT = 6
_COMPRESSED_MASK = (2048, 2048)
"""On sequences of other lengths, a mask of this shape stands for a causal one."""
# The axes of the batch, the heads and the sequence: BNSD and BSND; BSH and SBH.
_LAYOUTS: dict[int, list[tuple[int, int | None, int]]] = {
    4: [(0, 1, 2), (0, 2, 1)],
    3: [(0, None, 1), (1, None, 0)],
}


def attention_forward(inputs: list[Tensor], outputs: list[Tensor]) -> Choices:
    """One product gives the scores, and one the result."""
    statistics = outputs[0].shape if _is_statistics(outputs[0]) else None
    return _attention(inputs, statistics, _mask(inputs, _FORWARD_MASK_SLOT), with_keys=1, with_values=1)


def attention_backward(inputs: list[Tensor]) -> Choices:
    """Four products give the gradients, and one the scores again."""
    slot = next((slot for slot in range(4, len(inputs)) if _is_statistics(inputs[slot])), None)
    statistics, mask = (inputs[slot].shape, _mask(inputs, slot - 1)) if slot else (None, _mask(inputs, None))
    return _attention(inputs, statistics, mask, with_keys=3, with_values=2)


def _is_statistics(tensor: Tensor) -> bool:
    """Those of the softmax are [B, N, Sq, 8], or [T, N, 8] for packed sequences."""
    return len(tensor.shape) in (3, 4) and tensor.shape[-1] == 8 and tensor.plain_type in ("FLOAT", "")


def _mask(inputs: list[Tensor], usual_slot: int | None) -> tuple[int, ...] | None:
    """Its last two axes. Slots move between versions, so its type counts too; a dropout mask is flat."""
    masks = (
        own.shape[-2:]
        for slot, own in enumerate(inputs)
        if slot > 3 and len(own.shape) > 1 and (slot == usual_slot or own.plain_type in ("BOOL", "UINT8"))
    )
    return next(masks, None)


def _attention(
    inputs: list[Tensor],
    statistics: tuple[int, ...] | None,
    mask: tuple[int, ...] | None,
    with_keys: int,
    with_values: int,
) -> Choices:
    if len(inputs) < 3:
        return _UNKNOWN
    queries, keys, values = (own.elements or 0 for own in inputs[:3])
    if not (keys and values) or inputs[1].shape[:-1] != inputs[2].shape[:-1]:
        return _UNKNOWN
    if len(lengths := _lengths(inputs[0].shape, inputs[1].shape, statistics, mask)) != 1:
        return _UNKNOWN
    (own,) = lengths
    # The queries are B x N x Sq x Dqk, and values are to keys as Dv is to Dqk.
    full = 2 * queries * own[1] * (with_keys * keys + with_values * values) // keys
    if mask is None:
        return (full,), False
    # A causal mask leaves a triangle, or all but one, by the corner that it starts from.
    triangle = full * min(own) // (2 * max(own))
    causal = tuple(dict.fromkeys((full - triangle, triangle)))
    if mask == _COMPRESSED_MASK != own:
        return causal, len(causal) > 1
    return (full, *causal), False


def _lengths(
    query: tuple[int, ...],
    key: tuple[int, ...],
    statistics: tuple[int, ...] | None,
    mask: tuple[int, ...] | None,
) -> set[tuple[int, int]]:
    """Sq and Skv in each layout that fits. Old versions flatten the statistics, and only the mask tells."""
    found = set()
    for batch, heads, sequence in _LAYOUTS.get(len(query), []) if len(query) == len(key) else []:
        lengths = query[sequence], key[sequence]
        if query[batch] != key[batch] or (heads and query[heads] % key[heads]):
            continue
        if statistics is None:
            fits = mask == lengths
        else:
            count = query[heads] if heads else statistics[1]
            fits = statistics == (query[batch], count, lengths[0], 8)
        if fits:
            found.add(lengths)
    return found
