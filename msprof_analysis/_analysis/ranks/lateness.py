"""How late each rank is over all its collectives, and why."""

import numpy as np

from ..._base.arrays import Floats, Ints
from .matching import MatchedCollectives, Matching, matched_collectives
from .medians import low_medians, medians

_COUNTS = ("collectives", "times_last", "late_ns", "inherited_ns", "computing_ns", "idle_ns", "longest_ns")
_MOMENTS = ("own_squares", "lag", "lag_variance")
_DEVIATION_PER_MAD = 1.4826


def lateness(matching: Matching) -> dict[str, np.ndarray]:
    """Columns with a row for each participant.

    Beside the documented ones there are, for telling lateness from chance: `own_squares`, the sum of squares
    of what it did not inherit; and `lag`, which unlike `late_ns` also counts early arrivals, negatively.
    """
    participants = matching.participants
    totals: dict[str, np.ndarray] = {name: np.zeros(len(participants), np.int64) for name in _COUNTS}
    totals |= {name: np.zeros(len(participants)) for name in _MOMENTS}
    for team in matching.teams:
        numbers = np.array([participants[member.sequence.participant] for member in team])
        for matched in matched_collectives(team):
            _tally(totals, numbers, matched)
    return totals | {
        "window_ns": np.array([participant.window_ns for participant in participants]),
        "compute_ns": np.array([participant.compute_ns for participant in participants]),
        "participant": np.arange(len(participants)),
    }


def _tally(totals: dict[str, np.ndarray], numbers: Ints, matched: MatchedCollectives) -> None:
    last, _, late = matched.last_arrivals()
    communicated, computed = (matched.values(field) * 1000 for field in ("communicated_us", "computed_us"))
    inherited = _beyond_others(communicated, last).clip(0, late)
    own = late - inherited
    computing = _beyond_others(computed, last).clip(0, own)
    for name, values in {
        "times_last": late > 0,
        "late_ns": late,
        "inherited_ns": inherited,
        "computing_ns": computing,
        "idle_ns": own - computing,
        "own_squares": own.astype(np.float64) ** 2,
    }.items():
        np.add.at(totals[name], numbers[last], values)
    np.maximum.at(totals["longest_ns"], numbers[last], late)

    # The less a member communicated, here and since the collective before, the longer its own work took.
    spent = matched.durations + communicated
    lags = (medians(spent)[:, None] - spent).T
    counts = np.count_nonzero(~np.isnan(lags), axis=1)
    deviations = _DEVIATION_PER_MAD * low_medians(np.abs(lags - low_medians(lags)[:, None]))
    totals["collectives"][numbers] += counts
    totals["lag"][numbers] += np.nansum(lags, axis=1)
    totals["lag_variance"][numbers] += counts * np.nan_to_num(deviations) ** 2


def _beyond_others(values: Floats, members: Ints) -> Ints:
    """For each row, by how much the member's value exceeds the median of the others."""
    others, cells = values.copy(), (np.arange(len(values)), members)
    others[cells] = np.nan
    beyond: Ints = (values[cells] - medians(others)).astype(np.int64)
    return beyond
