"""Kernels that compute nothing, that run on the wrong unit, or that something slows down."""

from collections import Counter

import numpy as np

from ..._base import arrays
from ..._base.arrays import Ints, Mask, ints, matches, span
from ..._base.groups import Groups
from ..._base.intervals import Intervals
from ..._base.wording import counted, duration, listed, shortened
from ..._replay import ACLOP
from ..._view import FALLBACK_MHZ, frequency_samples, on_ai_cpu, waits_for_ranks
from ..needs import FREQUENCY
from ..rule import Hit, rule
from ..subject import Subject
from .fusion import attentions, rms_norms, ropes

_CONVERSIONS = "^(TransData|Cast|Transpose|TransposeD|TensorMove|AsStrided)$"
_OWN_CALLS = "(?i)^aclnn(Cast|InplaceCopy|Contiguous|Permute|NpuFormatCast|Trans[a-z]*)_|^[^_]*$"
_PRECISE = "(?i)norm|softmax|loss|entropy|reduce|rsqrt|^pow|^exp$|^(cos|sin)$|argmax|adam|foreach"
_NO_FALLBACK = "(?i)getnext|print|dump|profil|hccl|hcom|kfc|^(kernel_)?ai_?cpu$"
_ON_VECTOR_CORE_NS = 5_000
_HIDDEN = 0.9
_THROTTLED = 0.95


def _by_type(subject: Subject, rows: Ints | Mask) -> str:
    types = Groups(arrays.take(subject.kernels, np.arange(len(subject.kernels))[rows]), ["op_type"])
    times = Counter(
        dict(zip(types.keys["op_type"].to_pylist(), types.sums(subject.durations[rows]), strict=True))
    )
    return listed(
        (f"{shortened(name or '(unnamed)', 32)} {duration(ns)}" for name, ns in times.most_common()), 3
    )


def _is_for_precision(subject: Subject) -> Mask:
    """Casts to `FLOAT` before a norm, a softmax or a loss, and back after it."""
    types = subject.kernels["input_data_types"]
    is_precise, is_wide = (
        matches(subject.kernels["op_type"], _PRECISE),
        matches(types, r"^(DT_)?FLOAT(32)?\b"),
    )
    is_wide |= arrays.is_null(types)
    found: Mask = subject.sequence.has("Cast") & (
        np.roll(is_precise & is_wide, -1) | (np.roll(is_precise, 1) & is_wide)
    )
    return found


def _needless(subject: Subject, wanted: Mask) -> str:
    """The end of the sentence: how many undo an earlier one, and how many convert a weight."""
    columns = [f"{side}_{fact}" for side in ("input", "output") for fact in ("data_types", "formats")]
    if arrays.is_null(subject.kernels["input_formats"])[wanted].all():
        return ""
    rows = arrays.filter(subject.device.read_kernels(columns).select(columns), wanted)
    states = arrays.concat(
        own.rename_columns(["type", "format"]) for own in (rows.select(columns[:2]), rows.select(columns[2:]))
    )
    before, after = np.split(Groups(states, ["type", "format"]).of_row, 2)
    undoes = (before != after)[1:] & (before[1:] == after[:-1]) & (after[1:] == before[:-1])
    counts = {
        "undo the one before": undoes.sum(),
        "lay out a weight": matches(rows["output_formats"], "^FRACTAL_Z").sum(),
    }
    return "".join(f"; {count:,} {what}" for what, count in counts.items() if count)


@rule(
    fix="x = x.contiguous()  # once, before a view is used again and again\n"
    "model = model.to(torch.bfloat16)  # convert weights once; keep one type and one layout",
    risk="some are needed, and those within an operator may have no switch",
)
def conversions(subject: Subject) -> Hit | None:
    """Kernels that only change a type or a layout.

    Those of fusable sequences, and casts for precision, are left alone.
    Only one with a call of its own costs the host anything.
    """
    kernels, sequence = subject.kernels, subject.sequence
    wanted = subject.typed(_CONVERSIONS) & ~on_ai_cpu(kernels) & ~_is_for_precision(subject)
    for find in (rms_norms, ropes, attentions) if wanted.any() else ():
        wanted[sequence.with_copies(subject.once(find)).kernels] = False
    if not wanted.any():
        return None
    text = f"{counted(int(wanted.sum()), 'kernel')} only convert or copy tensors: {_by_type(subject, wanted)}"
    text += _needless(subject, wanted)
    edit = subject.without(wanted, wanted & matches(kernels["op_name"], _OWN_CALLS))
    hit = Hit(text, int(wanted.sum()), edit, wanted, is_bound=True)
    is_mostly_formats = (
        2 * subject.durations[wanted & subject.typed("TransData")].sum() > subject.durations[wanted].sum()
    )
    if is_mostly_formats and subject.is_pytorch and not len(subject.calls(ACLOP)):
        fix = "torch.npu.config.allow_internal_format = True  # tensors stay in the cube unit's formats"
        return hit._replace(fix=fix, risk="it sends convolutions down the slower aclop path")
    return hit


@rule(
    fix="x = x.to(torch.float32)  # a type that the AI Core has the operator for\n"
    "y = torch.where(mask, value, x)  # in place of x[mask] = value\n"
    "y = x.index_select(0, index)  # in place of x[index]",
    risk="a narrower type can overflow or round",
)
def ai_cpu(subject: Subject) -> Hit | None:
    """Kernels on the AI CPU, taken to need 5 us on a vector core.

    One that runs beside an AI Core kernel of its name, or nearly all the time beside any, is no fallback.
    """
    kernels, (starts, ends) = subject.kernels, span(subject.kernels)
    is_on_cpu, names = on_ai_cpu(kernels), ints(kernels["op_name"].indices) + 1
    wanted = (
        is_on_cpu
        & subject.is_analysed
        & ~waits_for_ranks(kernels)
        & ~matches(kernels["op_name"], _NO_FALLBACK)
    )
    namesakes = ~is_on_cpu & np.isin(names, names[wanted])
    is_beside = Intervals.of(starts[namesakes], ends[namesakes]).overlaps(starts, ends) & np.isin(
        names, names[namesakes]
    )
    wanted &= (2 * np.bincount(names, wanted & is_beside) <= np.bincount(names, wanted))[names]
    on_cores = Intervals.of(starts[~is_on_cpu], ends[~is_on_cpu])
    wanted[wanted] = on_cores.covered(starts[wanted], ends[wanted]) < _HIDDEN * subject.durations[wanted]
    if not wanted.any():
        return None
    text = f"{counted(int(wanted.sum()), 'kernel')} fall back to the AI CPU: {_by_type(subject, wanted)}"
    edit = subject.with_durations(wanted, subject.durations[wanted].clip(max=_ON_VECTOR_CORE_NS))
    return Hit(text, int(wanted.sum()), edit, wanted, is_bound=True)


def _frequencies(subject: Subject) -> np.ndarray:
    """For each kernel, that at its middle; NaN on the AI CPU, and where it is unknown."""
    samples, (starts, ends) = frequency_samples(subject.device), span(subject.kernels)
    mhz = np.append(arrays.floats(samples["frequency_mhz"]), np.nan)
    if np.isin(mhz[:-1], FALLBACK_MHZ).all():
        return np.full(len(starts), np.nan)
    rows = np.searchsorted(ints(samples["timestamp_ns"]), starts + (ends - starts) // 2, "right") - 1
    return np.where(subject.is_analysed & ~on_ai_cpu(subject.kernels), mhz[rows], np.nan)


@rule(
    FREQUENCY,
    fix="npu-smi info  # temperature and power; mend the cooling, or use another node",
    risk="kernels that the memory limits gain less",
)
def frequency_throttling(subject: Subject) -> Hit | None:
    """Kernels that ran at least 5% below the highest frequency at which this device or a peer ran any."""
    own, chip = subject.once(_frequencies), subject.device.reader.entry.chip
    peers = (peer for peer in subject.everyone if peer.device.reader.entry.chip == chip)
    highest = max(np.nan_to_num(peer.once(_frequencies)).max(initial=0) for peer in peers)
    if not (wanted := (own <= _THROTTLED * highest) & ~waits_for_ranks(subject.kernels)).any():
        return None
    ns = np.fmin(np.fmax(subject.durations * own / highest, subject.roofline.memory_ns), subject.durations)
    text = f"{counted(int(wanted.sum()), 'kernel')} ran at as little as "
    text += f"{own[wanted].min():,.0f} of {highest:,.0f} MHz"
    return Hit(text, int(wanted.sum()), subject.with_durations(wanted, ns[wanted]), wanted)
