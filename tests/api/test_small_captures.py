"""`open` of a small capture, of which at first only the kernels are made."""

import gc
import json
import shutil
import tempfile

import pandas as pd
import pytest

import msprof_analysis as ma
from fixtures.generate import write_capture
from fixtures.spec import Spec
from msprof_analysis._api import deferred
from msprof_analysis._export import pipeline
from msprof_analysis.errors import CaptureWarning, InputError, UsageError

from ..support import lasting, sql


@pytest.fixture
def exports(monkeypatch):
    """The inventories that were written."""
    written, write = [], pipeline.write_manifest
    monkeypatch.setattr(pipeline, "write_manifest", lambda *own: written.append(own) or write(*own))
    return written


def test_the_kernels_cost_no_export(capture, out, exports):
    small = ma.open(capture)
    ops, some = small.table("ops"), small.table("ops", ["start_ns", "op_name", "start_ns"])
    with pytest.raises(UsageError, match="ops has no column 'x'"):
        small.table("ops", ["x"])
    assert not exports
    whole = ma.export(capture, out)
    pd.testing.assert_frame_equal(ops, whole.table("ops"))
    pd.testing.assert_frame_equal(some, whole.table("ops", ["start_ns", "op_name"]))
    ops.loc[0, "start_ns"] = 0
    pd.testing.assert_frame_equal(small.table("ops"), whole.table("ops"))


def test_the_rest_is_there_after_the_capture_is_gone(capture, out, exports, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    whole, small = ma.export(capture, out), ma.open(capture)
    shutil.rmtree(capture)
    assert lasting(small.manifest) == lasting(whole.manifest)
    pd.testing.assert_frame_equal(small.table("pmu"), whole.table("pmu"))
    assert str(capture) in repr(small)
    assert len(exports) == 2
    del small
    gc.collect()
    assert not list(scratch.iterdir())


def test_a_larger_capture_is_exported_at_once(capture, exports, monkeypatch):
    monkeypatch.setattr(deferred, "SMALL_BYTES", 100_000)
    ma.open(capture)
    assert len(exports) == 1


def test_the_rank_beside_a_capture_is_not_lost(capture):
    (capture.parent / "profiler_info_7.json").write_text(json.dumps({}))
    assert set(ma.open(capture).table("ops")["rank"]) == {7}


def test_a_cut_file_of_any_table_warns_at_once(capture):
    (capture / "host/sqlite/msproftx.db").write_text("junk")
    with pytest.warns(CaptureWarning, match=f"{capture}/host/sqlite/msproftx.db"):
        ma.open(capture)


def test_damage_within_another_table_warns_before_that_is_used(capture):
    sql(capture / "host/sqlite/api_event.db", "ALTER TABLE ApiData DROP COLUMN level")
    for raw in capture.glob("*/data"):
        shutil.rmtree(raw)
    small = ma.open(capture)
    assert len(small.table("ops"))
    with pytest.warns(CaptureWarning, match=f"incomplete: .*{capture}/host/sqlite/api_event.db"):
        assert not small.complete


def test_a_corrupt_page_of_another_table_is_found_before_any_kernel_is_given(tmp_path, exports):
    capture = write_capture(tmp_path / "PROF_raw", Spec(tasks=300, raw=True))
    with (file := capture / "device_0/sqlite/metric_summary.db").open("r+b") as stream:
        stream.seek(4096)
        stream.write(b"\xff" * (file.stat().st_size - 4096))
    small = ma.open(capture)
    assert len(exports) == 1
    assert small.manifest["profiles"][0]["source"] == "raw"


def test_kernels_of_one_source_are_never_joined_with_the_tables_of_another(tmp_path):
    capture = write_capture(tmp_path / "PROF_raw", Spec(tasks=300, raw=True))
    sql(capture / "host/sqlite/api_event.db", "ALTER TABLE ApiData DROP COLUMN level")
    assert len(ma.open(capture).table("api_calls"))
    small = ma.open(capture)
    small.table("ops")
    with pytest.raises(InputError, match="other connection ids than the ops that were read before"):
        small.table("api_calls")
    pd.testing.assert_frame_equal(small.table("ops"), ma.export(capture, tmp_path / "out").table("ops"))


def test_a_folder_without_a_capture_is_refused_by_its_own_name(tmp_path):
    (tmp_path / "notes.txt").write_text("none")
    with pytest.raises(InputError, match=f"^{tmp_path}: no profile found"):
        ma.open(tmp_path)
