"""Compares the files of two `*_ascend_pt` folders by value."""

import csv
import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from decimal import Decimal, InvalidOperation

import pytest

OUTPUT = "ASCEND_PROFILER_OUTPUT"
# The official tools add and subtract instants as doubles.
WAIT_SLACK = {"Wait Time": 0.25}
STEP_SLACK = {"Stage": 0.25, "Preparing": 0.25, "": 0.03}
UNKEPT_ARGS = {"Python id", "Python parent id", "Python module id", "data size(Byte)", "memcpy direction"}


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


def db_rows(path, table, but=()):
    """In order of their cells of text, and then of their ranks and the size of their packets."""
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
        database.row_factory = sqlite3.Row
        rows = [
            {key: row[key] for key in dict(row) if key not in but}
            for row in database.execute(f"SELECT * FROM {table}")
        ]
    return sorted(
        rows,
        key=lambda row: (
            [c for c in row.values() if isinstance(c, str)],
            [row.get(key) or 0 for key in ("rank_id", "src_rank", "dst_rank", "package_size")],
        ),
    )


def trace_events(path):
    """The spans and the arrows, sorted. Processes are known by name, and arrows by their ends."""
    events = json.loads(path.read_text(), parse_float=Decimal)
    names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}

    def place(event):
        process = names[event["pid"]]
        return process, 0 if process == "Overlap Analysis" else event["tid"], Decimal(event["ts"])

    spans = [
        (*place(e), e["name"], e.get("cat"), Decimal(e["dur"]), e.get("args", {}))
        for e in events
        if e["ph"] == "X"
    ]
    # In early versions, a launch's arrow starts at some time within its call.
    starts = {
        (e["cat"], e["id"]): place(e)[: 2 if e["cat"] == "HostToDevice" else 3]
        for e in events
        if e["ph"] == "s"
    }
    arrows = [
        (e["cat"], *starts[e["cat"], e["id"]], *place(e))
        for e in events
        if e["ph"] == "f" and (e["cat"], e["id"]) in starts
    ]
    return sorted(spans, key=lambda own: (*own[:2], own[3], own[2], own[5])), sorted(arrows)


def assert_same_trace(ours, theirs):
    """Returns the number of arrows that only ours has, by category."""
    (own_spans, own_arrows), (spans, arrows) = trace_events(ours), trace_events(theirs)
    assert Counter(own[0] for own in own_spans) == Counter(own[0] for own in spans)
    differences = defaultdict(list)
    for own, other in zip(own_spans, spans, strict=True):
        cells = [
            dict(zip(("process", "tid", "ts", "name", "cat", "dur"), each, strict=False)) | each[-1]
            for each in (own, other)
        ]
        for name in cells[1].keys() - UNKEPT_ARGS:
            a, b = cells[0].get(name), cells[1][name]
            if abs(a - b) > Decimal("0.002") if isinstance(b, Decimal) and a is not None else a != b:
                differences[other[0], name].append((other[3], a, b))
    assert not differences, {key: (len(own), own[0]) for key, own in differences.items()}
    ends = {(*own[:-1], own[-1] + ns * Decimal("0.001")) for own in own_arrows for ns in (-1, 0, 1)}
    assert not [own for own in arrows if own not in ends]
    return Counter(own[0] for own in own_arrows) - Counter(own[0] for own in arrows)
