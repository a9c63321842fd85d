"""From the selected runs to their figures, measured alike; and for two, to the explanation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from math import log

from .._base.records import Record
from .._comparing import Unit
from .._view import DeviceCheck, Run, side_by_side
from ..errors import InputError
from .change import IDLE, TRANSFER, WAITING
from .explanation import Explanation, explain
from .steps import Mode, Steps, may_be_a_benchmark
from .subjects import DeviceStep, Figures, Subject, figures_of


@dataclass(frozen=True)
class Study:
    figures: list[Figures]
    checks: list[list[DeviceCheck]]
    """Both are by run."""
    explanation: Explanation | None = None
    of_means: Explanation | None = None
    where: str = ""
    """The device that is explained, if there are several."""
    devices: list[Record] = field(default_factory=list)
    """Those that both runs have."""


def study(runs: dict[str, Run | None], ignore: tuple[str, ...]) -> Study:
    """A run that could not be read is None."""
    if len(runs) == 2:
        return _of_two([Subject.of(label, run, Mode(ignore)) for label, run in runs.items() if run])
    found = side_by_side(
        [(partial(_alone, label, run, Mode(ignore)), [run] if run else []) for label, run in runs.items()]
    )
    # Beside a benchmark's calls, the steps of another benchmark are calls too.
    if any(own.unit is Unit.REPETITION and not own.counts_idle for own, _ in found):
        for place, (label, run) in enumerate(runs.items()):
            if (own := found[place][0]).counts_idle and own.unit is not Unit.RUN and own.may_be_a_benchmark:
                found[place] = _alone(label, run, Mode(ignore, counts_idle=False))
    return Study([own for own, _ in found], [checks for _, checks in found])


def _alone(label: str, run: Run | None, mode: Mode) -> tuple[Figures, list[DeviceCheck]]:
    if not run:
        return Figures({"label": label}), []
    subject = Subject.of(label, run, mode)
    if not subject.devices:
        return Figures({"label": label}), subject.checks
    return figures_of(subject, subject.steps(subject.deciding)), subject.checks


def _of_two(subjects: list[Subject]) -> Study:
    for own in subjects:
        if not own.devices:
            causes = [problem.message for check in own.checks for problem in check.problems]
            causes += ["all its kernels are ignored" if own.mode.ignore else "no device was recorded"]
            raise InputError(f"{own.label}: {causes[0]}")
    sides = _chosen(subjects)
    if (mode := _common_mode(sides, subjects[0].mode)) != subjects[0].mode:
        sides = _chosen(subjects := [Subject.of(own.label, own.run, mode) for own in subjects])
    explanation, of_means = explain(*sides)
    figures = [figures_of(*own) for own in zip(subjects, sides, strict=True)]
    for side, row in zip(("before_ns", "after_ns"), (own.row for own in figures), strict=True):
        # As rounded in the parts. A kernel that waits is still compute.
        exposed, free = (
            sum(getattr(part, side) for part in explanation.parts if part.kind in kinds and not part.before)
            for kinds in ((TRANSFER, WAITING), (IDLE,))
        )
        if row["free_ns"] is not None:
            row.update(exposed_communication_ns=exposed, free_ns=free)
        row["compute_ns"] = row["step_ns"] - exposed - free
    names = [own.run.label_of(steps.device.identity) for own, steps in zip(subjects, sides, strict=True)]
    has_ranks = any(len(own.devices) > 1 or len(own.run.readers) > 1 for own in subjects)
    where = " against ".join(dict.fromkeys(names)) if has_ranks else ""
    checks = [own.checks for own in subjects]
    return Study(figures, checks, explanation, of_means, where, list(_devices(subjects)))


def _same_devices(subjects: list[Subject]) -> list[tuple[DeviceStep, DeviceStep]]:
    before, after = ({own.place: own for own in subject.devices} for subject in subjects)
    return [(before[place], after[place]) for place in sorted(before.keys() & after.keys(), key=str)]


def _chosen(subjects: list[Subject]) -> list[Steps]:
    """One device, the same in both: that which waits least in either, since it decides the step."""
    pairs = _same_devices(subjects) or [(subjects[0].deciding, subjects[1].deciding)]
    pair = max(pairs, key=lambda pair: max(own.own_ns for own in pair))
    return [subject.steps(own) for subject, own in zip(subjects, pair, strict=True)]


def _common_mode(sides: list[Steps], mode: Mode) -> Mode:
    if sides[0].counts_idle != sides[1].counts_idle:
        devices = [own.device for own in sides]
        is_timed = all(own.has_timeline for own in devices)
        mode = mode._replace(counts_idle=is_timed and not all(map(may_be_a_benchmark, devices)))
    whole, stepped = sorted(sides, key=lambda own: own.unit is not Unit.RUN)
    if whole.unit is not Unit.RUN or stepped.unit is Unit.RUN:
        return mode
    # A run without steps may be one step, or as long as the other run.
    one_step, all_steps = stepped.mean_count(stepped.of_kernel), len(stepped.device.kernels)
    apart = [abs(log((len(whole.device.kernels) + 1) / (own + 1))) for own in (one_step, all_steps)]
    return mode._replace(use_steps=apart[0] <= apart[1])


def _devices(subjects: list[Subject]) -> Iterator[Record]:
    for before, after in sorted(_same_devices(subjects), key=lambda pair: [n or 0 for n in pair[0].place]):
        yield {
            "name": subjects[1].run.label_of(after.identity),
            "rank": after.identity.rank,
            "device_id": after.identity.device_id,
            "before_ns": before.step_ns,
            "after_ns": after.step_ns,
            "before_compute_ns": before.compute_ns,
            "after_compute_ns": after.compute_ns,
        }
