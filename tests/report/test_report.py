"""What a report holds. test_report_browser.py and test_links.py test it in a browser."""

import json
import re
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plotly.offline import get_plotlyjs

import msprof_analysis as ma
from fixtures.samples import capture_path
from msprof_analysis._report import write
from msprof_analysis._report.budget import Budget
from msprof_analysis._report.page import is_report
from msprof_analysis._report.thinning import peak_rows
from msprof_analysis.errors import CaptureWarning, OutputError

from ..inventories import at, inventory_of, kernel
from ..support import START_NS, TASK_DB, run

pytestmark = pytest.mark.slow


def read(path):
    return json.loads(re.search(r'id="contents">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def blocks(part, title):
    [section] = (section for section in part["sections"] if section["title"] == title)
    return section["blocks"]


def column(table, title):
    index = [column["title"] for column in table["columns"]].index(title)
    return [row[index] for row in table["rows"]]


def kernel_table(device):
    return blocks(device, "Kernels")[0]["tabs"][0]["blocks"][0]


@pytest.fixture
def contents(tmp_path):
    """Of the report on some rows."""
    return lambda *ranks, **tables: read(
        ma.report(inventory_of(tmp_path / "inventory", *ranks, **tables), tmp_path / "report.html")
    )


def test_the_figures_are_those_of_the_analyses(demo):
    inventory = ma.open(capture_path("synthetic-910b-training"))
    page, summary = read(demo), ma.summary(inventory).to_dict()
    assert blocks(page, "Findings")[0]["items"][0]["text"] == f"{summary['finding']}."
    for title in ("Devices", "Steps"):
        exposed = [row["exposed_communication_ns"] for row in summary[title.lower()]]
        assert column(blocks(page, title)[-1], "Exposed comm") == exposed
    limits = ma.analysis.kernel_limits(inventory, "name").query("device_id == 1")
    shown = kernel_table(page["devices"][1])
    assert column(shown, "Total") == limits["total_ns"].tolist()
    assert column(shown, "Busiest pipe")[:3] == limits["limit"].tolist()[:3]


def test_spans_are_exact_and_count_from_time_zero(contents):
    ops = [kernel(1001, 1004, "a"), kernel(1005, 1012, None, stream_id=2)]
    [device] = contents(ops=ops, comm_ops=[at(1003, 1020, op_name="gather")])["devices"]
    timeline, note = blocks(device, "Timeline")
    lanes = {
        lane["label"]: [
            (start, duration, lane["names"][code])
            for start, duration, code in zip(
                accumulate(lane["start_deltas"]), lane["durations"], lane["name_codes"], strict=True
            )
        ]
        for lane in timeline["lanes"]
    }
    assert lanes["Compute"] == [(0, 3, "a"), (4, 7, "(unnamed)")]
    assert (lanes["Communication"], lanes["Stream 1"]) == ([(2, 17, "gather")], [(0, 3, "a")])
    assert str(START_NS + 1001) in note["text"]
    assert [section["title"] for section in device["sections"]] == ["Timeline", "Kernels", "Collectives"]


def test_what_does_not_fit_is_binned_cut_or_thinned_and_says_so(contents, monkeypatch):
    monkeypatch.setattr(write, "Budget", lambda: Budget(rows=2, spans=1, bins=8, points=8))
    samples = [
        {
            "timestamp_ns": t,
            "hbm_id": 0,
            "direction": "read",
            "bandwidth_bytes_per_s": 9e9 if t == 37 else 1.0,
        }
        for t in range(100)
    ]
    ops = [kernel(0, 150, "long"), kernel(50, 100, "inner"), kernel(399, 400, "short")]
    [device] = contents(ops=ops, comm_ops=[at(0, 9, op_name="gather")], hbm=samples)["devices"]
    compute, communication, _ = blocks(device, "Timeline")[0]["lanes"]
    assert (compute["bin_ns"], compute["busy_permille"]) == (100, [1000, 500, 0, 10])
    assert communication["names"] == ["gather"]
    assert column(kernel_table(device), "Kernel") == ["long", "inner"]
    assert kernel_table(device)["cut"] == "Cut to the 2 largest of 3 rows."
    [plot] = blocks(device, "Bandwidth")[0]["blocks"]
    [line] = plot["lines"]
    assert (37, 9 * 10**9) in zip(line["instants"], line["values"], strict=True)
    assert plot["cut"].startswith("Thinned to 5 of 100 samples")


@given(st.lists(st.tuples(st.integers(0, 500), st.integers(-9, 9)), min_size=1), st.integers(4, 20))
def test_thinning_keeps_the_ends_and_the_extremes(samples, most):
    instants, values = np.array(sorted(samples)).T
    rows = peak_rows(instants + START_NS, values, most)
    assert len(rows) <= most
    assert (rows[0], rows[-1]) == (0, len(samples) - 1)
    assert (values[rows].min(), values[rows].max()) == (values.min(), values.max())


def test_very_many_long_names_still_fit(contents, tmp_path, monkeypatch):
    monkeypatch.setattr(write, "MOST_BYTES", most := len(get_plotlyjs()) + 1_500_000)
    page = contents(ops=[kernel(2 * i, 2 * i + 1, f"{i:0400}") for i in range(1_000)])
    assert (tmp_path / "report.html").stat().st_size < most
    assert "of 1,000 rows" in kernel_table(page["devices"][0])["cut"]


def test_of_many_devices_those_that_stand_out_get_details(contents):
    ranks = [{"ops": [kernel(0, 10)]} for _ in range(9)]
    ranks += [{"ops": [kernel(0, 1), kernel(900, 901)]}, {"ops": [kernel(0, 99)]}]
    page = contents(*ranks)
    assert len(blocks(page, "Devices")[-1]["rows"]) == 11
    labels = {device["label"]: device["is_default"] for device in page["devices"]}
    assert (len(labels), labels["rank 9 device 0"], labels["rank 10 device 0"]) == (8, False, True)
    assert page["devices_cut"].startswith("8 of 11 devices")


def test_the_waits_add_up_to_the_lateness_of_the_straggler(job):
    late, waits = (blocks(read(job), title)[1] for title in ("Stragglers", "Who waits"))
    pairs = zip(column(waits, "Wait for"), column(waits, "In all"), strict=True)
    assert [sum(ns for device, ns in pairs if device in column(late, "Device"))] == column(late, "Late")


@pytest.mark.parametrize("name", ["demo", "torch", "job", "binned"])
def test_every_link_to_a_span_finds_it_stored(name, request):
    page = read(request.getfixturevalue(name))
    stops = [stop for trail in page["trails"].values() for stop in trail["stops"]]
    for device in page["devices"]:
        stored = {
            f"{kind}_{start}_{start + length}"
            for lane in blocks(device, "Timeline")[0]["lanes"]
            for start, length in zip(accumulate(lane["start_deltas"]), lane["durations"], strict=True)
            for kind in (lane["id"], "any")
        }
        own = json.dumps([device, [stop for stop in stops if stop["device"] == device["label"]]])
        marks = set(re.findall(r'"mark": "((?!time)[a-z]+_\d+_\d+)', own))
        assert marks
        assert marks <= stored


def test_the_timeline_has_the_host_the_steps_and_the_layers(torch, job):
    labels = [
        [own["label"] for own in blocks(read(path)["devices"][0], "Timeline")[0]["lanes"]]
        for path in (torch, job)
    ]
    assert labels[0] == [
        "Compute",
        "Launches",
        "Task queue",
        "CANN calls",
        "Task queue",
        "Operators",
        "Python",
        "Stream 1",
    ]
    assert labels[1][:5] == ["Steps", "Layers", "Compute", "Communication", "Launches"]


def test_without_a_timeline_nothing_links_to_one(contents):
    page = contents(api_calls=[at(0, 9, name="aclrtMalloc", level="acl", thread_id=1)])
    assert column(blocks(page["devices"][0], "Host calls")[1], "Call") == ["aclrtMalloc"]
    assert '"mark"' not in json.dumps(page)


def test_an_earlier_release_s_report_is_known():
    head = '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
    assert is_report(f'{head}<meta name="generator" content="msprof-analysis report">\n'.encode())


def test_devices_of_unknown_rank_are_told_apart(contents):
    page = contents(*[{"ops": [kernel(0, 10)], "profile": {"rank": None, "host": host}} for host in "ab"])
    assert [device["label"] for device in page["devices"]] == ["device 0 on a", "device 0 on b"]


def test_a_name_cannot_end_its_element(tmp_path):
    name = "</script><!--<script>$title"
    inventory = inventory_of(tmp_path / "<img src=x>", ops=[kernel(0, 5, name)])
    path = ma.report(inventory, tmp_path / "report.html")
    assert column(kernel_table(read(path)["devices"][0]), "Kernel") == [name]
    assert not re.search(rb"<!--<script>|<img src=x>", path.read_bytes())


def test_the_command_replaces_only_a_report_unless_forced(capture, tmp_path):
    (path := tmp_path / "page.html").write_text("<!doctype html><p>mine")
    refused = run("report", capture, "-o", path)
    assert (refused.returncode, path.read_text()) == (3, "<!doctype html><p>mine")
    assert f"{path}: exists and is not a report" in refused.stderr
    assert run("report", capture, "-o", path, "--force").returncode == 0
    assert read(path)["title"] == "PROF_sample"
    assert read(ma.report(inventory_of(tmp_path / "other"), path))["title"] == "other"


def test_an_unwritable_output_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match=r"cannot write .*file/report\.html"):
        ma.report(inventory_of(tmp_path / "inventory"), tmp_path / "file/report.html")


def test_an_incomplete_inventory_is_reported_as_such(capture, tmp_path):
    (capture / "device_0" / TASK_DB).write_text("junk")
    path = tmp_path / "report.html"
    assert run("report", capture, "-o", path).returncode == 4
    assert "INCOMPLETE" in read(path)["facts"]
    assert blocks(read(path), "Problems")[0]["items"][0]["severity"] == "error"
    with pytest.warns(CaptureWarning, match="incomplete"):
        ma.report(capture, path)
