"""Matmuls and convolutions that take much longer than their work needs, each by its main cause."""

import numpy as np

from ..._base import arrays
from ..._base.arrays import Floats, Mask
from ..._base.groups import Groups
from ..._base.wording import counted, duration, percent, shortened
from ..._view import Tensor, tensors, waits_for_ranks
from ..needs import SHAPES
from ..rule import Hit, rule
from ..subject import Subject

_LONG_NS, _LEAST_STREAMING_NS = 20_000, 6_000
_CLEARLY_LESS = 0.75
_ALIGNMENT_BYTES = 512


def _shortened(subject: Subject, wanted: Mask, ns: Floats, fault: str, is_bound: bool = False) -> Hit | None:
    """The wanted kernels at these durations, with the shape that gains most as an example."""
    if not len(rows := np.flatnonzero(wanted & (ns < subject.durations))):
        return None
    shapes = Groups(arrays.take(subject.kernels, rows), ["op_type", "input_shapes"])
    worst = np.bincount(shapes.of_row, (subject.durations - ns)[rows]).argmax()
    [example] = shapes.keys[worst : worst + 1].to_pylist()
    text = f"{counted(len(rows), 'kernel')} ({duration(subject.durations[rows].sum())}) {fault}; "
    text += f"above all {example['op_type']} of {shortened(example['input_shapes'] or 'unknown shape', 48)}"
    return Hit(text, len(rows), subject.with_durations(rows, ns[rows]), rows, is_bound=is_bound)


def _matmuls(subject: Subject) -> Mask:
    found: Mask = subject.typed("(?i)matmul|gemm") & ~waits_for_ranks(subject.kernels)
    return found


def _occupancy(subject: Subject) -> Floats:
    """The share of the cube cores that have a block, over all waves; 1 where unknown."""
    blocks, cores = subject.roofline.blocks, subject.roofline.peaks.cube_cores
    if not cores:
        return np.ones(len(blocks))
    return np.where(blocks > 0, blocks / (cores * np.ceil(blocks.clip(min=1) / cores)), 1.0)


def _is_thin(subject: Subject) -> Mask:
    roofline = subject.roofline
    found: Mask = _matmuls(subject) & (roofline.streaming_ns > 2 * roofline.compute_ns)
    return found


@rule(
    SHAPES,
    fix='torch.npu.matmul.allow_hf32 = True\n# or, for more: with torch.autocast("npu", torch.bfloat16): ...',
    risk="HF32 keeps about 11 bits of each operand",
)
def float_matmul(subject: Subject) -> Hit | None:
    """Matmuls of `FLOAT` without HF32, which halves their time on the cube unit."""
    roofline = subject.roofline
    on_cube = np.where(
        np.isnan(roofline.mac_ratio), roofline.compute_ns, roofline.mac_ratio * subject.durations
    )
    ns = np.fmax(subject.durations - np.nan_to_num(on_cube) / 2, roofline.streaming_ns)
    return _shortened(subject, roofline.is_plain_float & _matmuls(subject), ns, "multiply FLOAT without HF32")


@rule(
    SHAPES,
    fix="qkv = torch.nn.Linear(hidden, 3 * hidden)  # one matmul for those that share an input\n"
    "# or use a larger batch",
    risk="CANN chooses the blocks, so only another shape changes them",
)
def few_blocks(subject: Subject) -> Hit | None:
    """Cube kernels of over 20 us that leave a quarter of the cores idle, unless memory limits them."""
    roofline, occupancy = subject.roofline, _occupancy(subject)
    wanted = roofline.is_cube & subject.is_analysed & ~waits_for_ranks(subject.kernels) & ~_is_thin(subject)
    wanted &= (occupancy <= _CLEARLY_LESS) & (subject.durations > _LONG_NS)
    ns = np.fmax(subject.durations * occupancy, roofline.attainable_ns)
    used = percent(np.average(occupancy[wanted], weights=subject.durations[wanted])) if wanted.any() else ""
    return _shortened(subject, wanted, ns, f"use only {used} of the cube cores", is_bound=True)


def _is_aligned(subject: Subject, wanted: Mask) -> Mask:
    """Whether the rows of both operands and of the result are multiples of 512 bytes."""
    columns = ["input_shapes", "input_data_types", "input_formats"]
    shapes = Groups(arrays.filter(subject.kernels.select(columns), wanted), columns)

    def is_aligned(operands: list[Tensor]) -> bool:
        # The result's rows are as long as an axis of the weight.
        lengths = zip(operands, (1, 2), strict=False)
        rows = (
            own._replace(shape=(axis,))
            for own, axes in lengths
            if not own.is_tiled
            for axis in own.shape[-axes:]
        )
        return all((own.size_bytes or 0) % _ALIGNMENT_BYTES == 0 for own in rows)

    found, aligned = (
        np.zeros(len(wanted), np.bool_),
        [is_aligned(tensors(*own.values())) for own in shapes.keys.to_pylist()],
    )
    found[wanted] = np.array(aligned, np.bool_)[shapes.of_row]
    return found


@rule(
    SHAPES,
    fix="size = -(-size // 256) * 256  # pad the vocabulary or the hidden size\n"
    "# or, for a fixed weight: weight = torch_npu.npu_format_cast(weight, 29)",
    risk="padding changes the checkpoint, and padded logits must be masked",
)
def unaligned_shape(subject: Subject) -> Hit | None:
    """Matmuls whose rows are no multiple of 512 bytes, if they are far less efficient than aligned ones."""
    roofline = subject.roofline
    wanted = (
        _matmuls(subject) & ~_is_thin(subject) & (subject.durations > _LONG_NS) & (roofline.compute_ns > 0)
    )
    efficiency = roofline.compute_ns / subject.durations.clip(min=1) / _occupancy(subject)
    if not (is_aligned := _is_aligned(subject, wanted)).any():
        return None
    usual = np.average(efficiency[is_aligned], weights=subject.durations[is_aligned])
    wanted &= ~is_aligned & (efficiency < _CLEARLY_LESS * usual)
    ns = np.fmax(subject.durations * efficiency / usual, roofline.attainable_ns)
    fault = (
        f"have unaligned rows, and stay far below the {percent(usual)} of the peak that aligned ones reach"
    )
    return _shortened(subject, wanted, ns, fault, is_bound=True)


@rule(
    SHAPES,
    fix="weight = torch_npu.npu_format_cast(weight, 29)  # stored as the cube unit reads it\n"
    "# For more, use a larger batch or quantised weights.",
    risk="only for weights that do not change",
)
def thin_matmul(subject: Subject) -> Hit | None:
    """Matmuls of over 20 us whose time is that of reading the weight, far below the memory's bandwidth."""
    ns = np.maximum(subject.roofline.attainable_ns, _LEAST_STREAMING_NS)
    wanted = _is_thin(subject) & (subject.durations > _LONG_NS) & (ns < _CLEARLY_LESS * subject.durations)
    return _shortened(subject, wanted, ns, "mostly read their weights, and do so slowly", is_bound=True)
