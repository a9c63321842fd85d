"""The figures that a summary rests on: a small result for each device, merged for each run."""

from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from .. import _analysis as analysis
from .._analysis import DeviceLinks, Matching, Participation, Queues, Verdict, labelled
from .._base import arrays
from .._base.arrays import ints
from .._base.groups import rows_by
from .._base.problems import ProblemKind, Severity
from .._base.records import Record, records
from .._base.wording import duration
from .._tables.communication import COMM_OPS
from .._view import (
    INFERRED,
    Device,
    DeviceCheck,
    Identity,
    Profile,
    Run,
    RunProblem,
    View,
    all_problems,
    check_device,
    map_runs,
    takes_part,
)
from .details import Clues, Details, clues_of, details_of, extra_compute


@dataclass(frozen=True)
class Evidence:
    """Of one run."""

    run: Run
    devices: pa.RecordBatch
    """`time_by_device`, with the causes of `idle_time` as `free_<cause>_ns`. No columns if empty."""
    clues: list[Clues]
    """For each of those."""
    steps: pa.RecordBatch
    details: Details | None
    """Of the device that computes longest. None if no device could be measured."""
    verdict: Verdict
    extra_compute: Record | None
    """Of the first straggler, if it was computing."""
    stages: list[Record]
    absent_stages: dict[int, int]
    outliers: pa.RecordBatch
    slow_links: pa.RecordBatch
    without_kernels: list[Participation]
    """The selected devices that have their collectives, but not all of their kernels."""


@dataclass
class _Found:
    """What a profile adds, for each of its devices. Those that are not selected are only compared with."""

    checks: list[DeviceCheck] = field(default_factory=list)
    participations: list[Participation] = field(default_factory=list)
    links: list[DeviceLinks] = field(default_factory=list)
    devices: list[pa.RecordBatch] = field(default_factory=list)
    clues: list[Clues] = field(default_factory=list)
    steps: list[pa.RecordBatch] = field(default_factory=list)
    work: list[tuple[tuple[int, int], Identity]] = field(default_factory=list)
    details: Details | None = None

    def add_participant(self, device: Device) -> None:
        self.participations.append(analysis.participation(device))
        self.links.append(analysis.links_of(device))


def gather(view: View, by: str = "kernel") -> tuple[list[Evidence], list[RunProblem]]:
    """The evidence of each run, and the problems of all."""
    found = map_runs(partial(_of_run, by), view.runs)
    return [evidence for evidence, _ in found], all_problems(
        view, [own for _, checks in found for own in checks]
    )


def _of_run(by: str, run: Run) -> tuple[Evidence, list[DeviceCheck]]:
    all_ranks = needs_all_ranks(run)
    found = run.map(partial(_of_profile, all_ranks, by if len(run.selected) == 1 else None), all_ranks)
    evidence = _merged(run, found, by)
    of_run = DeviceCheck(run.label, [*_start_skew(evidence), *_misaligned_steps(evidence)], 0)
    return evidence, [*(check for own in found for check in own.checks), of_run]


def needs_all_ranks(run: Run) -> bool:
    """Lateness is judged against all ranks. Where they do not communicate, the others need not be read."""
    if run.selection.ranks is run.selection.devices is None or any(
        own.row_count(COMM_OPS) for own in run.readers
    ):
        return True
    return any(analysis.map_devices(run, _has_waiting_kernels))


def _has_waiting_kernels(device: Device) -> bool:
    return len(device.waiting_kernels) > 0


def _of_profile(all_ranks: bool, by: str | None, profile: Profile) -> _Found:
    """Without `by`, no details."""
    found, busiest = _Found(), None
    if not profile.reader.ranks:
        for device in profile.participants():
            found.add_participant(device)
    for device in profile.devices(all_ranks):
        if is_selected := device.device_id in profile.device_ids:
            found.checks.append(check_device(device))
        if takes_part(device):
            found.add_participant(device)
        if device.is_measured and is_selected:
            queues = Queues(device)
            found.devices.append(labelled(device.identity, _times(device, queues)))
            found.clues.append(clues_of(device, queues))
            found.steps.append(labelled(device.identity, analysis.time_by_step(device)))
            found.work.append((_work(device), device.identity))
            if by and (not busiest or _work(device) > _work(busiest[0])):
                busiest = device, queues
    found.details = details_of(*busiest, by) if busiest and by else None
    return found


def _work(device: Device) -> tuple[int, int]:
    return device.own_compute.length, int(ints(device.kernels["duration_ns"]).sum())


def _times(device: Device, queues: Queues) -> pa.RecordBatch:
    causes = arrays.columns_of(queues.idle_time().drop_columns("free_ns"))
    on_host = device.steps["host_window_ns"]
    is_whole = len(on_host) and not on_host.null_count and not (device.period and device.period.window)
    return arrays.with_columns(
        analysis.time_by_device(device),
        host_window_ns=arrays.repeated(int(ints(on_host).sum()) if is_whole else None, 1),
        kernels=arrays.repeated(len(device.kernels), 1),
        steps=arrays.repeated(len(device.steps), 1),
        **{f"free_{name}": ns for name, ns in causes.items()},
    )


def _merged(run: Run, found: list[_Found], by: str) -> Evidence:
    details = next((own.details for own in found if own.details), None)
    # Among several profiles, only now is it known which to look into.
    if not details and (work := [own for part in found for own in part.work]):
        device = run.device(max(work, key=lambda own: own[0])[1])
        details = details_of(device, Queues(device), by)
    parts = [part for own in found for part in own.participations]
    matching = Matching(parts)
    verdict = analysis.judge(run, matching)
    slow_links = analysis.slow_links(links for own in found for links in own.links)
    return Evidence(
        run,
        arrays.concat(rows for own in found for rows in own.devices),
        [clues for own in found for clues in own.clues],
        arrays.concat(rows for own in found for rows in own.steps),
        details,
        verdict,
        _extra_compute(run, matching, verdict),
        analysis.stage_rows(analysis.device_stages(matching.stages, matching.sends)),
        analysis.absent_stages(matching.stages, matching.sends),
        analysis.only_selected(run, analysis.outliers(matching)),
        analysis.only_selected(run, slow_links),
        [
            own
            for own in parts
            if not own.participant.has_kernels and run.is_selected(own.participant.identity)
        ],
    )


def _extra_compute(run: Run, matching: Matching, verdict: Verdict) -> Record | None:
    if not (
        late := [Identity.of(own) for own in records(verdict.stragglers[:1]) if own["cause"] == "computing"]
    ):
        return None
    stage = next(matching.stages.get(own) for own in matching.participants if own.identity == late[0])
    peers = [
        own
        for own in matching.participants
        if own.has_kernels and matching.stages.get(own) == stage and own.identity != late[0]
    ]
    typical = sorted(peers, key=lambda own: own.compute_ns)[(len(peers) - 1) // 2 :][:1]
    return extra_compute(run.device(late[0]), run.device(typical[0].identity)) if typical else None


def _misaligned_steps(evidence: Evidence) -> list[RunProblem]:
    """Each device counts its inferred steps from its own first whole one."""
    run, steps = evidence.run, evidence.steps
    if run.selection.steps is None or not len(steps):
        return []
    steps = arrays.filter(steps, arrays.is_any(steps["origin"], INFERRED))
    starts, ends = arrays.span(steps)
    if all(starts[own].max() < ends[own].min() for _, own in rows_by(ints(steps["step_id"]))):
        return []
    message = (
        "inferred steps of one number lie at different times on different devices; select by time instead"
    )
    return [RunProblem(Severity.WARNING, ProblemKind.MISALIGNED_STEPS, message, run=run.label)]


def _start_skew(evidence: Evidence) -> list[RunProblem]:
    run, found = evidence.run, []
    for rank in evidence.verdict.late_starters[:1]:
        message = (
            f"{analysis.rank_label(run, rank)} began {duration(rank['start_ns'])} after the others, "
            "probably since its profiler started later; it is no straggler: only one collective waited"
        )
        found.append(
            RunProblem(Severity.NOTE, ProblemKind.START_SKEW, message, rank=rank["rank"], run=run.label)
        )
    return found
