"""Whether the lateness of a rank is enough to name it. docs/stragglers.md has the rules."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._base.wording import counted, listed
from ..._storage import ProfileEntry
from ..._storage.reader import Inventory
from ..._view.device import DeviceRows
from ..._view.profile import NONE, ProfileRows
from ..frames import typed
from ..idle import Queues
from ..stats import largest_first
from .alignment import FEWEST_COLLECTIVES
from .lateness import lateness
from .medians import medians_of_others
from .waits import Matching

_NOTABLE_SHARE, _NOTABLE_NS = 0.01, 100_000
_DEVIATIONS = 5
_IDLE_SHARE = 0.1
_UNLIKELY_STREAK = 8
_COLUMNS = {
    "late_ns": "int64",
    "cause": "string",
    **dict.fromkeys(["computing_ns", "idle_ns", "inherited_ns", "longest_ns"], "int64"),
    **dict.fromkeys(["times_last", "collectives", "window_ns"], "int64"),
}


class Verdict(NamedTuple):
    outcome: str
    """`found`, `none` or `inconclusive`."""
    reason: str
    stragglers: pd.DataFrame
    has_peers: bool
    """False if there was only one rank, so that the question does not arise."""


def judge(inventory: Inventory, matching: Matching) -> Verdict:
    if len({participant.key for participant in matching.participants}) < 2:
        return Verdict("inconclusive", "it takes two ranks to compare", typed([], **_COLUMNS), False)
    ranks = lateness(matching)
    ranks = _weighed(ranks[ranks["collectives"] > 0])
    named = largest_first(ranks[ranks["is_straggler"]], "late_ns").to_dict("records")
    entries = {entry.profile_id: entry for entry in inventory._manifest.profiles}
    rows = [
        rank | rank["participant"].identity | {"cause": _cause(rank, inventory, entries)} for rank in named
    ]
    if named:
        outcome, reason = "found", f"{_are_late(ranks[ranks['is_straggler']])} by more than chance explains"
    elif doubt := _doubt(matching, ranks):
        outcome, reason = "inconclusive", doubt
    else:
        outcome, reason = "none", f"the {len(ranks):,} ranks wait for each other about equally"
    return Verdict(outcome, reason, typed(rows, **_COLUMNS), True)


def _weighed(ranks: pd.DataFrame) -> pd.DataFrame:
    """Someone is last at every collective, so each rank is held against what is usual for the others."""

    def usual(values: "pd.Series[Any]") -> np.ndarray:
        return medians_of_others(values.to_numpy(np.float64))

    own, count = ranks["late_ns"] - ranks["inherited_ns"], ranks["collectives"]
    notable = np.maximum(_NOTABLE_SHARE * ranks["window_ns"], _NOTABLE_NS)
    by_chance = _DEVIATIONS * np.sqrt(usual(ranks["own_squares"]))
    # A deviation that is estimated from few collectives may be far too low. A delay that varies is no
    # jitter, so the others' deviation counts if it is less.
    variance = np.minimum(ranks["lag_variance"], usual(ranks["lag_variance"] / count) * count)
    jitter = _DEVIATIONS * (1 + 8 / count) * np.sqrt(variance)
    is_always_last = (ranks["times_last"] == count) & (count >= _UNLIKELY_STREAK)
    is_idle = ranks["compute_ns"] < _IDLE_SHARE * usual(ranks["compute_ns"])
    is_certain = (own - usual(own) >= np.maximum(notable, by_chance)) & (
        (ranks["lag"] > jitter) | is_always_last
    )
    return ranks.assign(
        is_idle=is_idle,
        is_suspect=ranks["late_ns"] - 2 * usual(ranks["late_ns"]) >= notable,
        is_straggler=is_certain & ~is_idle & (count >= FEWEST_COLLECTIVES),
    )


def _doubt(matching: Matching, ranks: pd.DataFrame) -> str | None:
    """Why it cannot be said that there is no straggler."""
    if not matching.shared_groups:
        if matching.point_to_point_ns:
            return "the ranks share no collective, and a long send or receive may be a pipeline bubble"
        return "no group has collectives of two ranks in the input"
    total = sum(sequence.count for group in matching.shared_groups for sequence in group)
    if 2 * (matched := int(ranks["collectives"].sum())) < total:
        return f"only {matched:,} of {total:,} collectives agree across ranks in type, size and end"
    if (most := int(ranks["collectives"].max())) < FEWEST_COLLECTIVES:
        return f"the ranks share only {counted(most, 'collective')}"
    suspects = largest_first(ranks[ranks["is_suspect"]], "late_ns")
    for explained, but in (
        (suspects["is_idle"], "with almost no work to do"),
        (2 * suspects["inherited_ns"] > suspects["late_ns"], "only after longer communication elsewhere"),
        (suspects["is_suspect"], "but that may be chance"),
    ):
        if explained.any():
            return f"{_are_late(suspects[explained])}, {but}"
    if unmatched := len(_keys_in_groups(matching)) - len(ranks):
        return f"the collectives of {counted(unmatched, 'rank')} match those of no other"
    return None


def _keys_in_groups(matching: Matching) -> set[object]:
    return {sequence.participant.key for group in matching.shared_groups for sequence in group}


def _are_late(ranks: pd.DataFrame) -> str:
    labels = [rank_label(participant.identity) for participant in ranks["participant"]]
    return f"{listed(labels, most=3)} {'is' if len(labels) == 1 else 'are'} late"


def rank_label(identity: Mapping[Any, Any]) -> str:
    """Devices take the place of ranks where those are unknown."""
    for word, key in (("rank", "rank"), ("device", "device_id")):
        if pd.notna(identity[key]):
            return f"{word} {identity[key]}"
    return str(identity["profile_id"])


def _cause(rank: Mapping[Any, Any], inventory: Inventory, entries: Mapping[str, ProfileEntry]) -> str:
    if rank["computing_ns"] >= rank["idle_ns"]:
        return "computing"
    identity = rank["participant"].identity
    profile = ProfileRows(inventory, entries[identity["profile_id"]])
    device_id = NONE if identity["device_id"] is None else identity["device_id"]
    idle = Queues(DeviceRows(profile, device_id)).idle_time().iloc[0]
    return "host" if 2 * idle["host_ns"] > idle["free_ns"] else "idle"
