"""How many cores a device has and how fast they run, from the best evidence in its capture."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Floats
from ..._base.variants import Variant, variants_like
from ..._tables.cores import CORE_FREQUENCY
from ..device import Device
from .kernels import Work

# What the collector writes when the driver does not answer. An idle 910B says 800 too.
_FALLBACK_BY_CHIP = {"Ascend 310P": 1150, "Ascend 310B": 1250}
_USUAL_FALLBACK_MHZ = 800
FALLBACK_MHZ = (_USUAL_FALLBACK_MHZ, *_FALLBACK_BY_CHIP.values())
_MOST_MHZ = 3000


class Cores(NamedTuple):
    cube: int | None
    vector: int | None
    mhz: float | None
    variants: list[Variant]
    """Those that it can be; none if too little is known."""
    assumed: list[str]

    @property
    def cycles_per_s(self) -> float | None:
        """Of all cube cores together."""
        return self.cube * self.mhz * 1e6 if self.cube and self.mhz else None


def frequency_samples(device: Device) -> pa.RecordBatch:
    """All `timestamp_ns` and `frequency_mhz`, in order of time."""
    samples = device.whole.timed(CORE_FREQUENCY, ["frequency_mhz"])
    return arrays.filter(samples, arrays.floats(samples["frequency_mhz"]) > 0)


def cores_of(work: Work, named: Variant | None = None) -> Cores:
    """What the capture records or its counters imply; else the named variant's; else the likeliest."""
    entry, assumed = work.device.reader.entry, []
    cube, mhz = entry.setup.cube_cores, _sampled_mhz(work.device) or _counted_mhz(work)
    if not cube:
        cube, mhz = _counted_cores(work, mhz)
    if named:
        if cube and cube != named.cube_cores:
            assumed.append(
                f"The capture has {cube} cube cores, not the {named.cube_cores} of a {named.name}."
            )
        if not mhz:
            assumed.append(f"The capture has no reliable frequency; {named.mhz} MHz is assumed.")
        cube, mhz, variants = cube or named.cube_cores, mhz or named.mhz, [named]
    else:
        if not cube and (cube := _cores_for_blocks(work, mhz)):
            assumed.append(f"{cube} cube cores are assumed, the fewest that fit the kernels' block counts.")
        variants = variants_like(entry.chip, cube, mhz) if entry.chip or mhz else []
        if cube and variants and not mhz:
            mhz = max(own.mhz for own in variants)
            variants = variants_like(entry.chip, cube, mhz)
            assumed.append(
                f"The capture has no reliable frequency; {mhz} MHz is assumed, this chip's highest."
            )
    vectors = {own.vector_cores for own in variants if own.cube_cores == cube}
    vector = entry.setup.vector_cores or (vectors.pop() if len(vectors) == 1 else None)
    return Cores(cube or None, vector, float(mhz) if mhz else None, variants, assumed)


def _fallback_mhz(device: Device) -> int:
    return _FALLBACK_BY_CHIP.get(device.reader.entry.chip or "", _USUAL_FALLBACK_MHZ)


def _sampled_mhz(device: Device) -> float | None:
    values = arrays.floats(frequency_samples(device)["frequency_mhz"])
    return float(values[(values != _fallback_mhz(device)) & (values < _MOST_MHZ)].max(initial=0)) or None


def _median(values: Floats) -> float | None:
    return float(np.median(values)) if len(values) else None


def _counted_mhz(work: Work) -> float | None:
    """A core's time is its cycles at the nominal frequency, times the rounds that the blocks take.

    Two rounds give half the frequency and a MIX kernel's vector side twice, so only one octave counts.
    """
    for side in ("aic_", "aiv_", ""):
        block_ns = work.counter(f"{side}total_time_ns") * work.blocks
        is_timed = block_ns > 0
        if is_timed.any():
            mhz = 1000 * work.counter(f"{side}total_cycles")[is_timed] / block_ns[is_timed]
            if median := _median(mhz[(mhz > 960) & (mhz < 1920)]):
                # A CSV rounds the times.
                known = (own.mhz for own in variants_like(None, None, median) if abs(own.mhz - median) < 10)
                is_fallback = abs(median - _fallback_mhz(work.device)) < 10
                return None if is_fallback else next(known, round(median))
    return None


def _counted_cores(work: Work, mhz: float | None) -> tuple[int | None, float | None]:
    """The cube's utilization is its cycles, of cores x MHz x duration."""
    busy_ns = work.counter("cube_utilization_percent") / 100 * work.durations
    is_known = (busy_ns > 0) & (work.cycles > 0)
    if not (product := _median(1000 * work.cycles[is_known] / busy_ns[is_known])):
        return None, mhz
    variants = variants_like(work.device.reader.entry.chip, None, None)
    pairs = {(round(product / mhz), mhz)} if mhz else {(own.cube_cores, own.mhz) for own in variants}
    most = max((own.cube_cores for own in variants), default=0)
    fitting = [pair for pair in pairs if abs(pair[0] * pair[1] / product - 1) < 0.005 and pair[0] <= most]
    return fitting[0] if len(fitting) == 1 else (None, mhz)


def _cores_for_blocks(work: Work, mhz: float | None) -> int | None:
    """CANN's own cube kernels have at most a block for each core, which custom ones need not."""
    chip = work.device.reader.entry.chip
    counts = [{own.cube_cores for own in variants_like(chip, None, speed)} for speed in (mhz, None)]
    blocks = work.blocks[work.has_formula]
    most = int(blocks[blocks <= max(counts[1], default=np.inf)].max(initial=0))
    if not (chip or mhz):
        return most or None
    if not most:
        return min(counts[0]) if len(counts[0]) == 1 else None
    return next((count for own in counts for count in sorted(own) if count >= most), most)
