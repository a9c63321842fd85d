import gc

import pytest
from hypothesis import settings

from fixtures.samples import capture_path

from .support import copy_writable, export

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # As the command does. Otherwise each collection goes through all modules and all tests.
    gc.freeze()
    gc.set_threshold(200_000)


@pytest.fixture
def capture(tmp_path):
    """A writable copy of the two-device sample."""
    return copy_writable(capture_path("synthetic-910b-training"), tmp_path / "input" / "PROF_sample")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.inventory"


@pytest.fixture
def imported(tmp_path_factory):
    """Exports a CSV with the given content."""

    def run(content, name="op_summary.csv"):
        folder = tmp_path_factory.mktemp("csv")
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return export(folder / name, folder / "inventory")

    return run
