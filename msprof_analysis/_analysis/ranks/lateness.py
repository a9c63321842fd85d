"""How late each rank is over all its collectives, and why."""

import numpy as np

from ..._base.arrays import MISSING, Floats, Ints
from ..._base.groups import rows_by
from .matching import MatchedCollectives, Matching, matched_collectives
from .medians import low_medians, medians, medians_of_others
from .waits import Waits

_COUNTS = ("collectives", "times_last", "late_ns", "inherited_ns", "computing_ns", "idle_ns", "longest_ns")
_DOUBTS = ("start_ns", "unsure_ns", "unexplained_ns")
_MOMENTS = ("own_squares", "lag", "lag_variance")
_MANY_KERNELS = 30
_DEVIATION_PER_MAD = 1.4826


def lateness(matching: Matching, waits: Waits) -> dict[str, np.ndarray]:
    """Columns with a row for each participant.

    Beside the documented ones there are, for telling lateness from chance: `own_squares`, the sum of squares
    of what it did not inherit; and `lag`, which unlike `late_ns` also counts early arrivals, negatively.
    `start_ns` is the part of `late_ns` for which it began its work later than the others. `unsure_ns` is no
    part of it: it was last in the input, but may itself have waited for a rank that is not.
    `unexplained_ns` is the part that may be computing or idle, for lack of its kernels or the others'.
    """
    participants = matching.participants
    totals: dict[str, np.ndarray] = {
        name: np.zeros(len(participants), np.int64) for name in (*_COUNTS, *_DOUBTS)
    }
    totals |= {name: np.zeros(len(participants)) for name in _MOMENTS}
    for team in (own for own in matching.peer_teams if len(own) > 1):
        numbers = np.array([participants[member.sequence.participant] for member in team])
        for matched in matched_collectives(team):
            _tally(totals, numbers, matched, waits)
    return totals | {
        "window_ns": np.array([participant.window_ns for participant in participants]),
        "compute_ns": np.array([participant.compute_ns for participant in participants]),
        "has_kernels": np.array([participant.has_kernels for participant in participants]),
        "extra_work_ns": _extra_work(matching),
        "participant": np.arange(len(participants)),
    }


def _extra_work(matching: Matching) -> Ints:
    """By how much each one's time outside communication exceeds that of its stage; 0 with few kernels."""
    participants = list(matching.participants)
    work = np.array([own.compute_ns + own.free_ns for own in participants], np.float64)
    extra = np.zeros(len(work), np.int64)
    has_kernels = np.array([own.has_kernels for own in participants])
    for _, members in rows_by(np.array([matching.stages.get(own, MISSING) for own in participants])):
        if len(peers := members[has_kernels[members]]):
            extra[peers] = np.nan_to_num(work[peers] - medians_of_others(work[peers]))
    return np.where([own.kernels >= _MANY_KERNELS for own in participants], extra, 0)


def _tally(totals: dict[str, np.ndarray], numbers: Ints, matched: MatchedCollectives, waits: Waits) -> None:
    last, _, late = matched.last_arrivals()
    # To arrive late costs nothing where everyone then waits for another.
    is_unsure, is_harmless = matched.may_have_waited(), matched.absent_awaited() != MISSING
    np.add.at(totals["unsure_ns"], numbers[last], np.where(is_unsure, late, 0))
    late = np.where(is_unsure | is_harmless, 0, late)
    communicated, computed = (matched.values(field) * 1000 for field in ("communicated_us", "computed_us"))
    inherited = _beyond_others(communicated, last).clip(0, late)
    waits.add(matched, last, late, inherited)
    own = late - inherited
    computed[:, [not member.sequence.participant.has_kernels for member in matched.team]] = np.nan
    is_known = ~np.isnan(computed)
    is_explained = is_known[np.arange(len(last)), last] & (is_known.sum(axis=1) > 1)
    computing = np.zeros_like(own)
    computing[is_explained] = _beyond_others(computed[is_explained], last[is_explained])
    computing = computing.clip(0, own)
    for name, values in {
        "times_last": late > 0,
        "late_ns": late,
        "inherited_ns": inherited,
        "computing_ns": computing,
        "idle_ns": np.where(is_explained, own - computing, 0),
        "unexplained_ns": np.where(is_explained, 0, own),
        "own_squares": own.astype(np.float64) ** 2,
    }.items():
        np.add.at(totals[name], numbers[last], values)
    if len(last):
        totals["start_ns"][numbers[last[0]]] += _begun_later(matched, last[0], own[0])
    np.maximum.at(totals["longest_ns"], numbers[last], late)

    # The less a member communicated, here and since the collective before, the longer its own work took.
    spent = matched.durations + communicated
    lags = (medians(spent)[:, None] - spent).T
    counts = np.count_nonzero(~np.isnan(lags), axis=1)
    deviations = _DEVIATION_PER_MAD * low_medians(np.abs(lags - low_medians(lags)[:, None]))
    totals["collectives"][numbers] += counts
    totals["lag"][numbers] += np.nansum(lags, axis=1)
    totals["lag_variance"][numbers] += counts * np.nan_to_num(deviations) ** 2


def _begun_later(matched: MatchedCollectives, last: int, late: int) -> int:
    """Of the lateness at the first collective, what a longer way from the first work does not explain."""
    leads = [
        own.sequence.first_lead_ns if matched.places[0] + own.shift == 0 else None for own in matched.team
    ]
    own, others = leads.pop(last), [lead for lead in leads if lead is not None]
    return 0 if own is None or not others else int(np.clip(late - (own - np.median(others)), 0, late))


def _beyond_others(values: Floats, members: Ints) -> Ints:
    """For each row, by how much the member's value exceeds the median of the others."""
    others, cells = values.copy(), (np.arange(len(values)), members)
    others[cells] = np.nan
    beyond: Ints = (values[cells] - medians(others)).astype(np.int64)
    return beyond
