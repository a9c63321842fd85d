"""The contract in memory: an inventory as runs, profiles and devices. Nothing above opens a Parquet file."""

from .device import Device, Identity, as_kernels
from .launches import EXECUTION_KEY, LAUNCH_KEY, TASK_KEY, Launches, same_executions
from .operators import launching_operators, operator_names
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
from .profile import Profile
from .run import Run
from .selection import Selection
from .tables import VIEWS, described, profiles_for, row_counts, rows_of, table_names
from .times import time_columns
from .view import Contents, StoredInventory, View, nothing_in_window

__all__ = [
    "EXECUTION_KEY",
    "LACKS_COLLECTIVES",
    "LAUNCH_KEY",
    "TASK_KEY",
    "VIEWS",
    "Contents",
    "Device",
    "DeviceCheck",
    "Identity",
    "Launches",
    "Profile",
    "Run",
    "RunProblem",
    "Selection",
    "StoredInventory",
    "View",
    "all_problems",
    "as_kernels",
    "check_device",
    "described",
    "lacks_collectives",
    "launching_operators",
    "nothing_in_window",
    "operator_names",
    "problem_rows",
    "profiles_for",
    "rank_holes",
    "row_counts",
    "rows_of",
    "same_executions",
    "steps_without_work",
    "table_names",
    "time_columns",
    "worded",
]
