"""A run as the rules see it: its ranks compared, and the devices that decide the step ready for replay."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from .. import _analysis as analysis
from .._analysis import Matching, Participation, Roofline
from .._base.arrays import span
from .._base.intervals import Intervals
from .._base.records import Record
from .._replay import Replay, analysed_steps, analysed_time
from .._summary import needs_all_ranks
from .._view import Device, DeviceCheck, Profile, Run, Selection, check_device
from .choice import deciding_devices, fits_in_memory, stretch_of
from .subject import Subject


class _Measured(NamedTuple):
    roofline: Roofline
    time: Intervals

    @classmethod
    def of(cls, device: Device, chip: str | None) -> "_Measured":
        return cls(Roofline(device, chip), analysed_time(device))


class _Survey(NamedTuple):
    """What is kept of every device. Those that are not selected are only compared with."""

    check: DeviceCheck | None
    participation: Participation | None
    work: Record | None


class Job:
    def __init__(self, run: Run, chip: str | None) -> None:
        self.run, self.notes, self._chip = run, list[str](), chip
        measure = cache(partial(_Measured.of, chip=chip))
        surveys, devices = self._surveyed(measure)
        self.checks = [own.check for own in surveys if own.check]
        self.work = [own.work for own in surveys if own.work]
        """The time, the FLOPs and the MFU of each selected device."""
        self.matching = matching = Matching(own.participation for own in surveys if own.participation)
        verdict = analysis.judge(self.run, matching)
        devices = devices or [*map(self.run.device, deciding_devices(self.run, matching, verdict))]
        times = {own: measure(own).time for own in devices if own.is_measured}
        times = {device: time for device, time in times.items() if len(time & device.busy)}
        self.replay = Replay(times, matching, verdict) if times else None

        self.subjects: list[Subject] = []
        """In the order of the replay's timelines."""
        stages = analysis.stage_rows(analysis.device_stages(matching.stages, matching.sends))
        slow = {own.identity: ratio for own, ratio in analysis.slow_peers(matching).items()}
        stage_of = {own.identity: stage for own, stage in matching.stages.items()}
        for timeline in self.replay.timelines if self.replay else ():
            device, of_job = timeline.device, (self.run, self.subjects, verdict, stages, slow)
            self.subjects.append(
                Subject(timeline, measure(device).roofline, stage_of.get(device.identity), *of_job)
            )

    def _surveyed(self, measure: Callable[[Device], _Measured]) -> tuple[list[_Survey], list[Device]]:
        """With all devices, if they are few enough to be kept. It narrows the run to what is replayed."""
        all_ranks, count = needs_all_ranks(self.run), sum(len(own.ranks) for own in self.run.readers)
        measured = (own for profile in self.run.profiles() for own in profile.devices() if own.is_measured)
        if first := next(measured, None):
            self.run, self.notes = stretch_of(first, self.run, count)
        if not fits_in_memory(run := self.run):
            del first, measured
            parts = run.map(partial(_of_profile, run.selection, self._chip, all_ranks), all_ranks)
            return [own for part in parts for own in part], []
        devices = [
            first.during(own.period) if first and own.identity == first.identity else own
            for profile in run.profiles(all_ranks)
            for own in profile.devices(all_ranks)
        ]
        return [_survey(run.selection, own, measure) for own in devices], devices


def _of_profile(selection: Selection, chip: str | None, all_ranks: bool, profile: Profile) -> list[_Survey]:
    return [_survey(selection, own, partial(_Measured.of, chip=chip)) for own in profile.devices(all_ranks)]


def _survey(selection: Selection, device: Device, measure: Callable[[Device], _Measured]) -> _Survey:
    is_selected = selection.wants_device(device.identity.rank, device.identity.device_id)
    # The roofline needs much memory for a moment, so it comes before the tasks are read.
    work = _work(device, *measure(device)) if is_selected and device.is_measured else None
    participation = analysis.participation(device) if device.is_measured else None
    return _Survey(check_device(device) if is_selected else None, participation, work)


def _work(device: Device, roofline: Roofline, time: Intervals) -> Record:
    peaks = roofline.peaks
    wanted = time.overlaps(*span(device.kernels)) if len(time) else np.ones(len(device.kernels), np.bool_)
    totals, measured = roofline.totals(wanted), time.length or None
    flops, ideal_ns = totals["flops"], totals["ideal_ns"]
    return device.identity._asdict() | {
        "steps": len(analysed_steps(device)),
        "measured_ns": measured,
        "flops": flops,
        "unknown_flops_share": totals["unknown_share"],
        "peak_flops_per_s": peaks.flops_per_s,
        "peak_bytes_per_s": peaks.memory_bytes_per_s,
        "mfu": flops and measured and peaks.flops_per_s and flops / peaks.flops_per_s / (measured / 1e9),
        "typed_mfu": ideal_ns and measured and ideal_ns / measured,
        "assumed": peaks.assumed,
    }
