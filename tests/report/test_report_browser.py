"""The report in headless Chromium. Every test also fails on a console error or a request."""

import json
import os

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import msprof_analysis as ma
from fixtures.cluster import Job, write_job
from fixtures.samples import capture_path
from msprof_analysis._report import write
from msprof_analysis._report.budget import Budget

from ..browser import NoBrowserError, start_browser
from ..inventories import at, inventory_of, kernel

MARKUP = "</script><script>window.ran=1</script><b>&amp;%{x}"
TIMELINE = "document.querySelector('.timeline')"


@pytest.fixture(scope="module")
def browser():
    try:
        driver = start_browser()
    except NoBrowserError as error:
        if os.environ.get("MSPROF_ANALYSIS_REQUIRE_BROWSER"):
            raise
        pytest.skip(str(error))
    with driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    path = tmp_path / "report.html"
    browser.get("about:blank")
    for log in ("browser", "performance"):
        browser.get_log(log)  # Reading empties it.

    def draw(source, make=ma.report):
        make(source, output=path)
        browser.get(path.as_uri())

    yield draw
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
    assert {url for url in urls if not url.startswith(("data:", "blob:"))} == {path.as_uri()}


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
    return browser.execute_script(script, selector)


def click(browser, section, title):
    browser.find_element(By.XPATH, f"//section[@id='{section}']//button[.='{title}']").click()


def wait_for(browser, condition):
    return WebDriverWait(browser, 30, 0.05).until(lambda _: condition())


def pointer_on(browser, section):
    area = find(browser, f"#{section} .nsewdrag")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", area)
    return ActionChains(browser).move_to_element(area)


def lane_kinds(browser):
    return browser.execute_script(f"return {TIMELINE}.data.map((trace) => trace.type)")


def test_every_section_is_drawn_for_each_device(browser, show):
    show(capture_path("synthetic-910b-training"))
    assert "communication that compute does not hide" in find(browser, ".finding").text
    assert texts(browser, "#device-links a")[:3] == ["Timeline", "Kernels", "Collectives"]
    Select(find(browser, "#device")).select_by_visible_text("device 1")
    assert set(texts(browser, "#device-sections h2 small")) == {"device 1"}
    click(browser, "kernels", "By shape")
    assert "Input shapes" in texts(browser, "#kernels th")
    assert all(texts(browser, f"#{section} .trace") for section in ("devices", "timeline", "queue-depth"))


def test_the_page_begins_with_the_advice_and_its_roofline(browser, show):
    show(capture_path("synthetic-910b-training"))
    assert texts(browser, "#run-links a")[0] == "Advice"
    assert texts(browser, ".advice h3") == ["ai_cpu: up to 1.4% (265 us)"]
    assert "index_select" in find(browser, ".advice pre").text
    assert texts(browser, "#advice .point")
    assert find(browser, "#advice").text.count("Gains are estimates") == 1


def test_tables_sort_by_value_filter_and_show_more(browser, show, tmp_path):
    # As text, "900 ns" would come after "1.50 us".
    show(inventory_of(tmp_path / "in", ops=[kernel(0, 100 * i, f"k{i}") for i in range(1, 16)]))
    names = "#kernels td:first-child"
    assert texts(browser, names) == [f"k{i}" for i in range(15, 3, -1)]
    click(browser, "kernels", "Show more")
    click(browser, "kernels", "Total")
    assert texts(browser, "#kernels td:nth-child(3)")[0] == "1.50 us"
    click(browser, "kernels", "Total")
    assert texts(browser, names) == [f"k{i}" for i in range(1, 16)]
    find(browser, "#kernels input").send_keys("K 5")
    assert texts(browser, names) == ["k5", "k15"]


def test_zooming_turns_bins_into_named_spans_and_back(browser, show, tmp_path):
    show(inventory_of(tmp_path / "in", ops=[kernel(100 * i, 100 * i + 50, f"k{i}") for i in range(6000)]))
    assert lane_kinds(browser) == ["heatmap", "heatmap"]
    assert "until you zoom in" in find(browser, ".timeline-status").text
    assert browser.execute_script(f"return {TIMELINE}.data[0].z[0]") == pytest.approx([0.5] * 600, abs=0.01)

    pointer_on(browser, "timeline").click_and_hold().move_by_offset(20, 0).move_by_offset(
        20, 0
    ).release().perform()
    wait_for(browser, lambda: lane_kinds(browser) == ["bar", "bar"])
    assert "one span" in find(browser, ".timeline-status").text
    assert "k3100<br>50 ns, from 310,000 ns" in browser.execute_script(f"return {TIMELINE}.data[0].hovertext")

    for reset in (
        lambda: find(browser, "#timeline [data-title='Reset axes']").click(),
        lambda: pointer_on(browser, "timeline").double_click().perform(),
    ):
        browser.execute_script(f"Plotly.relayout({TIMELINE}, 'xaxis.range', [1, 2])")
        wait_for(browser, lambda: lane_kinds(browser) == ["bar", "bar"])
        reset()
        wait_for(browser, lambda: lane_kinds(browser) == ["heatmap", "heatmap"])


def test_stored_bins_are_drawn_and_called_bins(browser, show, tmp_path, monkeypatch):
    monkeypatch.setattr(write, "Budget", lambda: Budget(spans=1, bins=8))
    show(inventory_of(tmp_path / "in", ops=[kernel(0, 150), kernel(390, 400)]))
    assert "bins of 100 ns: Compute, Stream 1" in find(browser, ".timeline-status").text
    assert browser.execute_script(f"return {TIMELINE}.data[0].z[0]") == [1, 0.5, None, 0.1]


def test_names_stay_text(browser, show, tmp_path):
    profile = {"rank": None, "host": "<b>p"}
    rows = {
        "ops": [kernel(0, 1000, MARKUP)],
        "comm_ops": [at(0, 1000, op_name=MARKUP)],
        "hbm": [{"timestamp_ns": 0, "hbm_id": 0, "direction": MARKUP, "bandwidth_bytes_per_s": 1.0}],
    }
    other = {"ops": [kernel(0, 1)], "profile": {"rank": None, "host": "other"}}
    show(inventory_of(tmp_path / "in", rows | {"profile": profile}, other))
    assert MARKUP in find(browser, "#findings").text
    assert texts(browser, "#kernels td")[0] == MARKUP
    assert texts(browser, "#timeline .bartext") == [MARKUP] * 3
    assert texts(browser, "#bandwidth .legendtext") == [MARKUP]
    assert texts(browser, "#devices .ytick")[0] == "device 0 on <b>p"
    pointer_on(browser, "timeline").perform()
    assert wait_for(browser, lambda: texts(browser, ".hovertext .line"))[0] == MARKUP
    assert browser.execute_script("return window.ran") is None


def test_the_policy_lets_the_page_load_nothing(browser, show, tmp_path):
    show(inventory_of(tmp_path / "in"))
    # Without the policy this would succeed, and it needs no network to try.
    attempt = "fetch('data:,').then(() => 'loaded', () => 'refused').then(arguments[0])"
    assert browser.execute_async_script(attempt) == "refused"
    assert "Content Security Policy" in browser.get_log("browser")[0]["message"]


def test_a_job_shows_its_straggler_its_slow_link_and_a_heat_map(browser, show, tmp_path):
    show(write_job(tmp_path / "job", Job(ranks=4, tasks=200, slow_compute=2, slow_link=0)))
    for section, device in (("stragglers", 2), ("outliers", 2), ("slow-links", 0)):
        assert texts(browser, f"#{section} tbody td:first-child") == [f"rank {device} device {device}"]
    values = browser.execute_script("return document.querySelector('#ranks-by-step .plot').data[0].z")
    assert [column.index(max(column)) for column in zip(*values, strict=True)] == [2] * 6
    click(browser, "ranks-by-step", "Free")


def benchmarks(folder, *durations):
    loops = ([kernel(n * 9000, n * 9000 + ns, MARKUP) for n in range(9)] for ns in durations)
    names = ("<b>_n1", "<b>_n2", "x_n1", "x_n2")
    return [inventory_of(folder / name, ops=ops) for name, ops in zip(names, loops, strict=False)]


def plotted(browser, section, *keys):
    script = "return [...document.querySelectorAll(arguments[0])].map((plot) => plot.data[0])"
    return [[trace[key] for key in keys] for trace in browser.execute_script(script, f"#{section} .plot")]


def test_a_diff_of_two_runs_is_a_waterfall(browser, show, tmp_path):
    show(benchmarks(tmp_path, 5000, 3000), ma.diff)
    assert plotted(browser, "changes", "base", "x") == [[[0, 5, 0], [5, -2, 3]]]
    assert texts(browser, "#changes .ytick")[0] == "<b>_n1"
    assert browser.execute_script("return window.ran") is None


def test_a_diff_of_variants_has_a_plot_for_each_size(browser, show, tmp_path):
    show(benchmarks(tmp_path, 1000, 2000, 3000, 4000), ma.diff)
    assert texts(browser, "#runs h3") == ["n1", "n2"]
    assert plotted(browser, "runs", "x") == [[[1, 3]], [[2, 4]]]
