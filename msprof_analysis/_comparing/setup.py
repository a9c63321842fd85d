"""The versions and settings in which two runs may differ."""

from collections.abc import Iterable

import numpy as np

from .._base import arrays
from .._base.arrays import ints
from .._tables.workload import PMU
from .._view import Device, Run, frequency_samples

# Sources differ in the columns that they keep of a group, so it is told by a word in their names.
_METRIC_GROUPS = {
    "scalar_": "pipe",
    "_fops": "arithmetic",
    "_cflt_": "conflict",
    "_bytes": "memory",
    "_hit": "L2 cache",
}


def chip_of(run: Run) -> str | None:
    return " and ".join(sorted({own.entry.chip for own in run.selected if own.entry.chip})) or None


def frequency_of(device: Device) -> float | None:
    """That at which most kernels began. An idle chip slows down, which does no harm."""
    if not len(samples := frequency_samples(device)):
        return None
    rows = np.searchsorted(ints(samples["timestamp_ns"]), ints(device.kernels["start_ns"]), "right") - 1
    return float(np.median(arrays.floats(samples["frequency_mhz"])[rows.clip(min=0)]))


def setup_of(run: Run, frequencies: Iterable[float | None]) -> dict[str, str]:
    """What is known of the run, in words. `frequencies` are those of its devices."""
    profiles = [reader.entry for reader in run.selected]
    metrics = {name for own in run.selected for name in own.as_stored(PMU).schema.names} - {*PMU.schema.names}
    groups = [group for word, group in _METRIC_GROUPS.items() if any(word in name for name in metrics)]
    facts: dict[str, list[str | None]] = {
        **{
            f"{name} version": [p.versions.get(name.lower()) for p in profiles]
            for name in ("CANN", "driver", "torch_npu")
        },
        "profiling level": [profile.level for profile in profiles],
        "counters": [" and ".join(groups) or ("other" if metrics else "none")],
        "core frequency": [f"{mhz:.0f} MHz" for mhz in frequencies if mhz],
        "source": [profile.source for profile in profiles],
    }
    known = {name: sorted({value for value in values if value}) for name, values in facts.items()}
    return {name: ", ".join(values) for name, values in known.items() if values}
