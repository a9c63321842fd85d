"""The most that a device can compute and move in a second."""

from typing import NamedTuple

from .._base.arrays import Mask
from .._base.variants import CUBE_RATE, Variant, variant_named
from .._view import Cores, Work, cores_of


class Peaks(NamedTuple):
    """None where unknown."""

    cube_cores: int | None
    vector_cores: int | None
    mhz: float | None
    flops_per_s: float | None
    """Of the cube cores, on 16-bit operands."""
    memory_bytes_per_s: float | None
    l2_bytes: int | None
    variant: str | None
    """The one that was named, or the only one that fits."""
    assumed: list[str]
    """Sentences for the user."""


def check_chip(chip: str | None) -> None:
    if chip is not None:
        variant_named(chip)


def peaks_of(work: Work, chip: str | None) -> Peaks:
    """A named chip fills in what the capture lacks, and decides the bandwidth and the size of L2."""
    cores = cores_of(work, None if chip is None else variant_named(chip))
    assumed, memory = list(cores.assumed), _memory_of(work, cores)
    bandwidth = memory.memory_bytes_per_s if memory else None
    if not cores.cycles_per_s:
        assumed.append("The cube's peak is unknown without the cores and their frequency; name the chip.")
    if not (memory and bandwidth):
        assumed.append(f"The memory bandwidth is unknown{'' if memory else '; name the chip'}.")
    elif chip is None:
        like = [own.name for own in cores.variants if own.memory_bytes_per_s == bandwidth]
        others = "" if len(like) == len(cores.variants) else "; name the chip if it is another"
        assumed.append(f"Memory is assumed to move {bandwidth / 1e9:,g} GB/s, as on the {like[0]}{others}.")
    return Peaks(
        cores.cube,
        cores.vector,
        cores.mhz,
        cores.cycles_per_s and cores.cycles_per_s * CUBE_RATE,
        bandwidth,
        memory.l2_bytes if memory else None,
        cores.variants[0].name if len(cores.variants) == 1 else None,
        assumed,
    )


def _memory_of(work: Work, cores: Cores) -> Variant | None:
    """The variant with the slowest memory that the kernels allow: traffic can only prove a faster one."""
    by_speed = sorted(cores.variants, key=lambda own: own.memory_bytes_per_s or 0)
    if len({own.memory_bytes_per_s for own in by_speed}) < 2:
        return by_speed[0] if by_speed else None
    if not cores.cube:
        return None
    # A kernel that is too fast for every variant only shows that it does not touch all of its tensors.
    is_credible = ~_is_too_fast(work, by_speed[-1]) & ~work.is_upper_bound
    return next(own for own in by_speed if not (_is_too_fast(work, own) & is_credible).any())


def _is_too_fast(work: Work, variant: Variant) -> Mask:
    # L2 can hold inputs at the start, and outputs at the end.
    return work.bytes - 2 * variant.l2_bytes > work.durations * ((variant.memory_bytes_per_s or 0) / 1e9)
