"""All that `advise` says of one run, as plain data."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from .._analysis import Peaks
from .._base.records import Record
from .._base.wording import counted, duration, listed, percent
from .._replay import MOST_ERROR, Kind, Replay
from .._view import DeviceCheck, Identity, Run
from .estimates import Estimates, unseen_waiting_share
from .job import Job
from .subject import Subject

_MOST_SHAPES = 200
_NOTABLE = 0.1
_HOST_SWITCHES = ("with_stack", "with_modules", "record_shapes", "profile_memory")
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


def advice_of(run: Run, chip: str | None) -> RunAdvice:
    job = Job(run, chip)
    estimates, replayed = Estimates(job), _replayed(job.replay, job.subjects) if job.replay else {}
    devices = [
        own | replayed.get(Identity.of(own), dict.fromkeys(_REPLAYED)) for own in job.work
    ]
    wanted = [own["measured_on"] for own in estimates.advice[:1]]
    selected = (own for own in job.subjects if own.is_selected)
    subject = max(selected, key=lambda own: (own.label in wanted, own.measured_ns), default=None)
    not_run = [
        {"rules": ids, "lack": need.lack, "remedy": need.remedy} for need, ids in estimates.lacking.items()
    ]
    return RunAdvice(
        run,
        job.checks,
        devices,
        next((own for own in devices if not subject or Identity.of(own) == subject.device.identity), None),
        subject and subject.roofline.shapes(subject.is_analysed)[:_MOST_SHAPES],
        subject and subject.roofline.peaks,
        estimates.advice,
        estimates.hints,
        estimates.together,
        estimates.hidden,
        not_run,
        [*job.notes, *(_notes(job, estimates, subject, replayed) if subject else ())],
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


def _notes(job: Job, estimates: Estimates, subject: Subject, replayed: dict[Identity, Record]) -> Iterator[str]:
    replay, timeline = job.replay, subject.timeline
    assert replay
    if not replay.holds:
        yield f"No gain is estimated: {miss_of(replay, job.subjects)}."
    if len(job.subjects) < len(job.matching.participants):
        labels = listed(own.label for own in job.subjects)
        yield f"Of {counted(len(job.matching.participants), 'device')}, those that decide the step are replayed: {labels}."
    if replay.holds:
        left = subject.measured_ns - estimates.together["gain_ns"] - replayed[subject.device.identity]["device_floor_ns"]
        if left >= _NOTABLE * subject.measured_ns:
            yield (
                f"The device also idles for {percent(left / subject.measured_ns)} of the time, in gaps that no rule "
                "explains. I/O, garbage collection and waiting for requests all look like this."
            )
    if estimates.hidden:
        yield f"Found, but with no gain while other work decides the step: {listed(estimates.hidden, 8)}."
    for left_out, better in estimates.excluded.items():
        yield f"{left_out} is left out: it gains less than {better}, and the two exclude each other."
    if not timeline.knows_host:
        yield 'Without host calls, gains are "up to": a slow host may swallow them. Launches saved are not counted.'
    if (waiting := unseen_waiting_share(subject)) >= _NOTABLE:
        yield f"{percent(waiting)} of the time may be waiting for ranks that are not in the input, which can swallow a gain."
    if timeline.host.is_held_back:
        yield "The host was held back by the device, so its floor may be higher than it seems."
    if (between := subject.device.window.length - subject.measured_ns) >= _NOTABLE * subject.measured_ns:
        yield f"{duration(between)} before, between or after the steps is left out."
    switches = [own for own in _HOST_SWITCHES if subject.device.reader.entry.setup.switches.get(own) is True]
    if switches and any(own["id"] == "host_bound" for own in estimates.advice):
        yield f"The profiler adds to the host's work, so gains there are overstated: {listed(switches)}."


def miss_of(replay: Replay, subjects: list[Subject]) -> str:
    if replay.replayed_ns is None:
        return "the recorded launches, events and collectives contradict each other"
    errors = replay.replayed_ns / replay.measured_ns - 1
    worst = abs(errors).argmax()
    return (
        f"the unchanged replay of {subjects[worst].label} is off by {errors[worst]:+.0%}, and {MOST_ERROR:.0%} is "
        "allowed. Something that the capture does not show holds its tasks up"
    )
