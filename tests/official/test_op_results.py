import csv
from decimal import Decimal

import pytest

import msprof_analysis as ma

from ..support import rows
from .captures import reference


@pytest.mark.parametrize(
    ("case", "launches"),
    [("faults/msprof-op", [(2, 152_300)]), ("real/msprof-op", [(2, 152_300), (5, 162_841_359)])],
)
def test_the_launches(case, launches):
    inventory = ma.open(reference(f"cases/{case}"))
    assert rows(inventory, "ops", "device_id", "duration_ns") == launches
    assert (len(inventory.runs), inventory.warnings) == (len(launches), [])


def test_the_blocks_of_a_real_kernel():
    folder = reference("cases/real/msprof-op/round_001")
    with (folder / "PipeUtilization.csv").open() as file:
        blocks = list(csv.DictReader(file))
    names = ("aiv_time(us)", "aiv_vec_time(us)", "aiv_total_cycles")
    time, busy, cycles = (sum(Decimal(own[name]) for own in blocks) for name in names)
    inventory = ma.open(folder)
    assert rows(inventory, "pmu", "aiv_total_time_ns", "aiv_vec_ratio", "aiv_total_cycles") == [
        (pytest.approx(float(1000 * time / len(blocks))), pytest.approx(float(busy / time)), cycles)
    ]
    assert "8 of 24 have next to nothing to do" in ma.summary(inventory).finding
