"""The regression suite: committed and generated captures against an independent slow calculation."""

import pytest

import msprof_analysis as ma
from fixtures import reference
from fixtures.generate import write_capture
from fixtures.samples import SAMPLES, capture_path, expected_rows
from fixtures.spec import Spec
from msprof_analysis._processors import context

from ..support import rows, without_checksums

pytestmark = pytest.mark.slow


def like(expected, actual):
    return [{name: row[name] for name in expected[0]} for row in actual]


@pytest.mark.parametrize("table", reference.TABLES)
@pytest.mark.parametrize("name", SAMPLES)
def test_committed_sample(name, table, out):
    inventory = ma.export(capture_path(name), out)
    expected = expected_rows(name, table)
    assert like(expected, rows(inventory, table)) == expected
    assert inventory.complete
    assert inventory.warnings == []


@pytest.mark.parametrize("name", SAMPLES)
def test_the_generator_reproduces_the_sample(name, tmp_path):
    capture = write_capture(tmp_path / name, SAMPLES[name])
    for table, calculate in reference.TABLES.items():
        assert list(calculate(capture)) == expected_rows(name, table)


@pytest.mark.parametrize("uptime_s", [1, 86_400, 200 * 86_400, 5 * 365 * 86_400])
def test_generated_capture_at_any_uptime(uptime_s, tmp_path, out):
    capture = write_capture(tmp_path / "capture", Spec(seed=7, devices=(2, 5), tasks=500, uptime_s=uptime_s))
    inventory = ma.export(capture, out)
    for table, calculate in reference.TABLES.items():
        expected = list(calculate(capture))
        assert like(expected, rows(inventory, table)) == expected


@pytest.mark.parametrize(("batch_rows", "jobs"), [(1, 1), (7, 2), (64, 5)])
def test_results_do_not_depend_on_batch_size_or_jobs(capture, tmp_path, monkeypatch, batch_rows, jobs):
    usual = ma.export(capture, tmp_path / "usual")
    monkeypatch.setattr(context, "BATCH_ROWS", batch_rows)
    varied = ma.export(capture, tmp_path / "varied", jobs=jobs)
    assert without_checksums(varied.manifest) == without_checksums(usual.manifest)
    for table in usual.tables:
        assert rows(varied, table) == rows(usual, table)
