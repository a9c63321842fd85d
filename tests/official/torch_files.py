"""Compares the files of two `*_ascend_pt` folders by value."""

import csv
import sqlite3
from contextlib import closing
from decimal import Decimal, InvalidOperation

import pytest

OUTPUT = "ASCEND_PROFILER_OUTPUT"


def _value(cell):
    try:
        return Decimal(cell)
    except InvalidOperation:
        return cell.replace("\r\n", "\n")


def csv_rows(path):
    with path.open(newline="") as file:
        return [{name: _value(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


def assert_same_csv(ours, theirs, slack=None, order=None, but=()):
    """Numbers may differ by 1 ns, or by the `slack` of the first word that their header contains."""
    ours, theirs = (sorted(csv_rows(path), key=order) if order else csv_rows(path) for path in (ours, theirs))
    assert (list(ours[0]), len(ours)) == (list(theirs[0]), len(theirs))
    differences = []
    for name in (name for name in ours[0] if name not in but):
        allowed = next((own for word, own in (slack or {}).items() if word in name), 0.001)
        for number, (own, other) in enumerate(zip(ours, theirs, strict=True)):
            are_numbers = isinstance(own[name], Decimal) and isinstance(other[name], Decimal)
            if abs(own[name] - other[name]) > allowed + 1e-6 if are_numbers else own[name] != other[name]:
                differences.append((number, name, own[name], other[name]))
    assert not differences, (len(differences), differences[:8])


def leaves(value, path=()):
    """The values in nested JSON, by their paths. An empty object is one."""
    if not (value and isinstance(value, dict | list)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, own in items for place, leaf in leaves(own, (*path, key)).items()}


def near(value, name):
    """Official durations have fractions of a ns, which add up, and show in the bandwidth of a short copy."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    name = str(name).lower()
    if "timestamp" in name:
        return pytest.approx(value, abs=0.25, rel=0)
    if "bandwidth" in name or "ratio" in name.replace("duration", ""):
        return pytest.approx(value, abs=1.1e-4, rel=2e-4)
    return pytest.approx(value, abs=2e-5, rel=0)


def assert_same_json(ours, theirs):
    assert leaves(ours) == {path: near(value, path[-1]) for path, value in leaves(theirs).items()}


def db_rows(path, table):
    """In order of their cells of text, and then of the size of their packets."""
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
        database.row_factory = sqlite3.Row
        rows = [dict(row) for row in database.execute(f"SELECT * FROM {table}")]
    return sorted(
        rows, key=lambda row: ([c for c in row.values() if isinstance(c, str)], row.get("package_size"))
    )
