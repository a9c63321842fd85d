"""Answers about a run, as DataFrames. docs/analysis.md defines every figure.

Each function takes an inventory or a selection of one, its path, or anything that `export` takes. Rows begin
with `profile_id`, `rank`, `device_id` (but for host calls and clocks) and `run`. A device whose kernels are
unknown has no rows; `completeness` says why.
"""

from ._api.analyses import (
    block_balance,
    clock_offsets,
    collective_stats,
    collective_waits,
    completeness,
    host_call_stats,
    idle_time,
    kernel_limits,
    kernel_stats,
    launch_latency,
    layer_kernels,
    longest_gaps,
    memory_holders,
    memory_peaks,
    pipeline_stages,
    queue_depth,
    roofline,
    slow_links,
    stragglers,
    stream_gaps,
    time_by_device,
    time_by_layer,
    time_by_module,
    time_by_operator,
    time_by_range,
    time_by_step,
)

__all__ = [
    "block_balance",
    "clock_offsets",
    "collective_stats",
    "collective_waits",
    "completeness",
    "host_call_stats",
    "idle_time",
    "kernel_limits",
    "kernel_stats",
    "launch_latency",
    "layer_kernels",
    "longest_gaps",
    "memory_holders",
    "memory_peaks",
    "pipeline_stages",
    "queue_depth",
    "roofline",
    "slow_links",
    "stragglers",
    "stream_gaps",
    "time_by_device",
    "time_by_layer",
    "time_by_module",
    "time_by_operator",
    "time_by_range",
    "time_by_step",
]
