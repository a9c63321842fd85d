"""A folder with every stream, as the profiler leaves it and as the official tools do."""

import shutil

import pytest

import msprof_analysis as ma
from fixtures.spec import Spec
from fixtures.whole import write_whole

from ..comparing import assert_same_frames
from ..support import copy_writable, counts, export


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    return write_whole(tmp_path_factory.mktemp("whole") / "run_ascend_pt", Spec(tasks=120))


@pytest.fixture
def unparsed(parsed, tmp_path):
    copy = copy_writable(parsed, tmp_path / parsed.name)
    for folder in [copy / "ASCEND_PROFILER_OUTPUT", *copy.rglob("sqlite")]:
        shutil.rmtree(folder)
    return copy


def test_no_table_and_no_conclusion_needs_a_parser(parsed, unparsed, tmp_path):
    ours, theirs = export(unparsed, tmp_path / "ours"), export(parsed, tmp_path / "theirs")
    assert ours.warnings == theirs.warnings == []
    assert ours.tables == theirs.tables
    assert len(ours.tables) > 45
    for name in ("framework_memory", "framework_allocations"):
        frames = (own.table(name).sort_values(list(own.table(name))) for own in (ours, theirs))
        assert_same_frames(*frames, slack_ns=0)
    assert str(ma.summary(ours, by="module")) == str(ma.summary(theirs, by="module"))
    assert str(ma.advise(ours)) == str(ma.advise(theirs))


@pytest.mark.parametrize(
    ("pattern", "table"), [("aicpu.*", "comm_steps"), ("*msproftx.*", "markers"), ("hbm.*", "hbm")]
)
def test_a_cut_record_counts_once_and_only_a_lost_sample_leaves_a_verdict(
    parsed, unparsed, tmp_path, pattern, table
):
    path = max(own for own in unparsed.rglob(pattern) if own.suffix != ".done")
    path.write_bytes(path.read_bytes()[:-3])
    inventory = export(unparsed, tmp_path / "out")
    assert counts(inventory, "dropped", table)["damaged_record"] == 1
    assert ma.compare(parsed, inventory).verdict == ("pass" if table == "hbm" else "cannot_judge")
