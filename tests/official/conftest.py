import functools
from pathlib import Path

import pytest

import msprof_analysis as ma

from ..support import copy_writable, rows
from .captures import PARSED, SKIP_REASON, find_cases


def pytest_itemcollected(item):
    if item.path.is_relative_to(Path(__file__).parent):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def parsed(tmp_path_factory):
    """The capture of a case. If it has no parse of its own, a copy of it gets the official one."""

    @functools.cache
    def capture_of(case):
        if any(case.glob("capture/**/sqlite")):
            return case / "capture"
        copy = copy_writable(case / "capture", tmp_path_factory.mktemp("parsed") / case.name)
        for folder in case.glob("official/*/sqlite"):
            next(copy.rglob(folder.parent.name)).joinpath("sqlite").symlink_to(folder.absolute())
        return copy

    return capture_of


@pytest.fixture(scope="session")
def export_once(parsed, tmp_path_factory):
    return functools.cache(
        lambda case: ma.export(parsed(case), tmp_path_factory.mktemp(case.name), source="sqlite")
    )


def reader(inventory):
    """Gives the rows of a table as `rows` does; none if it was not collected."""
    return lambda table, *columns: rows(inventory, table, *columns) if table in inventory.tables else []


@pytest.fixture
def inventory(case, export_once):
    return export_once(case)


@pytest.fixture
def ours(inventory):
    return reader(inventory)


@pytest.fixture
def all_cases(export_once):
    """For a rare table: one test goes through all cases, and so can tell that it compared something."""

    def with_answer(name):
        cases = find_cases(PARSED, f"official/{name}") or pytest.skip(SKIP_REASON)
        return [(case, reader(export_once(case))) for case in cases]

    return with_answer
