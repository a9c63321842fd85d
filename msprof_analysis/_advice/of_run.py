"""All that `advise` says of one run, as plain data."""

from typing import NamedTuple

import pyarrow as pa

from .._analysis import Peaks
from .._base.records import Record
from .._replay import Kind, Replay
from .._view import DeviceCheck, Identity, Run, has_start_times
from .estimates import Estimates
from .examples import Example
from .job import Job
from .launches import launch_hints
from .notes import notes_on
from .subject import Subject

_REPLAYED = ("replayed_ns", "host_floor_ns", "device_floor_ns", "critical_path")


class RunAdvice(NamedTuple):
    run: Run
    checks: list[DeviceCheck]
    devices: list[Record]
    main: Record | None
    """Of those, the one that the first advice was measured on."""
    shapes: pa.RecordBatch | None
    peaks: Peaks | None
    """Both of that device."""
    advice: list[Record]
    hints: list[Record]
    """Advice without a gain."""
    together: Record
    hidden: list[str]
    not_run: list[Record]
    notes: list[str]
    examples: dict[str, Example]
    """By the id of the rule."""


def advice_of(run: Run, chip: str | None) -> RunAdvice:
    job = Job(run, chip)
    advice = _of_job(run, job)
    job.subjects.clear()  # They refer to each other, which would keep all their rows in memory.
    return advice


def _of_job(run: Run, job: Job) -> RunAdvice:
    estimates, replayed = Estimates(job), _replayed(job.replay, job.subjects) if job.replay else {}
    devices = [own | replayed.get(Identity.of(own), dict.fromkeys(_REPLAYED)) for own in job.work]
    wanted = [own["measured_on"] for own in estimates.advice[:1]]
    selected = (own for own in job.subjects if own.is_selected)
    subject = max(selected, key=lambda own: (own.label in wanted, own.measured_ns), default=None)
    not_run = [
        {"rules": ids, "lack": need.lack, "remedy": need.remedy} for need, ids in estimates.lacking.items()
    ]
    main = next((own for own in devices if not subject or Identity.of(own) == subject.device.identity), None)
    notes = notes_on(job, estimates, subject, main["device_floor_ns"]) if subject and main else ()
    return RunAdvice(
        run,
        job.checks,
        devices,
        main,
        subject.roofline.shapes(subject.is_analysed) if subject else None,
        subject.roofline.peaks if subject else None,
        estimates.advice,
        estimates.hints if has_start_times(run) else launch_hints(run),
        estimates.together,
        estimates.hidden,
        not_run,
        [*job.notes, *notes],
        estimates.examples,
    )


def _replayed(replay: Replay, subjects: list[Subject]) -> dict[Identity, Record]:
    if (replayed := replay.replayed_ns) is None:
        return {}
    floors = (replay.floors(Kind.KERNEL), replay.floors(Kind.HOST, Kind.IDLE)) if replay.holds else None
    found = {}
    for number, subject in enumerate(subjects):
        knows_host = subject.timeline.knows_host
        found[subject.device.identity] = {
            # Without launches the gaps are taken as they were, so there is nothing to check.
            "replayed_ns": int(replayed[number]) if knows_host else None,
            "host_floor_ns": int(floors[0][number]) if floors and knows_host else None,
            "device_floor_ns": int(floors[1][number]) if floors else None,
            "critical_path": replay.critical_path(number) if floors and subject.is_selected else None,
        }
    return found
