"""How a report is drawn and handled, in headless Chromium."""

import re

import pytest
from selenium.webdriver import Keys

import msprof_analysis as ma

from ..inventories import at, inventory_of, kernel
from .page import NARROW
from .programs import LONG_NAME, MARKUP, US

pytestmark = pytest.mark.slow

_OVERFLOWING = """return [...document.querySelectorAll('td, .name, .legend > *, h1, h2, pre, .links a')]
    .filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.textContent)"""
_OUTSIDE_THEIR_PLOTS = """return [...document.querySelectorAll('.xtick, .ytick')].filter((node) => {
    const [own, plot] = [node, node.closest('.plot')].map((one) => one.getBoundingClientRect());
    return own.left < plot.left - 1 || own.right > plot.right + 1 }).map((node) => node.textContent)"""
_COVERING = """return [...document.querySelectorAll('div.legend')].filter((node) =>
    node.getBoundingClientRect().bottom > node.nextSibling.getBoundingClientRect().top + 1).length"""
_NOTE_UNSEEN_STOPS = """window.stops = []; addEventListener('focusin', ({target}) => stops.push(
    target.checkVisibility({opacityProperty: true, visibilityProperty: true}) && target.offsetWidth > 4))"""


def plotted(page, section, *keys):
    page.draw_plots(f"#{section}")
    script = "return [...document.querySelectorAll(arguments[0])].map((plot) => plot.data[0])"
    return [[trace[key] for key in keys] for trace in page.run(script, f"#{section} .plot")]


def test_the_address_keeps_the_device_the_tab_and_the_filter(page, demo):
    def shown():
        tab = page.text("#kernels [aria-pressed=true]")
        return (
            page.device,
            tab,
            page.find("#kernels input").get_property("value"),
            page.column("kernels", "Type"),
        )

    page.open(demo)
    page.click("#kernels", "By type")
    page.find("#kernels input").send_keys("nonz")
    page.choose("device 1")
    assert shown() == ("device 1", "By type", "nonz", ["NonZero"])
    address = page.address
    page.back()
    assert shown() == ("device 0", "By type", "nonz", ["NonZero"])
    page.open(demo, **address)
    assert shown() == ("device 1", "By type", "nonz", ["NonZero"])


def test_evidence_names_its_device(page, demo):
    page.open(demo)
    assert page.texts(".finding .badge") == ["device 0", "device 0", "device 1"]
    assert page.texts("#advice h3") == ["ai_cpu: up to 1.4% (265 us)device 0", "The replaydevice 0"]
    assert "Of device 0" in page.text("#roofline")


def test_a_plot_is_drawn_when_it_is_reached_and_leads_to_the_timeline(page, demo):
    page.open(demo)
    page.click("#device-links", "Queue depth")
    page.wait_for(lambda: page.texts("#queue-depth .trace"))
    assert all(tick.endswith(" ms") for tick in page.texts("#queue-depth .xtick"))
    page.run(
        "document.querySelector('#queue-depth .plot').emit('plotly_click', {points: [arguments[0]]})",
        {"curveNumber": 0, "pointIndex": 9},
    )
    assert "Next kernel or collective" in page.marked
    page.draw_plots()
    assert all(page.texts(f"#{section} .trace") for section in ("devices", "steps", "roofline"))


def test_tables_sort_by_value_and_show_more(page, demo):
    page.open(demo)
    page.click("#kernels", "By shape")
    assert len(page.column("kernels", "Total")) == 12
    page.click("#kernels", "Show more")
    page.click("#kernels th", "Total")
    falling = page.column("kernels", "Total")  # As text, "949 us" would come before "1.10 ms".
    page.click("#kernels th", "Total")
    assert (len(falling) > 12, falling[0][-2:], falling[::-1]) == (
        True,
        "ms",
        page.column("kernels", "Total"),
    )


def test_the_tab_key_stops_only_on_what_can_be_seen(page, demo):
    page.open(demo)
    page.draw_plots()
    page.run(_NOTE_UNSEEN_STOPS)
    count = page.run("return document.querySelectorAll('a, button, input, select, canvas').length")
    page.press(Keys.TAB * count)
    stops = page.run("return stops")
    assert (len(stops) > 100, all(stops)) == (True, True)


def test_the_policy_lets_the_page_load_nothing(page, demo):
    page.open(demo)
    # Without the policy this would succeed, and it needs no network to try.
    attempt = "fetch('data:,').then(() => 'loaded', () => 'refused').then(arguments[0])"
    assert page.driver.execute_async_script(attempt) == "refused"
    assert "Content Security Policy" in page.driver.get_log("browser")[0]["message"]


def test_the_filter_picks_a_rank(page, job):
    page.open(job)
    page.find("#devices input").send_keys("rank 1")
    assert page.column("devices", "Device") == ["rank 1 device 1"]  # Not rank 10, 11, or 9 on device 1.
    page.find("#steps input").send_keys("Rank 1 step 1")
    assert (page.column("steps", "Device"), page.column("steps", "Step")) == (["rank 1 device 1"], ["1"])
    page.find("#who-waits input").send_keys("rank 11")
    assert "rank 11" in page.column("who-waits", "These")


def test_a_job_has_a_heat_map_and_its_stages(page, job):
    page.open(job)
    [[values]] = plotted(page, "ranks-by-step", "z")
    assert {column.index(max(column)) for column in zip(*values, strict=True)} == {10}
    page.draw_plots("#pipeline")
    assert page.texts("#pipeline .ytick") == ["stage 0 (ranks 0-5)", "stage 1 (ranks 6-11)"]


def test_nothing_is_clipped_or_covered_in_a_narrow_window(page, job, torch):
    for report in (job, torch):
        page.open(report, NARROW)
        page.draw_plots()
        assert page.run("return document.documentElement.scrollWidth") == NARROW
        assert [page.run(own) for own in (_OVERFLOWING, _OUTSIDE_THEIR_PLOTS, _COVERING)] == [[], [], 0]
        assert page.texts("div.legend span")
        assert not page.texts("svg .legend")
    assert LONG_NAME in page.column("kernels", "Kernel")


def test_dragging_zooms_and_a_double_click_shows_all(page, torch):
    page.open(torch)
    page.click("#device-links", "Timeline")
    assert page.opacity_at("compute", 2_600 * US) > 0.8 > page.opacity_at("compute", 1_300 * US)
    page.pointer_at("compute", 2_000 * US).click_and_hold().move_by_offset(100, 0).release().perform()
    start, end = map(int, page.address["view"].split("_"))
    assert start == pytest.approx(2_000 * US, rel=0.01)
    assert end < 2_600 * US
    page.pointer_at("compute", 2_100 * US).double_click().perform()
    assert "In view: 0.030 ms to 2.940 ms" in page.text(".timeline-status")


@pytest.fixture(scope="module")
def odd(folder):
    """A device with markup in its names and 1,000 steps that alternate, and one without a number."""
    starts = [number * 1_000 for number in range(1_000)]
    rows = {
        "ops": [kernel(start, start + 400 + start % 2_000 // 5, MARKUP) for start in starts],
        "steps": [at(own, own + 999, step_id=own // 1_000, origin="kernels") for own in starts],
        "hbm": [{"timestamp_ns": 0, "hbm_id": 0, "direction": MARKUP, "bandwidth_bytes_per_s": 1.0}],
        "profile": {"rank": None, "host": "<b>p"},
    }
    other = {"ops": [kernel(0, 1)], "profile": {"rank": None, "host": "other"}}
    bare = {"ops": [kernel(0, 7, "Bare", device_id=None)], "profile": {"rank": None, "devices": []}}
    return ma.report(inventory_of(folder / "odd", rows, other, bare), folder / "odd.html")


def test_the_plot_of_many_steps_has_no_spikes(page, odd):
    page.open(odd)
    [[compute]] = plotted(page, "steps", "y")
    assert len(compute) == 200
    assert max(compute) / min(compute) < 1.1  # The steps differ by half, but not from stretch to stretch.
    assert "mean of neighbouring steps" in page.text("#steps")


def test_a_device_without_a_number_is_there(page, odd):
    page.open(odd)
    page.click("#devices td", "device without a number")
    assert page.column("kernels", "Kernel") == ["Bare"]


def test_names_stay_text_also_in_the_address(page, odd):
    page.open(odd)
    page.draw_plots("#devices")
    assert page.texts("#bandwidth .legend span") == [MARKUP]
    assert page.texts("#devices .ytick")[0] == "device 0 on <b>p"
    page.click("#kernels td")
    assert page.texts(".inspector h3") == [MARKUP]
    page.click(".inspector", "All its calls")
    page.open(
        odd, **page.address | dict.fromkeys(["mark", "view", "stop", "kernels.tab", "kernels.sort"], MARKUP)
    )
    assert (page.device, page.column("kernels", "Kernel")) == ("device 0 on <b>p", [MARKUP])
    assert page.run("return [window.ran, document.querySelector('b')]") == [None, None]


def test_reports_of_folders_of_one_name_have_different_titles(page, tmp_path):
    for length, parent in enumerate(["alice", "bob"], 1):
        (tmp_path / parent).mkdir()
        inventory = inventory_of(tmp_path / parent / "capture", ops=[kernel(0, length)])
        report = ma.report(inventory, tmp_path / f"{length}.html")
    page.open(report)
    assert re.fullmatch(r"capture · [-0-9]+ [:0-9]+ UTC, rank 0 device 0 · \w{4}", page.driver.title)
    assert page.driver.title not in (tmp_path / "1.html").read_text(encoding="utf-8")


def diff_of(folder, *durations):
    loops = ([kernel(n * 9000, n * 9000 + ns, MARKUP) for n in range(9)] for ns in durations)
    names = ("<b>_n1", "<b>_n2", "x_n1", "x_n2")
    runs = [inventory_of(folder / name, ops=ops) for name, ops in zip(names, loops, strict=False)]
    ma.diff(runs, output=folder / "diff.html")
    return folder / "diff.html"


def test_a_diff_of_two_runs_is_a_waterfall(page, tmp_path):
    page.open(diff_of(tmp_path, 5000, 3000))
    assert plotted(page, "changes", "base", "x") == [[[0, 5, 0], [5, -2, 3]]]
    assert page.texts("#changes .ytick")[0] == "<b>_n1"
    assert page.run("return window.ran") is None


def test_a_diff_of_variants_has_a_plot_for_each_size(page, tmp_path):
    page.open(diff_of(tmp_path, 1000, 2000, 3000, 4000))
    assert page.texts("#runs h3") == ["n1", "n2"]
    assert plotted(page, "runs", "x") == [[[1, 3]], [[2, 4]]]
