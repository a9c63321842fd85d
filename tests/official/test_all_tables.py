"""What holds for every table on every reference capture."""

import pandas as pd
import pyarrow.parquet as pq
import pytest

import msprof_analysis as ma
from docs.generate.tables import PROCESSORS
from msprof_analysis._processors import context
from msprof_analysis._processors.registry import RECIPES
from msprof_analysis._sources.parser_table import Origin
from msprof_analysis._tables.model import Evidence

from ..support import rows, without_checksums
from .captures import PARSED, each_answer, each_capture

# The framework's tables are in no capture with a parse; test_db_import.py compares them.
COMPARED = [
    processor
    for processor in PROCESSORS
    if processor._table.evidence is not Evidence.NONE
    and processor._table.name in RECIPES
    and RECIPES[processor._table.name].origin is not Origin.FRAMEWORK
]


@each_capture(PARSED)
def test_every_parser_version_gives_the_declared_schema(inventory):
    assert inventory.complete
    assert {"api_calls", "host_tasks"} <= inventory.tables.keys()
    for path in inventory.path.glob("*/*.parquet"):
        declared = list(RECIPES[path.parent.name].table.schema)
        schema = list(pq.read_schema(path))
        assert (schema[: len(declared)] if path.parent.name == "pmu" else schema) == declared


@each_answer("msprof.json.gz")
@pytest.mark.parametrize(("batches", "jobs"), [(5, 1), (23, 4)])
def test_results_do_not_depend_on_batch_size_or_jobs(case, inventory, out, monkeypatch, batches, jobs):
    monkeypatch.setattr(context, "BATCH_ROWS", inventory.tables["tasks"] // batches)
    varied = ma.export(case / "capture", out, jobs=jobs)
    assert without_checksums(varied.manifest) == without_checksums(inventory.manifest)
    for table in inventory.tables:
        assert rows(varied, table) == rows(inventory, table)


@pytest.mark.filterwarnings("ignore::msprof_analysis.errors.CaptureWarning")
@pytest.mark.parametrize("processor", COMPARED, ids=lambda processor: processor.__name__)
def test_each_processor_runs_alone_on_the_evidence_that_it_claims(processor, all_cases, export_once, parsed):
    table = processor._table
    cases = [case for case, _ in all_cases("msprof.db") if export_once(case).tables.get(table.name)]
    assert any(not case.name.startswith("synthetic") for case in cases) == (table.evidence is Evidence.REAL)
    pd.testing.assert_frame_equal(processor(parsed(cases[0])).run(), export_once(cases[0]).table(table.name))
