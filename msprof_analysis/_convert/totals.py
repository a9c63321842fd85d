"""Selects from what the official tools summed up for each step."""

import pyarrow as pa

from .._base import arrays
from .._tables import Table
from .._view import Device


def recorded_totals(device: Device, table: Table, columns: str) -> pa.RecordBatch:
    """The rows of the selected steps. A total cannot be cut, so a selection by time has none."""
    rows = device.whole.read(table, columns)
    if not (period := device.period):
        return rows
    return (
        rows[:0]
        if period.window is not None
        else arrays.filter(rows, period.has_step(arrays.ints(rows["step_id"])))
    )
