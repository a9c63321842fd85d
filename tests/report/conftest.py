"""One browser for the session, and the reports that several tests look at."""

import os

import pytest

import msprof_analysis as ma
from fixtures.samples import capture_path
from fixtures.transformer import TransformerJob, write_transformer_job
from msprof_analysis._report import write
from msprof_analysis._report.budget import Budget

from ..browser import NoBrowserError, start_browser
from ..inventories import inventory_of
from .page import Page
from .programs import LATE_RANK, long_program, torch_program


@pytest.fixture(scope="session")
def browser():
    try:
        driver = start_browser()
    except NoBrowserError as error:
        if os.environ.get("MSPROF_ANALYSIS_REQUIRE_BROWSER"):
            raise
        pytest.skip(str(error))
    with driver:
        yield Page(driver)


@pytest.fixture
def page(browser):
    """Every test also fails on a console error or a request."""
    yield browser
    assert browser.complaints() == []


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(scope="session")
def demo(folder):
    return ma.report(capture_path("synthetic-910b-training"), folder / "demo.html")


@pytest.fixture(scope="session")
def torch(folder):
    return ma.report(inventory_of(folder / "torch", torch_program(), torch_program()), folder / "torch.html")


@pytest.fixture(scope="session")
def job(folder):
    """Two stages of six ranks, so that some have no details."""
    shape = {"tensor": 2, "pipeline": 2, "data": 3, "micro_batches": 2}
    spec = TransformerJob(**shape, late_rank=LATE_RANK, marks_steps=True)
    return ma.report(write_transformer_job(folder / "job", spec), folder / "job.html")


@pytest.fixture(scope="session")
def binned(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(write, "Budget", lambda: Budget(spans=1_500, bins=400))
        return ma.report(inventory_of(folder / "long", **long_program()), folder / "binned.html")
