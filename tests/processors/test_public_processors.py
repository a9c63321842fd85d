"""The classes that notebooks use."""

import importlib
import pickle
import pkgutil
import pydoc

import pandas as pd
import pytest

import msprof_analysis as ma
from msprof_analysis import processors
from msprof_analysis._processors import importers
from msprof_analysis._processors.registry import RECIPES
from msprof_analysis._tables import TABLES
from msprof_analysis.errors import CaptureWarning, UsageError
from msprof_analysis.processors import OpProcessor, StepProcessor, TaskProcessor


def test_every_table_has_a_recipe_and_a_processor():
    assert [getattr(processors, name)._table.name for name in processors.__all__] == list(TABLES)
    imported = (
        importlib.import_module(f"{importers.__name__}.{module.name}").RECIPES
        for module in pkgutil.iter_modules(importers.__path__)
    )
    assert set(RECIPES).union(*imported) == TABLES.keys()


def test_help_shows_columns_units_and_meanings():
    text = pydoc.plain(pydoc.render_doc(TaskProcessor))
    assert "TaskProcessor in module msprof_analysis.processors" in text
    assert "start_ns (int64, never null, ns): Start, since the Unix epoch" in text


def test_a_processor_can_be_sent_to_another_process(capture):
    assert len(pickle.loads(pickle.dumps(TaskProcessor(capture))).run()) == 282


def test_an_inventory_gives_what_its_capture_gives(capture, out):
    expected = TaskProcessor(capture).run()
    for inventory in (ma.export(capture, out), out, str(out)):
        tasks = TaskProcessor(inventory).run()
        pd.testing.assert_frame_equal(tasks, expected)
        assert tasks.attrs["dropped"] == {"before_collection_start": 2, "no_device_record": 2}
    with pytest.warns(CaptureWarning, match="steps was not collected"):
        assert StepProcessor(out).run()["step_id"].tolist() == []


def test_what_an_inventory_cannot_give_is_a_usage_error(capture, out):
    ma.export(capture, out, tables=["tasks"])
    with pytest.raises(UsageError, match="ops"):
        OpProcessor(out).run()
    with pytest.raises(UsageError, match="source must be 'auto'"):
        TaskProcessor(out, source="raw").run()


@pytest.mark.parametrize("wrong", [3, None, ["PROF_1"], b"PROF_1"])
def test_a_wrong_argument_is_told_what_is_taken(wrong):
    with pytest.raises(UsageError, match="TaskProcessor takes an Inventory, or the path of"):
        TaskProcessor(wrong)
    with pytest.raises(UsageError, match="the sources are: auto, sqlite, db, raw, csv"):
        TaskProcessor("PROF_1", source=wrong)
