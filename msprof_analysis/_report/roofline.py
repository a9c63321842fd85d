"""The roofline: each shape's speed against its FLOPs per byte, under the roofs of the device."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from .._analysis import Peaks, largest_first
from .._base import arrays
from .._base.arrays import floats
from .._base.records import Record, records
from .blocks import Block, note, table, text
from .links import Link, to_rows

_MOST_POINTS, _MOST_ROWS = 400, 100
# By their peak, as a multiple of that for 16 bits.
_ROOFS = {0.25: "FLOAT", 0.5: "HF32", 1: "16-bit", 2: "8-bit", 4: "4-bit"}
_ABOUT_ROOFS = " It has the colour of its roof. One above the slope found its data in L2."
_FIGURES = ("count", "total_ns", "flops_per_byte", "flops_per_s", "peak_share")
_COLUMNS = {
    "op_type": "Type",
    "input_shapes": "Input shapes",
    "count": "Count",
    "total_ns": "Total",
    "wasted_ns": "Wasted",
    "bound": "Roof",
    "flops_per_s": "Speed",
    "peak_share": "Of the peak",
    "moved_bytes_per_s": "Data",
    "input_data_types": "Data types",
}


def roofline_plot(shapes: pa.RecordBatch, peaks: Peaks, device: str) -> Iterator[Block]:
    """`shapes` are those of `Roofline.shapes`."""
    if shapes["flops"].null_count == len(shapes):
        return
    placed = arrays.filter(
        shapes, (floats(shapes["flops_per_byte"]) > 0) & (floats(shapes["flops_per_s"]) > 0)
    )
    if len(placed):
        yield _plot(largest_first(placed)[:_MOST_POINTS], peaks)
        cut = f" Cut to the {_MOST_POINTS} longest of {len(placed):,}." if len(placed) > _MOST_POINTS else ""
        roofs = _ABOUT_ROOFS if peaks.flops_per_s else ""
        yield note(f"A marker is a shape of a cube kernel, and its area is its time.{roofs}{cut}")
    if shapes["wasted_ns"].null_count < len(shapes):
        yield note("Wasted is the time beyond that at 85% of the cube's peak and 75% of the bandwidth.")
    rows = arrays.with_columns(shapes, moved_bytes_per_s=shapes["bytes_per_s"])
    yield table(rows, _COLUMNS, _MOST_ROWS, "most wasteful", {"op_type": partial(_to_kernels, device)})


def _to_kernels(device: str, shape: Record) -> Link:
    cells = {name: text(shape[name]) for name in ("op_type", "input_shapes") if shape[name] is not None}
    return to_rows("kernels", "By shape", **cells) | {"device": device}


def _plot(shapes: pa.RecordBatch, peaks: Peaks) -> Block:
    roofs, points = {}, []
    for row in records(shapes):
        roof = None
        if row["peak_flops_per_s"] and peaks.flops_per_s:
            # A shape of which only some calls use HF32 lies between two roofs, and must not pierce its own.
            multiple = 2 ** np.ceil(np.log2(row["peak_flops_per_s"] / peaks.flops_per_s) - 1e-6)
            roof = _ROOFS[multiple]
            roofs[roof] = float(multiple * peaks.flops_per_s)
        names = {"type": text(row["op_type"]), "shapes": text(row["input_shapes"]), "roof": roof}
        points.append(names | {name: row[name] for name in _FIGURES})
    return {
        "kind": "roofline",
        "bytes_per_s": peaks.memory_bytes_per_s,
        "roofs": [{"name": name, "flops_per_s": roofs[name]} for name in _ROOFS.values() if name in roofs],
        "points": points,
    }
