"""The decoders of text streams and sample-based counters against Huawei's parser."""

import numpy as np
import pytest

import msprof_analysis as ma

from ..comparing import assert_same_frames
from ..sampled_capture import TABLES
from .captures import reference


@pytest.fixture(scope="module")
def case():
    return reference("cases/synthetic/raw-system")


@pytest.fixture(scope="module")
def decoded(case, tmp_path_factory):
    return ma.export(case / "capture", tmp_path_factory.mktemp("sampled"), source="raw", tables=TABLES)


@pytest.mark.parametrize("name", TABLES)
def test_a_table_equals_the_parsers(decoded, inventory, name):
    ours, theirs = decoded.table(name), inventory.table(name)
    assert len(theirs)
    order = [column for column in ("port_id", "cpu_id", "core_id", "metric") if column in ours]
    ours, theirs = (frame.sort_values(order, kind="stable") for frame in (ours, theirs))
    # The parser subtracts the times of calls and of network samples in doubles.
    rates = ["usage_percent", "speed_bytes_per_s"] if name == "host_network" else []
    assert_same_frames(ours, theirs, slack_ns=16 if name == "os_runtime_calls" else 4, ignore=rates)
    np.testing.assert_allclose(ours[rates], theirs[rates], rtol=3e-7)


def test_no_line_or_record_is_taken_for_damage(decoded):
    assert [own for own in decoded.manifest["problems"] if set(own["tables"]) & set(TABLES)] == []
