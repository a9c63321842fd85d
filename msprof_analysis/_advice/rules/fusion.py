"""Sequences of kernels that one fused kernel can replace, or that need not run again and again."""

import numpy as np

from ..._base import arrays
from ..._base.arrays import MISSING, Mask, ints, matches, span
from ..._base.index import NO_ROW, occurrence
from ..._base.wording import counted, duration
from ..._replay import Edit
from ..._view import tensors
from ..rule import Hit, rule
from ..sequences import Matches
from ..subject import Subject

_NORM = "(?<!Sub) (?<!Sub Cast) Pow Mean Add (?: Rsqrt Mul | Sqrt Div Mul?? )"
_SMALL = "(?: (?! MatMul | BatchMatMul | Attention | Backward ) . )"
_RMS_NORM = f"Cast {_NORM} (?: Cast? Add Mul Cast | Cast{{1,2}} Mul | Mul Cast? ) | {_NORM} Cast? Mul"
_ROPE = "Mul Neg Concat Mul Add | Neg Concat Mul Mul Add"
_SWIGLU = "Swish MatMul? Mul"
_MASK = f"Ones Cast? Triangle {_SMALL}{{0,4}}? Attention"
_REPEATED_HEADS = f"Repeat Repeat {_SMALL}{{0,5}}? Attention"
_ROTARY_TABLES = r"Cos (?: Mul Sin Mul Cast Cast | ( Mul? Cast? ) Sin \1 )"
_ATTENTION = f"BatchMatMul {_SMALL}{{0,6}}? Softmax {_SMALL}{{0,6}}? BatchMatMul"
_SOME = f"{_SMALL}{{0,16}}?"
_LOSS = f"Cast? Max {_SOME} Sub {_SOME} Exp Sum {_SOME} Div (?! .{{0,3}} BatchMatMul )"
_OFTEN, _VOCABULARY = 4, 1_000
_ROUNDING = "results change in their last bits"


def parts_of(subject: Subject, found: Matches) -> str:
    kernel_ns = duration(subject.durations[found.kernels].sum())
    each = counted(round(len(found.kernels) / found.total), "kernel")
    return f"{each}, {counted(found.total, 'time')} ({kernel_ns})"


def _longest(numbers: np.ndarray, values: np.ndarray) -> Mask:
    """One in each match."""
    order, found = np.lexsort((-values, numbers)), np.zeros(len(numbers), np.bool_)
    found[order] = occurrence(numbers[order]) == 0
    return found


def _as_one(subject: Subject, found: Matches) -> Edit:
    """Each match as its longest kernel, with its dearest launch."""
    timeline, places = subject.timeline, subject.timeline.tasks.of_kernels[found.kernels]
    operators = timeline.host.operator_nodes[places]
    host_costs = np.where(operators == NO_ROW, 0, timeline.costs[operators])
    stays, is_launched = (
        _longest(found.numbers, own) for own in (subject.durations[found.kernels], host_costs)
    )
    return subject.without(found.kernels[~stays], found.kernels[~is_launched])


def _fused(subject: Subject, what: str, found: Matches) -> Hit | None:
    if not len((found := subject.sequence.with_copies(found)).kernels):
        return None
    return Hit(
        f"{what} runs as {parts_of(subject, found)}", found.total, _as_one(subject, found), found.kernels
    )


def _removed(subject: Subject, what: str, found: Matches) -> Hit | None:
    if not len(found.kernels):
        return None
    return Hit(
        f"{what}: {parts_of(subject, found)}", found.total, subject.without(found.kernels), found.kernels
    )


def _only(subject: Subject, found: Matches, *words: str) -> Matches:
    return found.where(subject.sequence.has(*words)[found.kernels])


def rms_norms(subject: Subject) -> Matches:
    return subject.sequence.connected(subject.sequence.find(_RMS_NORM), "Cast", "Pow", "Mean", "Rsqrt", "Mul")


def ropes(subject: Subject) -> Matches:
    return subject.sequence.connected(subject.sequence.find(_ROPE), "Mul", "Neg", "Concat")


def attentions(subject: Subject) -> Matches:
    return subject.sequence.connected(subject.sequence.find(_ATTENTION), "BatchMatMul", "Softmax")


@rule(fix="y = torch_npu.npu_rms_norm(x, weight, eps)[0]", risk=_ROUNDING)
def fuse_rms_norm(subject: Subject) -> Hit | None:
    """`Pows, ReduceMean, Add, Rsqrt, Mul, Mul`, with or without casts."""
    return _fused(subject, "RMSNorm", subject.once(rms_norms))


@rule(
    fix="q = torch_npu.npu_rotary_mul(q, cos, sin)  # and the same for k",
    risk=f"the head size must be even and below 896; {_ROUNDING}",
)
def fuse_rope(subject: Subject) -> Hit | None:
    """`Mul, Neg, ConcatD, Mul, Add`, with the copies of their strided inputs."""
    return _fused(subject, "The rotary embedding", subject.once(ropes))


@rule(
    fix="y = torch_npu.npu_swiglu(gate_up_proj(x))  # one Linear with both weights, gate first",
    risk="checkpoints need the two weights joined",
)
def fuse_swiglu(subject: Subject) -> Hit | None:
    """`Swish`, then `Mul`, with at most a matmul between."""
    found = _only(subject, subject.sequence.find(_SWIGLU), "Swish", "Mul")
    found = found.unless(matches(subject.kernels["op_name"], "^(aclnn(Inplace)?)?Muls")[found.kernels])
    return _fused(subject, "SwiGLU", subject.sequence.connected(found, "Swish"))


@rule(
    fix='mask = torch.ones(2048, 2048, dtype=torch.bool, device="npu").triu(1)  # once\n'
    'y = torch_npu.npu_fusion_attention(q, k, v, heads, "BNSD", atten_mask=mask,\n'
    "                                   scale=q.shape[-1] ** -0.5, sparse_mode=2)[0]",
    risk="right only for a plain causal mask, without padding",
)
def cache_causal_mask(subject: Subject) -> Hit | None:
    """`OnesLike, Triu` before each attention, as `scaled_dot_product_attention(is_causal=True)` does it."""
    found = subject.sequence.connected(subject.sequence.find(_MASK), "Ones")
    found = _only(subject, found, "Ones", "Triangle")
    is_repeated = found.total > max(len(subject.steps), 1)
    return _removed(subject, "Each attention builds its causal mask", found) if is_repeated else None


@rule(
    fix="# drop repeat_kv: k and v may have fewer heads than q\n"
    'y = torch_npu.npu_fusion_attention(q, k, v, q.shape[1], "BNSD", scale=scale)[0]',
    risk="pass the mask as before; q's heads must be a multiple of k's",
)
def share_kv_heads(subject: Subject) -> Hit | None:
    """Two `BroadcastTo` before an attention."""
    found = subject.sequence.connected(subject.sequence.find(_REPEATED_HEADS), "Repeat")
    return _removed(subject, "Keys and values are copied for every head", _only(subject, found, "Repeat"))


@rule(
    fix="cos, sin = rotary_emb(x, position_ids)  # once, before the layers; pass them to each",
    risk="the layers must share their positions and their base",
)
def cache_rotary_tables(subject: Subject) -> Hit | None:
    """`Cos` and `Sin` for most attentions, and not once in a pass. One of each step stays."""
    found, sequence = subject.sequence.find(_ROTARY_TABLES), subject.sequence
    attention_calls = np.count_nonzero(sequence.has("Attention", "Softmax") & subject.is_analysed)
    if 4 * found.total < 3 * attention_calls or found.total < 2 * max(len(subject.steps), 1):
        return None
    steps = subject.device.kernel_step_rows[found.kernels] if len(subject.steps) else found.numbers * 0
    needed = found.unless(occurrence(steps) == 0)
    hit = _removed(subject, "Each layer builds the rotary tables", needed)
    return hit and hit._replace(matches=found.total)


@rule(
    fix='y = torch_npu.npu_fusion_attention(q, k, v, q.shape[1], "BNSD", atten_mask=mask,\n'
    "                                   scale=scale, keep_prob=1 - dropout)[0]",
    risk="in its mask, True hides a key; the attention weights are not returned",
)
def fuse_attention(subject: Subject) -> Hit | None:
    """A softmax between two `BatchMatMul`."""
    hit = _fused(subject, "Attention", subject.once(attentions))
    return hit and hit._replace(is_bound=True)


@rule(
    fix="loss = torch_npu.npu_cross_entropy_loss(logits.view(-1, vocabulary), labels.view(-1))[0]",
    risk=f"not for a vocabulary that is split over ranks; {_ROUNDING}",
)
def fuse_cross_entropy(subject: Subject) -> Hit | None:
    """`ArgMaxWithValue, Sub, Exp, ReduceSum, RealDiv` among small kernels, with no collective between."""
    found = subject.sequence.connected(subject.sequence.find(_LOSS), "Exp")
    begun = np.searchsorted(
        ints(subject.device.collectives["start_ns"]), span(subject.kernels)[0][found.kernels]
    )
    found = found.unless(np.append(False, (np.diff(begun) > 0) & (np.diff(found.numbers) == 0))[: len(begun)])
    # A router's softmax has the same kernels, in every layer and on few columns.
    shapes, rows = subject.kernels["input_shapes"], found.kernels
    widths = ints(arrays.text_numbers(shapes, _last_axis))[rows]
    is_frequent = found.total >= _OFTEN * max(len(subject.steps), 1)
    is_router = np.where(
        widths == MISSING, subject.device.layers.of_kernel[rows] != NO_ROW, widths < _VOCABULARY
    )
    found = found.unless(is_router & is_frequent & subject.sequence.has("Exp")[rows])
    found = _only(subject, found, "Cast", "Max", "Sub", "Exp", "Sum", "Div")
    return _fused(subject, "The cross-entropy", found)


def _last_axis(shapes: str) -> int | None:
    return next((own.shape[-1] for own in tensors(shapes)[:1] if own.elements), None)
