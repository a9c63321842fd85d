"""Headless Chromium, kept off the network."""

import os
import shutil
from unittest import mock

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    # Each takes time to keep pages that no test sees.
    "--disable-features=BackForwardCache,WebUIOmniboxPopup,WebUIOmniboxAimPopup",
)


class NoBrowserError(Exception):
    pass


def _program(setting: str, *names: str) -> str:
    for name in [os.environ[setting]] if os.environ.get(setting) else names:
        if path := shutil.which(name):
            return path
    raise NoBrowserError(f"{names[0]} was not found; put it on PATH, or its path in {setting}")


def start_browser() -> WebDriver:
    options = Options()
    options.binary_location = _program(
        "MSPROF_ANALYSIS_CHROMIUM", "chromium", "chromium-browser", "google-chrome"
    )
    for flag in _FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # Given a driver, Selenium does not run its manager, which downloads one and sends statistics.
    service = Service(_program("MSPROF_ANALYSIS_CHROMEDRIVER", "chromedriver"))
    with mock.patch.dict(os.environ, SE_OFFLINE="true", SE_AVOID_STATS="true"):
        return WebDriver(options=options, service=service)


def set_viewport(browser: WebDriver, width: int, height: int = 768) -> None:
    """A window cannot be made as narrow as a phone, but its page can."""
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
