"""Where each kind of link leads, in headless Chromium."""

import re

import pytest
from selenium.webdriver import Keys

import msprof_analysis as ma

from .page import NARROW, WIDE
from .programs import LATE_RANK, US

pytestmark = pytest.mark.slow

LATE = f"rank {LATE_RANK} device 2"
GAP = "time_250000_2430000"


@pytest.mark.parametrize("width", [NARROW, WIDE])
def test_a_finding_leads_to_its_gap_and_the_host_call_in_it(page, torch, width):
    page.open(torch, width)
    page.click(".finding", "A typical gap")
    assert page.address["mark"] == GAP
    assert "the host launches late" in page.text(".trail")
    assert all(words in page.marked for words in ("No kernel", "aclrtMalloc 2.00 ms", "aten::empty 2.06 ms"))
    page.click(".inspector", "aclrtMalloc")
    assert page.marked.startswith("aclrtMalloc")
    assert "the host launches late" not in page.text(".trail")


def test_the_keyboard_leads_there_too_and_back(page, torch):
    page.open(torch)
    page.press(Keys.ENTER, Keys.TAB, Keys.ENTER)
    assert "aclrtMalloc" in page.marked
    page.tab_to("canvas")
    page.press(Keys.RIGHT)
    assert page.address["mark"] == "compute_2430000_2730000"
    page.press(Keys.DOWN)
    assert page.address["mark"] == "launch-12_2420000_2425000"
    page.press(Keys.ENTER, "w")
    close = page.address["view"]
    page.press(Keys.HOME, Keys.ESCAPE)
    assert (page.address["view"] != close, page.address.get("mark")) == (True, None)
    page.back()
    assert page.run("return document.activeElement.textContent").startswith("A typical gap")


def test_a_kernel_leads_to_its_longest_call_and_that_to_its_launch(page, torch):
    page.open(torch)
    page.click("#kernels td", "MatMul")
    assert page.address["mark"] == "compute_2430000_2730000"
    assert page.texts(".inspector li a") == ["MatMul", "aten::mm", "nn.Module: Linear_10", "nn.Module: Net_0"]
    page.click(".inspector", "nn.Module: Linear_10")
    assert "Launches 2\nMatMul 300 us\nMatMul 50.0 us" in page.marked


def test_kernels_operators_and_modules_lead_to_each_other(page, torch):
    page.open(torch)
    page.click("#kernels td", "aten::mm and 1 more")
    assert page.column("launches", "Operator") == ["aten::mm", "aten::mm", "aten::addmm"]
    page.click("#operators td", "Add")
    assert page.column("launches", "Module") == ["Net_0/Linear_1"]
    page.click("#operators", "By module")
    page.click("#operators td", "Net_0/Linear_1/aten::mm")
    assert page.column("launches", "Total") == ["100 us"]
    page.click("#launches td", "Net_0/Linear_1")
    assert page.column("launches", "Kernel") == ["MatMul", "Add"]  # Without those of Linear_10.


def test_a_tab_without_the_filtered_column_says_so(page, torch):
    page.open(torch, **{"kernels.filter": 'op_name="MatMul"'})
    page.click("#kernels", "By type")
    assert page.column("kernels", "Count")
    assert "Not filtered: there is no column op_name" in page.text("#kernels")


def test_a_selected_time_within_a_gap_shows_the_host(page, torch, tmp_path):
    part = ma.open(torch.with_name("torch")).select(start_ms=1, end_ms=1.5)
    page.open(ma.report(part, tmp_path / "gap.html"), mark="time_1000000_1500000", section="timeline")
    assert all(words in page.marked for words in ("No selected kernel or collective runs", "aclrtMalloc"))


def test_a_host_call_leads_to_its_longest(page, torch):
    page.open(torch)
    page.click("#host-calls td", "aclrtMalloc")
    assert page.marked.startswith("aclrtMalloc\n\nCANN calls: 2.00 ms, from 0.330 ms")


def test_a_gap_is_marked_from_its_table_and_by_a_click(page, torch):
    page.open(torch)
    page.click("#idle-time td", "2.18 ms")
    assert page.address["mark"] == GAP
    page.pointer_at("compute", 2_500 * US).click().perform()
    assert page.marked.startswith("MatMul")
    page.pointer_at("compute", 1_000 * US).click().perform()
    assert page.address["mark"] == GAP


def test_the_tree_unfolds_down_to_a_kernel(page, torch):
    page.open(torch)
    page.find("#time-tree [aria-label='Unfold Linear_1']").click()
    assert page.texts("#time-tree .name") == [
        *("Net_0", "Linear_10", "Linear_1", "aten::mm", "aten::add", "aten::attention")
    ]
    page.click("#time-tree", "aten::add")
    assert page.marked.startswith("Add")


def test_advice_leads_to_its_kernel(page, demo):
    page.open(demo)
    page.click(".advice", "The longest kernel")
    assert page.marked.startswith("aclnnNonZero")
    assert "fall back to the AI CPU" in page.text(".trail")


def test_a_collective_and_a_shape_of_the_roofline_lead_to_their_places(page, demo):
    page.open(demo)
    page.click(".finding", "The most exposed collective")
    assert page.marked.startswith("hcom_allReduce")
    page.click("#collectives td")
    assert page.address["mark"].startswith("communication_")
    page.click("#roofline td", "ApplyAdamW")
    assert page.column("kernels", "Input shapes") == ["12582912;12582912"]


def test_a_straggler_leads_to_its_work_and_to_the_wait_for_it(page, job):
    page.open(job)
    page.click(".finding", "Where it is late")
    assert (page.device, "Compute: " in page.marked) == (LATE, True)
    worst = re.search(r"by up to ([\d.]+ \w+)", page.text(".finding"))[1]
    assert f"comes {worst} late" in page.text(".trail")
    page.click(".trail", "The wait for it")
    assert (page.device != LATE, page.marked[:5]) == (True, "hcom_")
    page.click(".trail", "The kernel that loses most")
    assert (page.device, "times as long" in page.text(".trail")) == (LATE, True)
    page.click(".trail", "Who waits")
    assert page.column("who-waits", "Wait for")[0] == LATE
    page.click("#who-waits td.ns")
    assert (page.device, page.address["stop"]) == (LATE, "wait-1_0")


def test_a_stage_a_step_and_a_layer_lead_to_their_places(page, job):
    page.open(job)
    page.click("#pipeline td", "ranks 6-11")
    assert page.device == "rank 6 device 6"
    page.click("#steps td.id")
    assert page.marked.startswith(f"step {page.column('steps', 'Step')[0]}")
    page.click("#time-tree", "layer 1")
    assert page.address["mark"].startswith("compute_")


def test_a_device_without_details_says_how_to_get_them(page, job):
    page.open(job)
    label = page.texts("optgroup option")[0]
    page.click("#devices td", label)
    assert page.device == label
    assert f"--rank {label.split()[1]} " in page.text("#no-details")
    page.click("#no-details", "Its time in the table of steps")
    assert set(page.column("steps", "Device")) == {label}


def test_links_into_bins_find_their_spans(page, binned):
    page.open(binned)
    assert "Too many spans to store: Compute, Launches" in page.text(".timeline-status")
    page.click(".finding", "Its longest call")
    assert page.marked.startswith("k5")
    assert "launched 2.00 us before" in page.marked
    assert page.opacity_at("compute", 28_895 * US) > 0.8  # Its neighbour.
    page.click(".finding", "The longest gap")
    assert all(words in page.marked for words in ("aclrtMalloc 890 us", "Next kernel or collective\nk6"))
    page.click(".controls", "All")
    assert page.opacity_at("compute", 35_300 * US) == pytest.approx(0.4, abs=0.01)
