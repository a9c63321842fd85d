"""One real program under six groups of metrics."""

import csv
import os
from pathlib import Path

import pytest

import msprof_analysis as ma

from .captures import SKIP_REASON, VARIABLE

CASES = Path(os.environ.get(VARIABLE, "/nonexistent")).parent / "cases/real/counter-groups"
GROUPS = ("ArithmeticUtilization", "L2Cache", "Memory", "MemoryL0", "MemoryUB", "ResourceConflictRatio")


def counter_columns(folder):
    [path] = folder.rglob("op_summary*.csv")
    header, *lines = csv.reader(path.read_text().splitlines())
    first = header.index("aicore_time(us)")
    return [line[first:] for line in (header, *lines)]


@pytest.mark.skipif(not CASES.is_dir(), reason=SKIP_REASON)
@pytest.mark.filterwarnings("ignore:task_time")
@pytest.mark.parametrize("through_db", [False, True])
@pytest.mark.parametrize("group", GROUPS)
def test_every_counter_survives_import_and_conversion(group, through_db, tmp_path):
    inventory = ma.export(CASES / f"PROF_{group}", tmp_path / "imported")
    if through_db:
        inventory = ma.export(ma.convert(inventory, "db", tmp_path / "msprof_1.db"), tmp_path / "again")
    ma.convert(inventory, "csv", tmp_path / "csv")
    assert counter_columns(tmp_path / "csv") == counter_columns(CASES / f"PROF_{group}")
