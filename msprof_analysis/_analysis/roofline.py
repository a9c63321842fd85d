"""Each kernel's work against the device's peaks. See docs/analysis.md#roofline."""

from typing import Any

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import MISSING, Floats, Ints, Mask
from .._base.groups import Groups
from .._base.variants import CUBE_RATE
from .._view import Device, Work, waits_for_ranks
from .peaks import peaks_of

# What the best large kernels reach, and the time of the smallest.
_CUBE_SHARE, _MEMORY_SHARE, _LEAST_NS = 0.85, 0.75, 1000
_SHAPE = ["op_type", "input_shapes", "input_data_types"]


class Roofline:
    """Its arrays have a value for each of `device.kernels`: `MISSING`, 0 or NaN where unknown."""

    def __init__(self, device: Device, chip: str | None = None) -> None:
        work, selected = Work(device), device.of_selected_kernels
        self.peaks = peaks = peaks_of(work, chip)
        self._kernels, self._durations = device.kernels, selected(work.durations)
        self._cycles_per_s = peaks.flops_per_s / CUBE_RATE if peaks.flops_per_s else np.nan
        self._bytes_per_ns = (peaks.memory_bytes_per_s or np.nan) / 1e9
        cube = work.on_cube(peaks.flops_per_s and self._cycles_per_s)

        self.is_cube: Mask = selected(work.is_cube)
        self.flops: Ints = selected(cube.flops)
        self.bytes: Ints = selected(work.bytes)
        self.rate: Ints = selected(cube.rate)
        """FLOPs of a core in a cycle, by the operands' type and the use of HF32."""
        self.is_plain_float: Mask = selected(cube.is_plain_float)
        self.blocks: Ints = selected(work.blocks)
        self.mac_ratio: Floats = selected(work.mac_ratio)
        self.mac_cycles: Floats = self.mac_ratio * selected(work.cycles)
        self.compute_ns = _quotient(_known(self.flops), np.multiply(self.rate, self._cycles_per_s / 1e9))
        """At the peak of its own type."""
        moved = _known(self.bytes)
        self.memory_ns: Floats = np.maximum(moved - (peaks.l2_bytes or 0), 0) / self._bytes_per_ns
        """A floor: only what L2 cannot hold has to pass the memory."""
        self.streaming_ns = streaming_ns = moved / (_MEMORY_SHARE * self._bytes_per_ns)
        """What a good kernel needs for its bytes."""
        needed_ns = np.where(self.is_cube, self.compute_ns / _CUBE_SHARE, streaming_ns)
        # Neither roof holds for a kernel that waits, or for the engine that makes random numbers.
        is_apart = waits_for_ranks(self._kernels) | arrays.matches(self._kernels["task_type"], "DSA")
        is_unknown = np.isnan(needed_ns) | is_apart
        needed_ns = np.minimum(np.fmax(np.fmax(needed_ns, streaming_ns), _LEAST_NS), self._durations)
        self.attainable_ns: Floats = np.where(is_unknown, np.nan, needed_ns)
        """What a good kernel would take. It cannot count on finding its tensors in L2."""

    def totals(self, wanted: Mask) -> dict[str, Any]:
        """`flops`, `ideal_ns`, and the `unknown_share` of the cube kernels' time."""
        is_cube = wanted & self.is_cube
        is_known = is_cube & (self.flops != MISSING)
        flops, compute_ns = self.flops[is_known], self.compute_ns[is_known]
        cube_ns, known_ns = (int(self._durations[own].sum()) for own in (is_cube, is_known))
        unknown_share = (cube_ns - known_ns) / cube_ns if cube_ns else 1.0
        return {
            # In halves, since the sum may not fit 64 bits.
            "flops": (int((flops >> 32).sum()) << 32) + int((flops % 2**32).sum()) if len(flops) else None,
            "ideal_ns": None if np.isnan(compute_ns).all() else float(np.nansum(compute_ns)),
            "unknown_share": unknown_share if is_cube.any() else None,
        }

    def shapes(self, wanted: Mask) -> pa.RecordBatch:
        """A row for each type with its inputs. Sums and rates are of the calls for which they are known."""
        groups = Groups(arrays.filter(self._kernels.select(_SHAPE), wanted), _SHAPE)
        durations, flops, moved = (
            self._durations[wanted],
            _known(self.flops[wanted]),
            _known(self.bytes[wanted]),
        )
        compute_ns = self.compute_ns[wanted]

        def total(values: Floats) -> Floats:
            is_known = ~np.isnan(values)
            rows, count = groups.of_row[is_known], len(groups.counts)
            return np.where(
                np.bincount(rows, None, count), np.bincount(rows, values[is_known], count), np.nan
            )

        def ratio(above: Floats, below: Floats | Ints) -> Floats:
            is_known = ~np.isnan(above + below)
            return _quotient(*(total(np.where(is_known, own, np.nan)) for own in (above, below)))

        def exact(values: Ints) -> pa.Array:
            return arrays.from_numpy(groups.sums(values.clip(min=0)), ~(total(_known(values)) < 2**62))

        # By all of its bytes, as the plot has it. A kernel that leaves the cube alone has only that roof.
        lead = ratio(np.where(self.is_cube[wanted], compute_ns, 0), moved / self._bytes_per_ns)
        bound = arrays.from_numpy((lead < 1).astype(np.int32), np.isnan(lead))
        rates = np.where(self.rate[wanted] > 0, self.rate[wanted], np.nan)
        wasted_ns = total(durations - self.attainable_ns[wanted])
        rows = arrays.with_columns(
            groups.keys,
            count=groups.counts,
            total_ns=groups.sums(durations),
            flops=exact(self.flops[wanted]),
            bytes=exact(self.bytes[wanted]),
            flops_per_s=_nullable(ratio(flops, durations) * 1e9),
            bytes_per_s=_nullable(ratio(moved, durations) * 1e9),
            flops_per_byte=_nullable(ratio(flops, moved)),
            peak_flops_per_s=_nullable(ratio(rates, np.ones(len(rates))) * self._cycles_per_s),
            peak_share=_nullable(ratio(compute_ns, durations)),
            bound=arrays.text(arrays.strings(["compute", "memory"]), bound),
            wasted_ns=arrays.nullable(np.nan_to_num(wasted_ns, nan=MISSING).round().astype(np.int64)),
        )
        return arrays.sort_by(arrays.sort_by(rows, "total_ns", descending=True), "wasted_ns", descending=True)


def _known(values: Ints) -> Floats:
    return np.where(values == MISSING, np.nan, values)


def _quotient(above: Floats, below: Floats) -> Floats:
    quotient: Floats = np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)
    return quotient


def _nullable(values: Floats) -> pa.Array:
    return arrays.from_numpy(values, np.isnan(values))
