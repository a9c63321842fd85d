"""The blocks of the kernels in a result of `msprof op`."""

from collections.abc import Iterator

import numpy as np

from .. import _analysis as analysis
from .._base import arrays
from .._base.arrays import ints
from .._base.records import records
from .blocks import Block, note, table, text
from .subjects import DeviceSubject
from .thinning import peak_rows

_MOST_BARS = 400
_TITLES = {
    "op_name": "Kernel",
    "core": "Cores",
    "duration_ns": "Launch",
    "blocks": "Blocks",
    "idle_blocks": "Nearly idle",
    "min_ns": "Shortest",
    "mean_ns": "Mean",
    "max_ns": "Longest",
    "balance_ratio": "Mean over longest",
}


def blocks(subject: DeviceSubject) -> Iterator[Block]:
    if not subject.device.is_measured or not len(balance := analysis.block_balance(subject.device)):
        return
    yield note("Each kernel is shown by its launch of median duration.")
    yield table(balance, _TITLES, subject.budget.rows)
    rows = analysis.typical_blocks(subject.device)
    rows = arrays.filter(rows, ints(rows["task_id"]) == ints(rows["task_id"])[0])
    times = arrays.floats(rows["time_ns"]).round().astype(np.int64)
    if len(shown := peak_rows(np.arange(len(rows)), times, _MOST_BARS)) > 1:
        chosen = records(arrays.take(rows, shown))
        ticks = [
            str(at if own["block_id"] is None else own["block_id"])
            for at, own in zip(shown, chosen, strict=True)
        ]
        yield note(f"The blocks of {text(chosen[0]['op_name'])}:")
        yield {
            "kind": "bars",
            "ticks": ticks,
            "labels": [
                text(f"block {tick} {own['sub_block_id'] or ''}".strip())
                for tick, own in zip(ticks, chosen, strict=True)
            ],
            "parts": [{"name": "Time on its core", "values": times[shown].tolist()}],
        }
