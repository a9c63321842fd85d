"""Comparing two inventories of one run that came from different sources."""

import numpy as np
import pandas as pd

_ORDER = ("device_id", "stream_id", "batch_id", "task_id", "context_id", "thread_id", "start_ns", "level")


def with_linked_calls(inventory, name):
    """A table whose connection ids, which each parse numbers anew, are replaced by the call's start."""
    frame = inventory.table(name)
    if "connection_id" in frame:
        calls = inventory.table("api_calls").set_index("connection_id")
        frame["connection_id"] = frame["connection_id"].map(calls["start_ns"].astype("Int64"))
    return frame


def assert_same_frames(ours, theirs, slack_ns=4, ignore=()):
    """Row for row in any order. Times may differ by `slack_ns`, and floats in their last digits."""
    assert set(ours.columns) == set(theirs.columns)
    assert len(ours) == len(theirs)
    order = [
        name for name in (*_ORDER, "timestamp_ns", "rail", "op_name") if name in ours and name not in ignore
    ]
    ours, theirs = (frame.sort_values(order, ignore_index=True) for frame in (ours, theirs))
    for name in ours.columns.difference(ignore):
        if ours[name].dtype == float:
            # These two are divided by a duration, and so take part in its slack.
            relative = 1e-2 if name in ("cube_utilization_percent", "bandwidth_bytes_per_s") else 1e-9
            np.testing.assert_allclose(ours[name], theirs[name], rtol=relative, err_msg=name)
        elif name.endswith("_ns"):
            assert ours[name].isna().equals(theirs[name].isna()), name
            assert not ((ours[name] - theirs[name]).abs() > slack_ns).any(), name
        else:
            pd.testing.assert_series_equal(ours[name], theirs[name])


def without_parser_defects(table, frame):
    """The parser's rows, corrected for what docs/differences.md lists."""
    if table == "llc":
        return frame.assign(throughput_bytes_per_s=frame["throughput_bytes_per_s"] / 64)
    if table == "soc_bandwidth":
        return frame.assign(l2_buffer_level=frame["mata_level"], mata_level=frame["l2_buffer_level"])
    return frame
