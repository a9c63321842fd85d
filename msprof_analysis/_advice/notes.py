"""What a reader must know to weigh the advice."""

from collections.abc import Iterator

from .._base.wording import counted, duration, listed, percent
from .._replay import MOST_ERROR, Replay
from .estimates import Estimates
from .job import Job
from .subject import Subject

_NOTABLE = 0.1


def notes_on(job: Job, estimates: Estimates, subject: Subject, device_floor_ns: int | None) -> Iterator[str]:
    """`subject` is the device that the screen is about."""
    assert job.replay
    if not job.replay.holds:
        yield f"No gain is estimated: {miss_of(job.replay, job.subjects)}."
    if len(job.subjects) < (count := len(job.matching.participants)):
        labels = listed(own.label for own in job.subjects)
        yield f"Of {counted(count, 'device')}, those that decide the step are replayed: {labels}."
    if device_floor_ns is not None:
        unexplained = 1 - (estimates.together["gain_ns"] + device_floor_ns) / subject.measured_ns
        if unexplained >= _NOTABLE:
            yield (
                f"The device idles for {percent(unexplained)} of the time in gaps that no rule explains. "
                "I/O, garbage collection and waiting for requests all look like this."
            )
    if estimates.hidden:
        yield f"Found, but with no gain while other work decides the step: {listed(estimates.hidden, 8)}."
    for left_out, better in estimates.excluded.items():
        yield f"{left_out} is left out: it gains less than {better}, and the two exclude each other."
    yield from _of_the_capture(subject, {own["id"] for own in estimates.advice})


def _of_the_capture(subject: Subject, advised: set[str]) -> Iterator[str]:
    if advised and not subject.timeline.knows_host:
        yield 'Without host calls, gains are "up to": they count kernel time, which a slow host may swallow.'
    if subject.may_wait_unseen:
        share = percent(subject.unseen_waiting_share)
        yield f"{share} of the time may be waiting that no rank in the input explains, and swallow gains."
    if subject.timeline.host.is_held_back:
        yield "The host was held back by the device, so its floor may be higher than it seems."
    if (between := subject.device.window.length - subject.measured_ns) >= _NOTABLE * subject.measured_ns:
        yield f"{duration(between)} before, between or after the steps is left out."
    if "host_bound" in advised and (switches := subject.device.reader.entry.setup.host_switches):
        yield f"The profiler adds to the host's work, so gains there are overstated: {listed(switches)}."


def miss_of(replay: Replay, subjects: list[Subject]) -> str:
    if replay.replayed_ns is None:
        return "the recorded launches, events and collectives contradict each other"
    errors = replay.replayed_ns / replay.measured_ns - 1
    worst = abs(errors).argmax()
    return (
        f"the unchanged replay of {subjects[worst].label} is off by {errors[worst]:+.0%}, where "
        f"{MOST_ERROR:.0%} is allowed. Something that the capture does not show holds its tasks up"
    )
