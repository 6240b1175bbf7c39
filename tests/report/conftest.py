"""Headless Chromium. With REQUIRE_ENGINES set, its absence fails the tests."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync --disable-dev-shm-usage"


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in QUIET.split() + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def show(driver, path, width=1200):
    size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    driver.get(Path(path).resolve().as_uri())
    ready = "return document.body.dataset.ready"
    WebDriverWait(driver, 60, 0.05).until(lambda _: driver.execute_script(ready))
    return driver


@pytest.fixture(scope="session")
def driver():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        lacking = pytest.fail if os.environ.get("REQUIRE_ENGINES") else pytest.skip
        lacking("chromium and chromedriver are not on PATH")
    with chromium() as started:
        yield started


@pytest.fixture
def browse(driver):
    """Opens a page. A script error, or an attempt to load anything, fails the test."""
    yield lambda *args: show(driver, *args)
    assert driver.get_log("browser") == []
