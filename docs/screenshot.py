"""Take the picture of a report: `python -m docs.screenshot CAPTURE FILE.png`, or `make screenshot`."""

import sys
import tempfile
from pathlib import Path

from selenium.webdriver.common.by import By

import msprof_analysis as ma
from tests.browser import set_viewport, start_browser

WIDTH, _LEAST_HEIGHT = 1280, 720
_HEIGHT_OF_TIMELINE = "return document.getElementById('timeline').offsetHeight"


def main(capture: str, picture: str) -> None:
    """Of the timeline, at the longest gap that a finding names."""
    with tempfile.TemporaryDirectory() as scratch, start_browser() as browser:
        set_viewport(browser, WIDTH)
        browser.get(ma.report(capture, Path(scratch, "report.html")).as_uri())
        browser.find_element(By.PARTIAL_LINK_TEXT, "The longest gap").click()
        set_viewport(browser, WIDTH, max(browser.execute_script(_HEIGHT_OF_TIMELINE) + 24, _LEAST_HEIGHT))
        browser.save_screenshot(picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
