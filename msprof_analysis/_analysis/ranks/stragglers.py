"""Whether the lateness of a rank is enough to name it. See docs/analysis.md#stragglers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.records import Record, records
from ..._base.wording import counted, listed, shortened
from ..._view import Identity, Run
from ..idle import Queues
from ..results import device_rows
from .absent import absent_ranks
from .alignment import FEWEST_COLLECTIVES
from .lateness import lateness
from .matching import Matching
from .medians import medians_of_others
from .waits import Wait, Waits

_NOTABLE_SHARE, _NOTABLE_NS = 0.01, 100_000
_GROSS_SHARE = 0.05
_DEVIATIONS = 5
_OUTCOMES = ("found", "inconclusive", "none")
_IDLE_SHARE = 0.1
_UNLIKELY_STREAK = 8
_COUNTS = "computing_ns idle_ns inherited_ns longest_ns times_last collectives window_ns"
_COLUMNS = {
    "late_ns": pa.int64(),
    "in_input": pa.bool_(),
    "cause": arrays.TEXT,
    **dict.fromkeys(_COUNTS.split(), pa.int64()),
    "group_name": arrays.TEXT,
    "remote_rank": pa.int64(),
}


class Verdict(NamedTuple):
    outcome: str
    reason: str
    stragglers: pa.RecordBatch
    has_peers: bool
    """False if there was only one rank, and it names no other."""
    late_starters: list[Record]
    """The ranks that were late at their first collective because they began later, by `start_ns`."""
    waits: list[Wait]


def judge(run: Run, matching: Matching) -> Verdict:
    """Among all ranks, selected or not."""
    waits = Waits()
    ranks = _present_ranks(matching, waits)
    named: list[Record] = [
        rank | _explanation(run, rank) | {"in_input": True} for rank in ranks if rank["is_straggler"]
    ]
    absent = absent_ranks(matching, ranks, named, waits)
    named += [rank | {"run": run.label} for rank in absent if rank["is_straggler"]]
    named.sort(key=lambda rank: -rank["late_ns"])
    if named:
        outcome, reason = "found", f"{_are_late(run, named)} by more than chance explains"
    elif suspects := [rank for rank in absent if rank["is_suspect"]]:
        outcome, reason = "inconclusive", f"{_are_late(run, suspects)}, but that may be chance"
    elif len(matching.participants) < 2:
        outcome, reason = "inconclusive", "it takes two ranks to compare"
    elif doubt := _doubt(run, matching, ranks):
        outcome, reason = "inconclusive", doubt
    else:
        outcome, reason = "none", f"the {len(ranks):,} ranks wait for each other about equally"
    late_starters = [rank for rank in ranks if rank["start_ns"] and rank["has_kernels"]]
    late_starters.sort(key=lambda rank: -rank["start_ns"])
    has_peers = len(matching.participants) > 1 or bool(named)
    return Verdict(
        outcome, reason, device_rows(named, **_COLUMNS), has_peers, late_starters, waits.longest(run)
    )


def _present_ranks(matching: Matching, waits: Waits) -> list[Record]:
    """Those with matched collectives, the latest first."""
    if len(participants := list(matching.participants)) < 2:
        return []
    columns = lateness(matching, waits)
    weighed = _weighed(
        _without_start({name: own[columns["collectives"] > 0] for name, own in columns.items()})
    )
    latest_first = records(arrays.sort_by(arrays.batch_of(**weighed), "late_ns", descending=True))
    return [rank | participants[rank["participant"]].identity._asdict() for rank in latest_first]


def _without_start(ranks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One that is late mostly at the first collective, and began that much later, began profiling late."""
    notable = np.maximum(_NOTABLE_SHARE * ranks["window_ns"], _NOTABLE_NS)
    start = np.where(ranks["start_ns"] >= np.maximum(notable, ranks["late_ns"] / 2), ranks["start_ns"], 0)
    rest = {name: (ranks[name] - start).clip(min=0) for name in ("late_ns", "idle_ns")}
    squares = (ranks["own_squares"] - start.astype(np.float64) ** 2).clip(min=0)
    longest = np.minimum(ranks["longest_ns"], rest["late_ns"])
    return (
        ranks
        | rest
        | {"start_ns": start, "lag": ranks["lag"] - start, "own_squares": squares, "longest_ns": longest}
    )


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
    # Pauses that strike all ranks in turn stay below this.
    by_chance = _DEVIATIONS * np.sqrt(usual(ranks["own_squares"]))
    # A deviation that is estimated from few collectives may be far too low. A delay that varies is no
    # jitter, so the others' deviation counts if it is less.
    variance = np.minimum(ranks["lag_variance"], usual(ranks["lag_variance"] / count) * count)
    jitter = _DEVIATIONS * (1 + 8 / count) * np.sqrt(variance)
    is_always_last = (ranks["times_last"] == count) & (count >= _UNLIKELY_STREAK)
    is_idle, known = np.zeros(len(own), np.bool_), ranks["has_kernels"]
    is_idle[known] = ranks["compute_ns"][known] < _IDLE_SHARE * usual(ranks["compute_ns"][known])
    is_certain = (own - usual(own) >= np.maximum(notable, by_chance)) & (
        (ranks["lag"] > jitter) | is_always_last
    )
    # The jitter of one that is last because it has waited elsewhere always adds, and never cancels.
    is_certain &= 2 * own >= ranks["inherited_ns"]
    # Many kernels can vouch for few collectives.
    gross = np.maximum(_GROSS_SHARE * ranks["window_ns"], _NOTABLE_NS)
    is_sustained = (own - usual(own) >= gross) & (2 * ranks["extra_work_ns"] >= own)
    return ranks | {
        "is_idle": is_idle,
        "is_suspect": ranks["late_ns"] - 2 * usual(ranks["late_ns"]) >= notable,
        "is_unsure": ranks["unsure_ns"] - 2 * usual(ranks["unsure_ns"]) >= notable,
        "is_straggler": np.where(count >= FEWEST_COLLECTIVES, is_certain, is_sustained) & ~is_idle,
    }


def _doubt(run: Run, matching: Matching, ranks: list[Record]) -> str | None:
    """Why it cannot be said that there is no straggler."""
    groups = filter(matching.is_within_a_stage, matching.shared_groups)
    if not (sequences := [sequence for group in groups for sequence in group]):
        if any(own.order for own in matching.sends.values()):
            return "no two ranks of a stage share a collective, and a long send or receive may be a bubble"
        where = "input" if run.selection.is_all_time else "selected time"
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
        (
            [rank for rank in ranks if rank["is_unsure"]],
            "but may itself wait for a rank that is not in the input",
        ),
        (
            [rank for rank in ranks if rank["start_ns"] and not rank["has_kernels"]],
            "but only for the first collective, as when a profiler starts later",
        ),
    ):
        if explained:
            return f"{_are_late(run, explained)}, {but}"
    if unmatched := len({sequence.participant for sequence in sequences}) - len(ranks):
        return f"the collectives of {counted(unmatched, 'rank')} match those of no other"
    if any(
        own.membership.size > len(group) and not own.waits.any()
        for group in matching.groups
        for own in group[:1]
    ):
        return "the ranks in the input wait about equally, and nothing shows whether for those that are not"
    return None


def _are_late(run: Run, ranks: list[Record]) -> str:
    labels = (rank_label(run, rank) for rank in ranks)
    return f"{listed(labels, most=3)} {'is' if len(ranks) == 1 else 'are'} late"


def rank_label(run: Run, row: Mapping[str, Any]) -> str:
    """Also of one that is not in the input, whose rank in the job may be unknown."""
    if row["profile_id"] is not None:
        return run.label_of(Identity.of(row))
    if row["rank"] is not None:
        return f"rank {row['rank']}"
    return f"member {row['remote_rank']} of group {shortened(row['group_name'] or '(unnamed)', 32)}"


def _explanation(run: Run, rank: Record) -> Record:
    if rank["unexplained_ns"] > rank["computing_ns"] + rank["idle_ns"]:
        return {"cause": "unknown", "computing_ns": None, "idle_ns": None}
    return {"cause": _cause(run, rank)}


def _cause(run: Run, rank: Record) -> str:
    if rank["computing_ns"] >= rank["idle_ns"]:
        return "computing"
    # It may have been idle before the selected time, for a collective that is within it.
    run = replace(run, selection=replace(run.selection, start_ms=None, end_ms=None))
    [idle] = records(Queues(run.device(Identity.of(rank))).idle_time())
    return "host" if 2 * idle["host_ns"] > idle["free_ns"] else "idle"
