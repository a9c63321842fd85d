"""What the roofline's plot is given to draw."""

import numpy as np

from msprof_analysis._analysis import Roofline
from msprof_analysis._report.roofline import roofline_plot

from ..inventories import inventory_of
from ..shapes import device_of, device_tables, op


def blocks_of(out, *ops, **facts):
    roofline = Roofline(device_of(inventory_of(out, **device_tables(*ops, **facts))))
    return list(roofline_plot(roofline.shapes(np.ones(len(ops), bool)), roofline.peaks, "device 0"))


def test_there_is_no_plot_without_flops(out):
    assert blocks_of(out, op("Add", "8;8", "8"), op("MatMulV2", None, None)) == []


def test_the_longest_shapes_are_drawn_under_the_roofs_of_their_types(out):
    ops = [
        op("MatMulV2", f"{m},8;8,8", f"{m},8", "FLOAT" if m % 2 else "INT8", ns=9 * m) for m in range(1, 451)
    ]
    plot, about, _, table = blocks_of(out, *ops)
    assert [tuple(roof.values()) for roof in plot["roofs"]] == [("FLOAT", 88.4736e12), ("8-bit", 707.7888e12)]
    assert [point["total_ns"] for point in plot["points"]] == list(range(9 * 450, 9 * 50, -9))
    assert "400 longest of 450" in about["text"]
    assert table["rows"][0][:2] == ["MatMulV2", "450,8;8,8"]


def test_unknown_peaks_leave_the_markers(out):
    plot, *_ = blocks_of(out, op("MatMulV2", "8,8;8,8", "8,8"), cores=None, mhz=[], profile={"chip": None})
    assert (plot["roofs"], plot["bytes_per_s"], len(plot["points"])) == ([], None, 1)
