"""The bandwidth between pairs of ranks, against that of other links of the same type."""

from typing import Any

import numpy as np
import pandas as pd

from ..._tables.communication import COMM_STEPS
from ..._view.device import DeviceRows
from ..._view.profile import NONE, ints, matches, where
from ..frames import typed
from ..stats import Groups, share_of
from .medians import medians_of_others

_LARGE_BYTES = 2**20  # The time of a smaller transfer is mostly latency.
_FEWEST_TRANSFERS = _FEWEST_LINKS = 3
_SLOW_RATIO = 0.5
_READ = "group_name step_type link_type transport_type local_rank remote_rank size_bytes duration_ns"
_COLUMNS = {
    "peer_rank": "Int64",
    "group_name": "string",
    "remote_rank": "int64",
    "link_type": "string",
    "count": "int64",
    "size_bytes": "int64",
    "bandwidth_bytes_per_s": "float64",
}


class Links:
    """Gathers the links while the devices go by."""

    def __init__(self) -> None:
        self._links: list[dict[Any, Any]] = []
        self._ranks: dict[tuple[str, int], int | None] = {}
        """In the job, by group and rank within it."""

    def add(self, device: DeviceRows) -> None:
        if not len(steps := device.read(COMM_STEPS, f"{_READ} bandwidth_bytes_per_s")):
            return
        places = steps[["group_name", "local_rank"]].drop_duplicates().dropna()
        self._ranks |= dict.fromkeys(places.itertuples(index=False, name=None), device.identity["rank"])
        if not len(transfers := _large_transfers(steps)):
            return
        keys = ("group_name", "remote_rank", "link_type")
        groups = Groups(transfers.astype({"remote_rank": "category"}), keys)
        links = groups.keys.assign(
            count=groups.counts,
            size_bytes=groups.sums(ints(transfers, "size_bytes")),
            bandwidth_bytes_per_s=transfers["bandwidth_bytes_per_s"].groupby(groups.of_row).median(),
        )
        self._links += [device.identity | link for link in links.to_dict("records")]

    def slow(self) -> pd.DataFrame:
        rows = (
            link | {"peer_rank": self._ranks.get((link["group_name"], link["remote_rank"]))}
            for link in self._links
            if link["count"] >= _FEWEST_TRANSFERS
        )
        links = typed(rows, **_COLUMNS)
        rates, usual = links["bandwidth_bytes_per_s"].to_numpy(), np.full(len(links), np.nan)
        for alike in links.groupby("link_type").indices.values():
            if len(alike) >= _FEWEST_LINKS:
                usual[alike] = medians_of_others(rates[alike])
        links = links.assign(usual_bytes_per_s=usual, bandwidth_ratio=rates / usual)
        slow = links[links["bandwidth_ratio"] < _SLOW_RATIO]
        return slow.sort_values("bandwidth_ratio", kind="stable", ignore_index=True)


def _large_transfers(steps: pd.DataFrame) -> pd.DataFrame:
    sizes, remote = ints(steps, "size_bytes"), ints(steps, "remote_rank")
    # An RDMA step only starts its transfer, so nothing but the recorded bandwidth tells its speed.
    timed = share_of(sizes, ints(steps, "duration_ns")) * 1e9 * ~matches(steps["transport_type"], "RDMA|ROCE")
    recorded = steps["bandwidth_bytes_per_s"].to_numpy()
    rates = np.where(recorded > 0, recorded, timed)
    is_transfer = (sizes >= _LARGE_BYTES) & (rates > 0) & ~matches(steps["step_type"], "(?i)notify")
    is_remote = (remote != NONE) & (remote != ints(steps, "local_rank"))
    is_remote &= ~matches(steps["link_type"], "ON_CHIP")
    return where(steps.assign(bandwidth_bytes_per_s=rates), is_transfer & is_remote)
