"""A run as the rules see it: its ranks compared, and the devices that decide the step ready to be replayed."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .. import _analysis as analysis
from .._analysis import Matching, Participation, Roofline
from .._base.arrays import Mask, span
from .._base.records import Record
from .._replay import Replay, analysed_steps, analysed_time
from .._summary import needs_all_ranks
from .._view import Device, DeviceCheck, Profile, Run, check_device
from .choice import deciding_devices, fits_in_memory, stretch_of
from .subject import Subject


class _Survey(NamedTuple):
    """What is kept of every device."""

    check: DeviceCheck | None
    participation: Participation | None
    work: Record | None


class Job:
    def __init__(self, run: Run, chip: str | None) -> None:
        all_ranks, self.chip, self.notes = needs_all_ranks(run), chip, list[str]()
        first = next(
            (own for profile in run.profiles() for own in profile.devices() if own.is_measured), None
        )
        if first:
            run, self.notes = stretch_of(first, run, sum(len(own.ranks) for own in run.readers))
        self.run = run
        if fits_in_memory(run):
            devices = [own for profile in run.profiles(all_ranks) for own in profile.devices(all_ranks)]
            # The one that has been read is not read again.
            devices = [
                first.during(own.period) if first and own.identity == first.identity else own
                for own in devices
            ]
            surveys = [_survey(run, own) for own in devices]
        else:
            devices, first = [], None
            surveys = [
                own for part in run.map(partial(_of_profile, run, chip, all_ranks), all_ranks) for own in part
            ]
        self.checks = [own.check for own in surveys if own.check]
        self.matching = matching = Matching(own.participation for own in surveys if own.participation)
        self.verdict = analysis.judge(run, matching)
        self.stages = analysis.stage_rows(analysis.device_stages(matching.stages, matching.sends))
        self._surveyed = [own.work for own in surveys if own.work]
        self._devices = devices or [run.device(own) for own in deciding_devices(run, matching, self.verdict)]
        timed = [own for own in self._devices if own.is_measured and len(analysed_time(own) & own.busy)]
        self.replay = Replay(timed, matching, self.verdict) if timed else None

    @cached_property
    def subjects(self) -> list[Subject]:
        """In the order of the replay's timelines."""
        subjects: list[Subject] = []
        stages = {own.identity: stage for own, stage in self.matching.stages.items()}
        for timeline in self.replay.timelines if self.replay else ():
            stage = stages.get(timeline.device.identity)
            subjects.append(
                Subject(timeline, self.run, self.chip, subjects, self.verdict, self.stages, stage)
            )
        return subjects

    def work_of_devices(self) -> list[Record]:
        """The time, the FLOPs and the MFU of each selected device."""
        rooflines = {own.device.identity: own.roofline for own in self.subjects}
        return self._surveyed or [
            _work(own, rooflines.get(own.identity) or Roofline(own, self.chip))
            for own in self._devices
            if own.is_measured and _is_selected(self.run, own)
        ]


def _is_selected(run: Run, device: Device) -> bool:
    return run.selection.wants_device(device.identity.rank, device.identity.device_id)


def _survey(run: Run, device: Device) -> _Survey:
    check = check_device(device) if _is_selected(run, device) else None
    return _Survey(check, analysis.participation(device) if device.is_measured else None, None)


def _of_profile(run: Run, chip: str | None, all_ranks: bool, profile: Profile) -> list[_Survey]:
    surveys = []
    for device in profile.devices(all_ranks):
        own = _survey(run, device)
        surveys.append(
            own._replace(work=own.check and own.participation and _work(device, Roofline(device, chip)))
        )
    return surveys


def _work(device: Device, roofline: Roofline) -> Record:
    time, peaks = analysed_time(device), roofline.peaks
    wanted: Mask = (
        time.overlaps(*span(device.kernels)) if len(time) else np.ones(len(device.kernels), np.bool_)
    )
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
