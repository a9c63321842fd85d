"""Pure functions of a device or a run, which give Arrow rows. `_api/analyses.py` defines the columns."""

from .attribution import time_by_operator, time_by_range
from .blocks import block_balance, typical_blocks
from .idle import BOOKKEEPING_TASKS, WAIT_TASKS, Queues
from .layers import layer_kernels, time_by_layer
from .limits import PIPES, Counters, kernel_limits
from .memory import memory_holders, memory_peaks, memory_series
from .modules import time_by_module
from .noise import call_sigmas
from .overlap import overlap
from .peaks import Peaks, check_chip
from .ranks.balance import imbalance_of, slow_peers
from .ranks.clocks import clock_offsets
from .ranks.links import DeviceLinks, links_of, slow_links
from .ranks.matching import (
    MatchedCollectives,
    Matching,
    Participation,
    collective_waits,
    map_participants,
    matched_collectives,
    participation,
)
from .ranks.outliers import outliers
from .ranks.sequences import Participant, described_collectives
from .ranks.stages import absent_stages, device_stages, stage_rows
from .ranks.stragglers import Verdict, judge, overall, rank_label
from .ranks.waits import MOST_WAITS, Wait
from .results import device_rows, labelled, map_devices, only_selected
from .roofline import Roofline
from .stats import KERNEL_KEYS, collective_stats, host_call_stats, kernel_groups, kernel_stats, largest_first
from .time import split, time_by_device, time_by_step

__all__ = [
    "BOOKKEEPING_TASKS",
    "KERNEL_KEYS",
    "MOST_WAITS",
    "PIPES",
    "WAIT_TASKS",
    "Counters",
    "DeviceLinks",
    "MatchedCollectives",
    "Matching",
    "Participant",
    "Participation",
    "Peaks",
    "Queues",
    "Roofline",
    "Verdict",
    "Wait",
    "absent_stages",
    "block_balance",
    "call_sigmas",
    "check_chip",
    "clock_offsets",
    "collective_stats",
    "collective_waits",
    "described_collectives",
    "device_rows",
    "device_stages",
    "host_call_stats",
    "imbalance_of",
    "judge",
    "kernel_groups",
    "kernel_limits",
    "kernel_stats",
    "labelled",
    "largest_first",
    "layer_kernels",
    "links_of",
    "map_devices",
    "map_participants",
    "matched_collectives",
    "memory_holders",
    "memory_peaks",
    "memory_series",
    "only_selected",
    "outliers",
    "overall",
    "overlap",
    "participation",
    "rank_label",
    "slow_links",
    "slow_peers",
    "split",
    "stage_rows",
    "time_by_device",
    "time_by_layer",
    "time_by_module",
    "time_by_operator",
    "time_by_range",
    "time_by_step",
    "typical_blocks",
]
