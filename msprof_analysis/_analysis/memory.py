"""The peak of a device's memory, and who held it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .._tables.framework import FRAMEWORK_ALLOCATIONS, FRAMEWORK_MEMORY
from .._tables.memory import MODULE_MEMORY, NPU_MEMORY, OP_MEMORY
from .._view.device import DeviceRows
from .._view.profile import NONE, ints, matches, where
from .stats import Groups, largest_first, share_of


def _series(frame: pd.DataFrame, size: str) -> pd.DataFrame:
    series = frame[["timestamp_ns", size]].rename(columns={size: "size_bytes"})
    return where(series, ints(series, "size_bytes") != NONE).sort_values("timestamp_ns", kind="stable")


def memory_series(device: DeviceRows) -> dict[str, pd.DataFrame]:
    """`timestamp_ns` and `size_bytes` of each measure that was collected, the most telling first."""
    pools = device.read(FRAMEWORK_MEMORY, "timestamp_ns component allocated_bytes reserved_bytes")
    is_sum = matches(pools["component"], r"\+")
    pools = where(pools, is_sum if is_sum.any() else ~matches(pools["component"], "^GE$"))
    sampled = device.read(NPU_MEMORY, "timestamp_ns scope total_bytes")
    found = {
        "allocated": _series(pools, "allocated_bytes"),
        "reserved": _series(pools, "reserved_bytes"),
        "process": _series(where(sampled, matches(sampled["scope"], "app")), "total_bytes"),
        "device": _series(where(sampled, matches(sampled["scope"], "device")), "total_bytes"),
        "graph_engine": _series(
            device.read(OP_MEMORY, "timestamp_ns total_allocated_bytes"), "total_allocated_bytes"
        ),
    }
    return {measure: series for measure, series in found.items() if len(series)}


def memory_peaks(device: DeviceRows) -> pd.DataFrame:
    peaks = [
        (measure, *series.iloc[int(series["size_bytes"].argmax())][["size_bytes", "timestamp_ns"]])
        for measure, series in memory_series(device).items()
    ]
    frame = pd.DataFrame(peaks, columns=["measure", "peak_bytes", "timestamp_ns"])
    return frame.astype({"peak_bytes": np.int64, "timestamp_ns": np.int64})


def _live_tensors(device: DeviceRows, instant: int) -> pd.DataFrame:
    blocks = device.read(FRAMEWORK_ALLOCATIONS, "op_name size_bytes allocation_ns release_ns")
    release = ints(blocks, "release_ns")
    live = (ints(blocks, "allocation_ns") <= instant) & ((release == NONE) | (release > instant))
    return where(blocks, live).rename(columns={"op_name": "holder"})


def _modules(device: DeviceRows, instant: int) -> pd.DataFrame:
    """The modules are sampled apart from the total, so each counts with its sample nearest to the peak."""
    samples = device.read(MODULE_MEMORY, "module timestamp_ns reserved_bytes")
    nearest_first = samples.iloc[np.argsort(np.abs(ints(samples, "timestamp_ns") - instant), kind="stable")]
    return nearest_first.drop_duplicates("module").rename(
        columns={"module": "holder", "reserved_bytes": "size_bytes"}
    )


def _live_blocks(device: DeviceRows, instant: int) -> pd.DataFrame:
    events = device.read(OP_MEMORY, "op_name event address size_bytes timestamp_ns")
    events = events[events["timestamp_ns"] <= instant].sort_values("timestamp_ns", kind="stable")
    latest = events.drop_duplicates("address", keep="last")
    return where(latest, matches(latest["event"], "^allocate$")).rename(columns={"op_name": "holder"})


_HOLDERS: dict[str, Callable[[DeviceRows, int], pd.DataFrame]] = {
    "allocated": _live_tensors,
    "process": _modules,
    "graph_engine": _live_blocks,
}


def memory_holders(device: DeviceRows) -> pd.DataFrame:
    parts = [pd.DataFrame({"measure": [], "holder": [], "size_bytes": np.empty(0, np.int64), "share": []})]
    for measure, peak, instant in memory_peaks(device).itertuples(index=False):
        if measure in _HOLDERS:
            blocks = _HOLDERS[measure](device, instant)
            groups = Groups(blocks, ["holder"])
            sizes = groups.sums(ints(blocks, "size_bytes").clip(min=0))
            # What no record explains, such as the weights from before the collection, has no holder.
            holders, sizes = [*groups.keys["holder"], None], np.append(sizes, peak - sizes.sum())
            held = pd.DataFrame(
                {"measure": measure, "holder": holders, "size_bytes": sizes, "share": share_of(sizes, peak)}
            )
            parts.append(largest_first(where(held, sizes > 0), "size_bytes"))
    return pd.concat(parts[1:] or parts, ignore_index=True)
