"""Where a lane that is too large keeps its spans: around the places that links lead to."""

from collections.abc import Mapping

import numpy as np

from .._base.arrays import span
from .._base.intervals import Intervals
from .lanes import Lane
from .links import ANY_LANE, Place

TRAIL_CLAIM = 25
"""Of a stop on the way from a finding. A table's large rows claim 1; the others 0, a little of one lane."""
_MOST_NEIGHBOURS, _FEW_NEIGHBOURS = 1_000, 10


def windows(lane: Lane, claims: Mapping[Place, int], room: int) -> Intervals:
    """The time for which all of its spans are stored. About `room` of them begin in it."""
    names = (lane.id, ANY_LANE) if lane.role in ("call", "launch") else (lane.id,)
    claims = {place: claim for place, claim in claims.items() if claim or place.lane in names}
    starts, ends = span(lane.rows)
    # Both ends, so that a long place shows how it begins and what follows it.
    instants = np.array([[own.start_ns for own in claims], [own.end_ns for own in claims]], np.int64)
    weights = np.array([*claims.values()], np.int64)
    reach = (weights * room // max(4 * int(weights.sum()), 1)).clip(max=_MOST_NEIGHBOURS)
    reach[weights == 0] = min(room // max(8 * int((weights == 0).sum()), 1), _FEW_NEIGHBOURS)
    rows = np.searchsorted(starts, instants)
    # Before the first span and after the last, there is nothing to miss.
    edges = np.concatenate(
        [[instants.min(initial=starts[0])], starts, [instants.max(initial=ends.max()) + 1]]
    )
    firsts, stops = (edges[(rows + 1 + way * reach).clip(0, len(edges) - 1)] for way in (-1, 1))
    stops[0] = np.maximum(stops[0], instants[0] + 1)
    return Intervals.of(np.minimum(firsts, instants).ravel(), stops.ravel())
