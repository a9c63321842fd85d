"""From the results of single devices to those of a run."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.groups import Groups
from .._base.records import from_records
from .._view import Device, Identity, Profile, Run

T = TypeVar("T")

_IDENTITY = {"profile_id": arrays.TEXT, "rank": pa.int64(), "device_id": pa.int64(), "run": arrays.TEXT}


def map_devices(run: Run, analyse: Callable[[Device], T], all_ranks: bool = False) -> list[T]:
    """The result for each device that was measured. With `all_ranks`, also for those not selected."""
    return [
        own for results in run.map(partial(_of_profile, analyse, all_ranks), all_ranks) for own in results
    ]


def _of_profile(analyse: Callable[[Device], T], all_ranks: bool, profile: Profile) -> list[T]:
    return [analyse(device) for device in profile.devices(all_ranks) if device.is_measured]


def labelled(identity: Identity, rows: pa.RecordBatch) -> pa.RecordBatch:
    """The rows with their profile, rank, device and run in front."""
    labels = {name: arrays.repeated(value, len(rows)) for name, value in identity._asdict().items()}
    return arrays.batch_of(**labels | arrays.columns_of(rows))


def device_rows(rows: Iterable[Mapping[str, Any]], **types: pa.DataType) -> pa.RecordBatch:
    """Rows that name their devices, with these columns even if there are none."""
    return from_records(rows, **_IDENTITY, **types)


def only_selected(run: Run, rows: pa.RecordBatch) -> pa.RecordBatch:
    """Of rows about all ranks, those of the selected devices."""
    devices = Groups(rows, ["rank", "device_id"])
    wanted = [run.selection.wants_device(*device.values()) for device in devices.keys.to_pylist()]
    return arrays.filter(rows, np.array(wanted, np.bool_)[devices.of_row])
