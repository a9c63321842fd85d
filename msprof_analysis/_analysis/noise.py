"""How much one call of a real kernel differs from run to run. docs/compare.md has the grounds."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Floats

_DURATIONS_NS, _SIGMAS = (20e3, 50e3, 200e3), (0.07, 0.03, 0.02)


def call_sigmas(durations: ArrayLike) -> Floats:
    """The standard deviations, as shares of the durations."""
    return np.asarray(np.interp(np.log(np.maximum(durations, 1)), np.log(_DURATIONS_NS), _SIGMAS))
