"""What `compare` and `diff` share: the runs, the steps that count, and which kernels are the same."""

from .names import renamed
from .selecting import SelectedRuns, select_all
from .setup import chip_of, frequency_of, setup_of
from .spread import SIGMA_PER_QUARTILE_RANGE, error_of_mean
from .steps import WHOLE_STEP, MeasuredSteps, Unit, measured_steps, unit_of, whole_run, work_of_steps
from .tuning import tuning_calls

__all__ = [
    "SIGMA_PER_QUARTILE_RANGE",
    "WHOLE_STEP",
    "MeasuredSteps",
    "SelectedRuns",
    "Unit",
    "chip_of",
    "error_of_mean",
    "frequency_of",
    "measured_steps",
    "renamed",
    "select_all",
    "setup_of",
    "tuning_calls",
    "unit_of",
    "whole_run",
    "work_of_steps",
]
