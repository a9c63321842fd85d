"""How sure the mean of some calls is."""

import numpy as np

from .._base.arrays import Floats, Ints
from .._base.groups import Groups

SIGMA_PER_QUARTILE_RANGE = 0.7413
"""For normal noise."""


def error_of_mean(groups: Groups, in_order: Ints) -> Floats:
    """By the quartiles, so that a few calls of a much larger size do not pass for noise."""
    spread = groups.quantile(in_order, 0.75) - groups.quantile(in_order, 0.25)
    error: Floats = SIGMA_PER_QUARTILE_RANGE * spread / np.sqrt(groups.counts)
    return error
