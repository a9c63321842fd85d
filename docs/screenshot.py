"""Take the picture of a report: `python -m docs.screenshot CAPTURE FILE.png`, or `make screenshot`."""

import base64
import sys
import tempfile
from pathlib import Path

import msprof_analysis as ma
from tests.browser import start_browser

WIDTH = 1200
_END_OF_TIMELINE = "return document.getElementById('timeline').getBoundingClientRect().bottom"


def main(capture: str, picture: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, start_browser(WIDTH) as browser:
        browser.get(ma.report(capture, Path(scratch, "report.html")).as_uri())
        height = browser.execute_script(_END_OF_TIMELINE) + 12
        area = {"x": 0, "y": 0, "width": WIDTH, "height": height, "scale": 1}
        shot = browser.execute_cdp_cmd(
            "Page.captureScreenshot", {"clip": area, "captureBeyondViewport": True}
        )
    Path(picture).write_bytes(base64.b64decode(shot["data"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
