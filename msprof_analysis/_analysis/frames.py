"""Results of single devices, joined to the frame that a user gets."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from .._storage.reader import Inventory
from .._tables.communication import COMM_OPS
from .._view.device import DeviceRows, devices_of
from ..errors import CaptureWarning, InputError

LACKS_COLLECTIVES = "comm_ops was not exported, so any communication counts as free time"


def lacks_collectives(inventory: Inventory) -> bool:
    requested = inventory._manifest.requested_tables
    return requested is not None and COMM_OPS.name not in requested


def for_each_timeline(inventory: Inventory, analyse: Callable[[DeviceRows], pd.DataFrame]) -> pd.DataFrame:
    """`for_each_device`, for results that tell free time from communication."""
    if lacks_collectives(inventory):
        warnings.warn(LACKS_COLLECTIVES, CaptureWarning, stacklevel=3)
    return for_each_device(inventory, analyse)


def labelled(identity: Mapping[str, Any], frame: pd.DataFrame) -> pd.DataFrame:
    """With the profile, rank and device in front, and plain text in place of categories."""
    labels = {
        name: pd.Series(value, frame.index, dtype="string" if name == "profile_id" else "Int64")
        for name, value in identity.items()
    }
    texts = {name: "string" for name, dtype in frame.dtypes.items() if dtype.kind == "O"}
    return pd.concat([pd.DataFrame(labels), frame.astype(texts)], axis=1)


def stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    parts = list(frames)
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def measured_devices(inventory: Inventory) -> Iterator[DeviceRows]:
    """At least one."""
    has_any = False
    for device in devices_of(inventory):
        if device.is_measured:
            has_any = True
            yield device
    if not has_any:
        raise InputError(f"{inventory._manifest.input}: no device has a table of kernels (ops) to analyse")


def for_each_device(inventory: Inventory, analyse: Callable[[DeviceRows], pd.DataFrame]) -> pd.DataFrame:
    return stacked(labelled(device.identity, analyse(device)) for device in measured_devices(inventory))


def typed(rows: Iterable[Mapping[str, Any]], **dtypes: str) -> pd.DataFrame:
    """Rows that name their devices, with these columns even if there are none."""
    dtypes = {"profile_id": "string", "rank": "Int64", "device_id": "Int64", **dtypes}
    return pd.DataFrame(list(rows), columns=list(dtypes), dtype=object).astype(dtypes)
