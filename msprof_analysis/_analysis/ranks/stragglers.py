"""Whether the lateness of a rank is enough to name it. docs/stragglers.md has the rules."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.records import Record, records
from ..._base.wording import counted, listed
from ..._view import Identity, Run
from ..idle import Queues
from ..results import device_rows
from .alignment import FEWEST_COLLECTIVES
from .lateness import lateness
from .matching import Matching
from .medians import medians_of_others

_NOTABLE_SHARE, _NOTABLE_NS = 0.01, 100_000
_DEVIATIONS = 5
_OUTCOMES = ("found", "inconclusive", "none")
_IDLE_SHARE = 0.1
_UNLIKELY_STREAK = 8
_COUNTS = "computing_ns idle_ns inherited_ns longest_ns times_last collectives window_ns"
_COLUMNS = {"late_ns": pa.int64(), "cause": arrays.TEXT, **dict.fromkeys(_COUNTS.split(), pa.int64())}


class Verdict(NamedTuple):
    outcome: str
    reason: str
    stragglers: pa.RecordBatch
    has_peers: bool
    """False if there was only one rank, so that the question does not arise."""


def judge(run: Run, matching: Matching) -> Verdict:
    """Among all ranks, selected or not."""
    if len(matching.participants) < 2:
        return Verdict("inconclusive", "it takes two ranks to compare", device_rows([], **_COLUMNS), False)
    columns, participants = lateness(matching), list(matching.participants)
    weighed = _weighed({name: values[columns["collectives"] > 0] for name, values in columns.items()})
    latest_first = records(arrays.sort_by(arrays.batch_of(**weighed), "late_ns", descending=True))
    ranks = [rank | participants[rank["participant"]].identity._asdict() for rank in latest_first]
    if named := [rank | {"cause": _cause(run, rank)} for rank in ranks if rank["is_straggler"]]:
        outcome, reason = "found", f"{_are_late(named)} by more than chance explains"
    elif doubt := _doubt(matching, ranks, "input" if run.selection.is_all_time else "selected time"):
        outcome, reason = "inconclusive", doubt
    else:
        outcome, reason = "none", f"the {len(ranks):,} ranks wait for each other about equally"
    return Verdict(outcome, reason, device_rows(named, **_COLUMNS), True)


def overall(verdicts: Mapping[str, Verdict]) -> dict[str, str]:
    """The `verdict` and its `reason`. Of several runs, by their labels: the gravest, and whose that is."""
    label, gravest = min(verdicts.items(), key=lambda own: _OUTCOMES.index(own[1].outcome))
    reason = gravest.reason if len(verdicts) == 1 else f"in {label}, {gravest.reason}"
    return {"verdict": gravest.outcome, "reason": reason}


def _weighed(ranks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Someone is last at every collective, so each rank is held against what is usual for the others."""

    def usual(values: np.ndarray) -> np.ndarray:
        return medians_of_others(values.astype(np.float64))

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
    return ranks | {
        "is_idle": is_idle,
        "is_suspect": ranks["late_ns"] - 2 * usual(ranks["late_ns"]) >= notable,
        "is_straggler": is_certain & ~is_idle & (count >= FEWEST_COLLECTIVES),
    }


def _doubt(matching: Matching, ranks: list[Record], where: str) -> str | None:
    """Why it cannot be said that there is no straggler."""
    if not (sequences := [sequence for group in matching.shared_groups for sequence in group]):
        if matching.point_to_point_ns:
            return "the ranks share no collective, and a long send or receive may be a pipeline bubble"
        return f"no group has collectives of two ranks in the {where}"
    total, counts = sum(sequence.count for sequence in sequences), [rank["collectives"] for rank in ranks]
    if 2 * sum(counts) < total:
        return f"only {sum(counts):,} of {total:,} collectives agree across ranks in type, size and end"
    if max(counts) < FEWEST_COLLECTIVES:
        return f"the ranks share only {counted(max(counts), 'collective')}"
    suspects = [rank for rank in ranks if rank["is_suspect"]]
    inheritors = [rank for rank in suspects if 2 * rank["inherited_ns"] > rank["late_ns"]]
    for explained, but in (
        ([rank for rank in suspects if rank["is_idle"]], "with almost no work to do"),
        (inheritors, "only after longer communication elsewhere"),
        (suspects, "but that may be chance"),
    ):
        if explained:
            return f"{_are_late(explained)}, {but}"
    if unmatched := len({sequence.participant for sequence in sequences}) - len(ranks):
        return f"the collectives of {counted(unmatched, 'rank')} match those of no other"
    return None


def _are_late(ranks: list[Record]) -> str:
    return f"{listed(map(rank_label, ranks), most=3)} {'is' if len(ranks) == 1 else 'are'} late"


def rank_label(row: Mapping[str, Any]) -> str:
    """Devices take the place of ranks where those are unknown."""
    for word, key in (("rank", "rank"), ("device", "device_id")):
        if row[key] is not None:
            return f"{word} {row[key]}"
    return str(row["profile_id"])


def _cause(run: Run, rank: Record) -> str:
    if rank["computing_ns"] >= rank["idle_ns"]:
        return "computing"
    # It may have been idle before the selected time, for a collective that is within it.
    run = replace(run, selection=replace(run.selection, start_ms=None, end_ms=None))
    [idle] = records(Queues(run.device(Identity.of(rank))).idle_time())
    return "host" if 2 * idle["host_ns"] > idle["free_ns"] else "idle"
