"""The late rank of real captures, against the durations that the framework reports."""

import json
import sqlite3
from contextlib import closing

import pytest

import msprof_analysis as ma
from msprof_analysis import analysis

from .captures import each_capture


def durations_in_databases(case):
    query = "SELECT endNs - startNs FROM COMMUNICATION_OP ORDER BY startNs"
    for path in sorted(case.glob("capture/rank*/*/ascend_pytorch_profiler_*.db")):
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
            yield [duration for (duration,) in database.execute(query)]


def durations_in_json(case):
    for path in sorted(case.glob("capture/rank*/*/communication.json")):
        [step] = json.loads(path.read_text()).values()
        ops = (op for name, op in sorted(step["collective"].items()) if name.startswith("hcom"))
        yield [op["Communication Time Info"]["Elapse Time(ms)"] * 10**6 for op in ops]


@each_capture("capture/rank1_ascend_pt")
def test_the_rank_with_the_shorter_collectives_is_named(case):
    first, second = list(durations_in_databases(case)) or durations_in_json(case)
    ahead = [theirs - own for own, theirs in zip(first, second, strict=True)]
    late = [sum(ns for ns in ahead if ns > 0), -sum(ns for ns in ahead if ns < 0)]
    summary = ma.summary(inventory := ma.open(case / "capture"))
    [straggler] = summary.to_dict()["stragglers"]
    assert straggler["rank"] == late.index(max(late))
    assert straggler["late_ns"] == pytest.approx(max(late), abs=4)
    assert f"Rank {straggler['rank']} holds the others up: it is {max(late) / 1e6:.2f} ms" in repr(summary)
    assert summary.finding == "73% of the step is communication that compute does not hide"
    assert analysis.slow_links(inventory).empty
    assert analysis.clock_offsets(inventory)["offset_ns"].abs().max() < 100_000
