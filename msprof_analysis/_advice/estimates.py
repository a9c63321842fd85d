"""From what the rules find on each device to a job's advice, with its gains by replay."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats
from .._base.records import Record
from .._base.wording import duration, fine_percent
from .._replay import Edit, Kind, Replay, Timeline, combined
from .examples import example_of
from .job import Job
from .places import place_of
from .rule import LEAST_SHARE, RULES, Hit, Need, Rule
from .subject import Subject

_ABOUT_AS_MUCH = 0.9


class _Found(NamedTuple):
    rule: Rule
    hits: dict[Subject, Hit]
    subject: Subject
    """The device that it is told of."""
    gain_ns: int | None

    @property
    def hit(self) -> Hit:
        return self.hits[self.subject]

    @property
    def has_gain(self) -> bool:
        return self.hit.edit is not None or self.hit.share is not None

    @property
    def worth_ns(self) -> float:
        """Its gain; without an estimate, the work that the fix takes away."""
        return _saved_ns(self.subject, self.hit) if self.gain_ns is None else self.gain_ns

    @property
    def share(self) -> float:
        return self.worth_ns / self.subject.measured_ns


class Estimates:
    def __init__(self, job: Job) -> None:
        self._job, self.lacking = job, defaultdict[Need, list[str]](list)
        """The rules that could not run, by what the capture lacks."""
        found = [own for rule in RULES if (own := self._applied(rule))]
        worthwhile = sorted(
            (own for own in found if own.has_gain and own.share >= own.rule.least_share),
            key=lambda own: -own.worth_ns,
        )
        advised: list[_Found] = []
        self.excluded: dict[str, str] = {}
        """The rules that are left out, each with the better one whose fix it cannot be combined with."""
        for own in worthwhile:
            if rival := next((other for other in advised if _exclude(own, other)), None):
                self.excluded[own.rule.id] = rival.rule.id
            else:
                advised.append(own)
        self.advice = [self._record(own) for own in advised]
        self.hints = [self._record(own) for own in found if not own.has_gain]
        self.examples = {
            own.rule.id: example_of(own.subject, own.hit)
            for own in (*advised, *(own for own in found if not own.has_gain))
        }
        self.hidden = [
            own.rule.id for own in found if own.has_gain and own.share < LEAST_SHARE and _is_large(own)
        ]
        """The rules whose work is worth having, but is not on the critical path."""
        self.together = self._together(advised)

    def _applied(self, rule: Rule) -> _Found | None:
        subjects, replay = self._job.subjects, self._job.replay
        unmet = {own: next((need for need in rule.needs if not need.is_met(own)), None) for own in subjects}
        if lack := next((need for own, need in unmet.items() if need and own.is_selected), None):
            self.lacking[lack].append(rule.id)
        hits = {own: hit for own in subjects if not unmet[own] and (hit := rule.check(own))}
        told = [own for own in hits if own.is_selected or rule.is_of_job]
        if not told or not replay:
            return None
        gains = np.zeros(len(subjects))
        # The replay is the dear part, and no fix gains more than it takes away.
        if replay.holds and any(
            2 * _most_gain_ns(*own) >= LEAST_SHARE * own[0].measured_ns for own in hits.items()
        ):
            gains = _gains(replay, subjects, [hits])
        # Ranks that wait for each other gain alike. The fault is that of the one with the most of it.
        gain_on = dict(zip(subjects, gains, strict=True))
        told = _about_greatest({own: max(gain_on[own], 0) for own in told})
        subject = _about_greatest({own: _saved_ns(own, hits[own]) for own in told})[0]
        return _Found(rule, hits, subject, round(gain_on[subject]) if replay.holds else None)

    def _together(self, advised: list[_Found]) -> Record:
        subjects, replay = self._job.subjects, self._job.replay
        if not replay or not replay.holds:
            return {"gain_ns": None, "gain_share": None, "is_bound": False}
        if not advised:
            return {"gain_ns": 0, "gain_share": 0.0, "is_bound": False}
        first = advised[0]
        gain = first.gain_ns or 0
        if len(advised) > 1:
            gain = round(
                _gains(replay, subjects, [own.hits for own in advised])[subjects.index(first.subject)]
            )
        # Two fixes of one cause can undo each other. The better one alone is possible too.
        gain = max(gain, first.gain_ns or 0)
        is_bound = any(map(_is_bound, advised))
        return {"gain_ns": gain, "gain_share": gain / first.subject.measured_ns, "is_bound": is_bound}

    def _record(self, found: _Found) -> Record:
        subject, hit, gain = found.subject, found.hit, found.gain_ns if found.has_gain else None
        device = subject.device.identity._asdict()
        absent = (
            {"profile_id": None, "rank": hit.absent_rank[0], "device_id": None} if hit.absent_rank else {}
        )
        share = None if gain is None else gain / subject.measured_ns
        estimate = {"gain_ns": gain, "gain_share": share, "is_bound": _is_bound(found)}
        return {
            "id": found.rule.id,
            **device | absent | estimate,
            "matches": hit.matches,
            "kernel_ns": 0 if hit.kernels is None else int(subject.durations[hit.kernels].sum()),
            "evidence": f"{hit.text}.",
            "text": f"{hit.text}." + ("" if gain is None else f" The estimated gain is {gain_of(estimate)}."),
            "place": place_of(subject, hit),
            "fix": hit.fix or found.rule.fix,
            "risk": hit.risk or found.rule.risk,
            "measured_on": subject.label,
            "found_on": [own.label for own in found.hits],
        }


def _gains(replay: Replay, subjects: list[Subject], fixes: Iterable[dict[Subject, Hit]]) -> Floats:
    """Of each device, with every fix made wherever it was found."""
    edits, remaining = defaultdict[Timeline, list[Edit]](list), 1.0
    for hits in fixes:
        remaining *= 1 - max(hit.share or 0 for hit in hits.values())
        for subject, hit in hits.items():
            edits[subject.timeline] += [] if hit.edit is None else [hit.edit]
    measured = np.array([own.measured_ns for own in subjects])
    gains = replay.gains({timeline: combined(own) for timeline, own in edits.items() if own})
    total: Floats = measured - (measured - gains) * remaining
    return total


def _about_greatest(values: dict[Subject, float]) -> list[Subject]:
    return [own for own, value in values.items() if value >= _ABOUT_AS_MUCH * max(values.values())]


def _saved_ns(subject: Subject, hit: Hit) -> float:
    return (hit.share or 0) * subject.measured_ns + (
        0 if hit.edit is None else subject.timeline.saved_ns(hit.edit)
    )


def _most_gain_ns(subject: Subject, hit: Hit) -> float:
    """But to drop a synchronising call gains more than it lasts."""
    is_unbounded = hit.edit is not None and (hit.edit[subject.timeline.kinds == Kind.SYNC] == 0).any()
    return subject.measured_ns if is_unbounded else _saved_ns(subject, hit)


def _is_large(found: _Found) -> bool:
    return _saved_ns(found.subject, found.hit) >= 2 * found.rule.least_share * found.subject.measured_ns


def _exclude(one: _Found, other: _Found) -> bool:
    return any(b.rule.id in hit.excludes for a, b in ((one, other), (other, one)) for hit in a.hits.values())


def _is_bound(found: _Found) -> bool:
    """Whether something that the capture does not show may take a part of the gain."""
    return found.hit.is_bound or not found.subject.timeline.knows_host or found.subject.may_wait_unseen


def gain_of(row: Record) -> str:
    """In words, for a piece of advice or for all together."""
    if row["gain_ns"] is None:
        return "no estimate"
    how = "up to" if row["is_bound"] else "about"
    return f"{how} {fine_percent(row['gain_share'])} ({duration(row['gain_ns'])})"
