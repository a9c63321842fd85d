"""Decoding a small capture the way that a large one is."""

import pyarrow.parquet as pq
import pytest

from msprof_analysis._sources.raw import spill, store, windows

from .support import export, without_checksums


def as_if_large(patch, window_rows):
    patch.setattr(windows, "WINDOW_ROWS", window_rows)
    patch.setattr(store, "MOST_BYTES_IN_MEMORY", 0)
    patch.setattr(spill, "LEAST_BYTES", 1)
    patch.setattr(spill, "FILE_BYTES", 2**18)


def assert_same_in_windows(capture, folder, window_rows):
    """Rows, their order, problems and losses are those of a decoding in one piece. Returns the inventory."""
    whole = export(capture, folder / "whole", source="raw")
    with pytest.MonkeyPatch.context() as patch:
        as_if_large(patch, window_rows)
        windowed = export(capture, folder / "windowed", source="raw")
    assert _without_sizes(windowed.manifest) == _without_sizes(whole.manifest)
    for table in whole.tables:
        # As text, in which NaN equals NaN.
        ours, theirs = (pq.read_table(own.path / table).to_pydict() for own in (windowed, whole))
        assert [name for name in theirs if repr(ours[name]) != repr(theirs[name])] == [], table
    return windowed


def _without_sizes(manifest):
    manifest = without_checksums(manifest)
    for table in manifest["tables"].values():
        for file in table["files"]:
            file.pop("bytes", None)
    return manifest
