"""Captures with the official tool's answers. They cannot be committed; see docs/development.md."""

import csv
import os
from pathlib import Path

import pytest

VARIABLE = "MSPROF_ANALYSIS_CAPTURES"


def each_capture(*patterns):
    """Run a test on every case folder in which all the glob patterns match."""
    root = os.environ.get(VARIABLE)
    if not root:
        skip = pytest.mark.skip(reason=f"set {VARIABLE} to the folder of reference captures")
        return pytest.mark.parametrize("case", [pytest.param(None, marks=skip)])
    cases = [case for case in sorted(Path(root).iterdir()) if all(any(case.glob(p)) for p in patterns)]
    assert cases, f"no capture in {root} has {patterns}"
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def official_csv(case, name):
    with (case / "official" / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def official_id(value):
    return None if value in (None, "N/A") or int(value) in (-1, 2**32 - 1, 2**64 - 1) else int(value)
