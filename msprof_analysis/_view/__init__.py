"""The contract in memory: an inventory as runs, profiles and devices. Nothing above opens a Parquet file."""

from .collectives import is_point_to_point, is_transfer
from .device import Device
from .grouping import folder_of, natural_key
from .identity import Identity
from .kernels import ATTENTION, MATMUL, common_names, on_ai_cpu, waits_for_ranks
from .launches import EXECUTION_KEY, LAUNCH_KEY, TASK_KEY, Launches, same_executions
from .operators import FETCHES, Callers, Launchers
from .problems import (
    LACKS_COLLECTIVES,
    DeviceCheck,
    RunProblem,
    all_problems,
    check_device,
    lacks_collectives,
    problem_rows,
    rank_holes,
    steps_without_work,
    worded,
)
from .profile import Profile, has_its_kernels, takes_part
from .run import Run
from .selection import Selection
from .steps import hulls, with_host_spans
from .structure.device import DIRECTIONS, INFERRED, REPETITION, STEP
from .structure.kinds import PREFILL
from .suites import map_runs, side_by_side
from .tables import VIEWS, described, profiles_for, row_counts, rows_of, table_names
from .times import time_columns
from .view import Contents, StoredInventory, View, has_start_times, nothing_in_window
from .work.cores import FALLBACK_MHZ, Cores, cores_of, frequency_samples
from .work.kernels import Work
from .work.tensors import Tensor, tensors

__all__ = [
    "ATTENTION",
    "DIRECTIONS",
    "EXECUTION_KEY",
    "FALLBACK_MHZ",
    "FETCHES",
    "INFERRED",
    "LACKS_COLLECTIVES",
    "LAUNCH_KEY",
    "MATMUL",
    "PREFILL",
    "REPETITION",
    "STEP",
    "TASK_KEY",
    "VIEWS",
    "Callers",
    "Contents",
    "Cores",
    "Device",
    "DeviceCheck",
    "Identity",
    "Launchers",
    "Launches",
    "Profile",
    "Run",
    "RunProblem",
    "Selection",
    "StoredInventory",
    "Tensor",
    "View",
    "Work",
    "all_problems",
    "check_device",
    "common_names",
    "cores_of",
    "described",
    "folder_of",
    "frequency_samples",
    "has_its_kernels",
    "has_start_times",
    "hulls",
    "is_point_to_point",
    "is_transfer",
    "lacks_collectives",
    "map_runs",
    "natural_key",
    "nothing_in_window",
    "on_ai_cpu",
    "problem_rows",
    "profiles_for",
    "rank_holes",
    "row_counts",
    "rows_of",
    "same_executions",
    "side_by_side",
    "steps_without_work",
    "table_names",
    "takes_part",
    "tensors",
    "time_columns",
    "waits_for_ranks",
    "with_host_spans",
    "worded",
]
