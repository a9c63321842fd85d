"""Results of single devices, joined to the frame that a user gets."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from .._inventory.reader import Inventory
from ..errors import InputError
from ._device import DeviceRows, devices_of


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


def for_each_device(inventory: Inventory, analyse: Callable[[DeviceRows], pd.DataFrame]) -> pd.DataFrame:
    frames = [
        labelled(device.identity, analyse(device)) for device in devices_of(inventory) if device.is_measured
    ]
    if not frames:
        raise InputError(f"{inventory._manifest.input}: no device has a table of kernels (ops) to analyse")
    return stacked(frames)
