"""Captures with the official tool's answers. They cannot be committed; see docs/development.md."""

import csv
import gzip
import json
import os
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

VARIABLE = "MSPROF_ANALYSIS_CAPTURES"
SKIP_REASON = f"set {VARIABLE} to the folder of reference captures"
PARSED = "**/host/sqlite"


def find_cases(*patterns):
    """The case folders in which all the glob patterns match; none only if the variable is not set."""
    if not (root := os.environ.get(VARIABLE)):
        return []
    cases = [case for case in sorted(Path(root).iterdir()) if all(any(case.glob(p)) for p in patterns)]
    assert cases, f"no capture in {root} has {patterns}"
    return cases


def each_capture(*patterns):
    cases = [pytest.param(case, id=case.name) for case in find_cases(*patterns)]
    return pytest.mark.parametrize("case", cases or [pytest.param(None, marks=pytest.mark.skip(SKIP_REASON))])


def official_csv(case, name):
    with (case / "official" / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def official_id(value):
    return None if value in (None, "N/A") or int(value) in (-1, 2**32 - 1, 2**64 - 1) else int(value)


def each_answer(*patterns):
    """The cases with a parse, and these official answers."""
    return each_capture(PARSED, *(f"official/{pattern}" for pattern in patterns))


def official_rows(case, query):
    """Rows of the unified db; none without the table. `text(n)` resolves a string, `id(n)` a sentinel."""
    uri = f"{(case / 'official/msprof.db').absolute().as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        strings = dict(database.execute("SELECT id, value FROM STRING_IDS"))
        database.create_function("text", 1, lambda number: official_text(strings[number]))
        database.create_function("id", 1, official_id)
        try:
            return database.execute(query).fetchall()
        except sqlite3.OperationalError as error:
            if "no such table" not in str(error):
                raise
            return []


def official_events(case, process, phase):
    """Trace events of the processes of one name, with `device`, `ns`, and for spans `duration_ns`."""
    events = json.loads(gzip.decompress((case / "official/msprof.json.gz").read_bytes()))
    pids = {e["pid"] for e in events if e["name"] == "process_name" and e["args"]["name"] == process}
    return [
        event
        | {
            "device": event["pid"] & 31,
            "ns": nanoseconds(event["ts"]),
            "duration_ns": event.get("dur", 0) * 1000,
        }
        for event in events
        if event["pid"] in pids and event["ph"] == phase
    ]


def official_text(value):
    return None if value == "N/A" else value


def nanoseconds(microseconds):
    return int(Decimal(microseconds.strip()) * 1000)


def assert_same_rows(actual, expected, tolerance=0.0):
    """In any order. Cells must be equal, but where ours is a float: that may be off by `tolerance`."""

    def order(row):
        return [(cell is None, cell or 0 if not isinstance(cell, str) else cell) for cell in row]

    assert len(actual) == len(expected)
    for ours, theirs in zip(sorted(actual, key=order), sorted(expected, key=order), strict=True):
        near = [pytest.approx(c, abs=tolerance, rel=1e-12) if isinstance(c, float) else c for c in ours]
        assert near == list(theirs)


def reference(path):
    """A file or folder beside the reference captures, such as `cases/faults/suite`. Skips without them."""
    if not (root := os.environ.get(VARIABLE)):
        pytest.skip(SKIP_REASON)
    return Path(root).parent / path
