import pytest

from fixtures.cluster import Job, write_job
from msprof_analysis._workers import workers


@pytest.fixture(autouse=True)
def all_cores(monkeypatch):
    monkeypatch.delenv("MSPROF_ANALYSIS_JOBS", raising=False)


@pytest.fixture
def eager(monkeypatch):
    """Any two tasks are worth two processes."""
    monkeypatch.setattr(workers, "START_SECONDS", 1e-6)


@pytest.fixture(scope="session")
def ranks(tmp_path_factory):
    """Enough that the command takes processes by itself."""
    return write_job(tmp_path_factory.mktemp("ranks") / "job", Job(ranks=24, tasks=100))
