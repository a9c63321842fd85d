"""Who waits for whom: the ranks of a group for the last to arrive, and the stages of a pipeline."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._analysis import MOST_WAITS, Wait, rank_label
from .._base import arrays
from .._base.records import Record, from_records
from .._base.wording import listed, ranges
from .._summary import stage_name
from .._view import Identity
from .bars import bars
from .blocks import Block, Links, note, table, text
from .links import Link
from .subjects import RunSubject
from .trails import device_of_stage, trail_id

_WAITS = {
    "waiting": "These",
    "device": "Wait for",
    "late_ns": "In all",
    "inherited_ns": "Inherited",
    "share": "Share",
    "times_last": "Times",
    "longest_ns": "Longest",
}


def who_waits(run: RunSubject) -> Iterator[Block]:
    verdict = run.evidence.verdict
    if not (waits := verdict.waits):
        return
    total = sum(own.late_ns for own in waits)
    rows = from_records(
        (
            own._asdict()
            | {"waiting": _ranks(run, own.waiting), "device": _awaited(run, own)}
            | {"share": own.late_ns / total, "index": index}
            for index, own in enumerate(waits)
        ),
        **dict.fromkeys(["waiting", "device"], arrays.TEXT),
        **dict.fromkeys(["index", "late_ns", "times_last", "longest_ns", "inherited_ns"], pa.int64()),
        share=pa.float64(),
    )
    links: Links = {
        "device": lambda row: run.to_device(waits[row["index"]].awaited),
        "longest_ns": lambda row: {"trail": trail_id(run, "wait", row["index"])},
    }
    yield note(
        "A row is one rank in one of its groups, and how long the others wait for it. Someone is always "
        "last, so only a straggler is late by more than chance. Inherited lateness is from a wait in another "
        "group."
    )
    yield table(rows, _WAITS, MOST_WAITS, links=links)
    if len(waits) == MOST_WAITS:
        yield note(f"Only the {MOST_WAITS} longest waits are listed, and the shares are of these.")
    for rank in verdict.late_starters[:1]:
        yield note(
            text(f"This includes the wait for {rank_label(run.evidence.run, rank)} to begin profiling.")
        )


def _ranks(run: RunSubject, devices: list[Identity]) -> str:
    ranks = {own.rank for own in devices if own.rank is not None}
    if len(ranks) < len(devices):
        return listed(map(run.label, devices), 3)
    return f"rank{'s' * (len(ranks) > 1)} {ranges(ranks)}"


def _awaited(run: RunSubject, wait: Wait) -> str:
    if wait.latecomer:
        return run.label(wait.latecomer.device)
    return f"{rank_label(run.evidence.run, wait.awaited)} (not in the input)"


def pipeline(run: RunSubject) -> Iterator[Block]:
    if not (stages := run.evidence.stages):
        return
    times = {
        "compute_ns": "Compute",
        "waiting_ns": "Waits in sends and receives",
        "other_ns": "Other communication",
        "free_ns": "Free",
    }
    rows = [
        own
        | {"stage_id": own["stage"], "ranks": (own["ranks"] and f"ranks {ranges(own['ranks'])}") or None}
        | {"other_ns": max(own["exposed_communication_ns"] - own["waiting_ns"], 0), "index": index}
        for index, own in enumerate(stages)
    ]
    numbers = dict.fromkeys(["index", "stage_id", "window_ns", *times], pa.int64())
    found = from_records(rows, ranks=arrays.TEXT, **numbers)

    def to_stage(row: Record) -> Link | None:
        device = device_of_stage(run, stages[row["index"]])
        return run.to_device(device._asdict()) if device else None

    yield note("A stage that waits long is the victim. The one that computes longest sets the pace.")
    parts = {title: arrays.ints(found[column]) for column, title in times.items()}
    plot = bars(lambda places: [stage_name(stages[own]) for own in places], np.arange(len(stages)), parts)
    yield plot | {"colours": ["compute", "waiting", "communication", "free"]}
    titles = {"stage_id": "Stage", "ranks": "Ranks", **times, "window_ns": "Window"}
    yield table(found, titles, run.budget.rows, "first", {"ranks": to_stage})
    yield note("Each time is the median of the stage's ranks.")
