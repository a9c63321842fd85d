"""msprof has a native CSV writer for some chips and a Python one for the rest. Their numbers differ."""

from typing import NamedTuple

from ..._base.chips import CHIPS
from ..._view import Profile
from .cells import FIXED, SHORTEST, SIX_FIXED, TRIMMED, Decimals


class Dialect(NamedTuple):
    is_native: bool
    duration: Decimals
    wait: Decimals
    statistic: Decimals


_NATIVE = Dialect(is_native=True, duration=FIXED, wait=SIX_FIXED, statistic=TRIMMED)
_PYTHON = Dialect(is_native=False, duration=SHORTEST, wait=SHORTEST, statistic=SHORTEST)
_NATIVE_CHIPS = (5, 15, 16)


def dialect_of(profile: Profile) -> Dialect:
    """An unknown chip, as of an imported CSV, is written like the 910B."""
    code = profile.entry.chip_code
    return _PYTHON if code in CHIPS and code not in _NATIVE_CHIPS else _NATIVE


def has_sub_tasks(profile: Profile) -> bool:
    code = profile.entry.chip_code
    return code not in CHIPS or CHIPS[code].has_stars
