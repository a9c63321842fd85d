"""The decoder of the AI CPU's collectives against Huawei's parser."""

import pytest

import msprof_analysis as ma

from ..comparing import assert_same_frames, with_linked_calls
from ..support import run
from .captures import reference


@pytest.fixture(scope="module")
def both(parsed, tmp_path_factory):
    capture, folder = parsed(reference("cases/synthetic/raw-aicpu")), tmp_path_factory.mktemp("aicpu")
    return [ma.export(capture, folder / source / "inventory", source=source) for source in ("raw", "sqlite")]


def test_every_table_equals_the_parsers(both):
    decoded, inventory = both
    assert decoded.tables == inventory.tables
    assert {"comm_ops", "comm_steps", "kfc_turns", "mc2_groups"} <= decoded.tables.keys()
    assert decoded.warnings == inventory.warnings
    for name in inventory.tables:
        ignore = ["thread_id"] if name == "host_tasks" else []  # The Python parser stores none.
        assert_same_frames(
            with_linked_calls(decoded, name), with_linked_calls(inventory, name), ignore=ignore
        )


def test_the_summary_is_the_same(both):
    decoded, inventory = (run("summary", own.path).stdout for own in both)
    assert decoded == inventory != ""
