"""The figures that a summary rests on: a small result for each device, merged for each run."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from .. import _analysis as analysis
from .._analysis import DeviceLinks, Participation, Queues, Verdict, labelled
from .._base import arrays
from .._tables.communication import COMM_OPS
from .._view import Device, DeviceCheck, Identity, Profile, Run, RunProblem, View, all_problems, check_device

_MOST_GAPS = 10


class Details(NamedTuple):
    """Of one device. The rows are those of `analysis`, without the columns that name the device."""

    identity: Identity
    kernels: pa.RecordBatch
    """By name, with what limits each."""
    collectives: pa.RecordBatch
    gaps: pa.RecordBatch
    operators: pa.RecordBatch
    ranges: pa.RecordBatch
    memory_peaks: pa.RecordBatch
    memory_holders: pa.RecordBatch


@dataclass(frozen=True)
class Evidence:
    """Of one run."""

    run: Run
    devices: pa.RecordBatch
    """`time_by_device`, with the causes of `idle_time` as `free_<cause>_ns`. No columns if empty."""
    steps: pa.RecordBatch
    details: Details | None
    """Of the device that computes longest. None if no device could be measured."""
    verdict: Verdict
    outliers: pa.RecordBatch
    slow_links: pa.RecordBatch


@dataclass
class _Found:
    """What a profile adds, for each of its devices. Those that are not selected are only compared with."""

    checks: list[DeviceCheck]
    participations: list[Participation]
    links: list[DeviceLinks]
    devices: list[pa.RecordBatch]
    steps: list[pa.RecordBatch]
    details: Details | None = None


def gather(view: View) -> tuple[list[Evidence], list[RunProblem]]:
    """The evidence of each run, and the problems of all."""
    evidence, checks = [], []
    for run in view.runs:
        # Lateness is judged against all ranks. Without collectives the others need not be read.
        all_ranks = any(reader.row_count(COMM_OPS) for reader in run.readers)
        found = run.map(partial(_of_profile, all_ranks, len(run.selected) == 1), all_ranks)
        evidence.append(_merged(run, found))
        checks += [check for own in found for check in own.checks]
    return evidence, all_problems(view, checks)


def _of_profile(all_ranks: bool, with_details: bool, profile: Profile) -> _Found:
    found, busiest = _Found([], [], [], [], []), None
    for device in profile.devices(all_ranks):
        if is_selected := device.device_id in profile.device_ids:
            found.checks.append(check_device(device))
        if device.is_measured:
            found.participations.append(analysis.participation(device))
            found.links.append(analysis.links_of(device))
        if device.is_measured and is_selected:
            queues = Queues(device)
            causes = arrays.columns_of(queues.idle_time().drop_columns("free_ns"))
            times = arrays.with_columns(
                analysis.time_by_device(device),
                kernels=arrays.repeated(len(device.kernels), 1),
                **{f"free_{name}": ns for name, ns in causes.items()},
            )
            found.devices.append(labelled(device.identity, times))
            found.steps.append(labelled(device.identity, analysis.time_by_step(device)))
            if with_details and (not busiest or device.compute.length > busiest[0].compute.length):
                busiest = device, queues
    found.details = busiest and _details(*busiest)
    return found


def _merged(run: Run, found: list[_Found]) -> Evidence:
    devices = arrays.concat(rows for own in found for rows in own.devices)
    details = next((own.details for own in found if own.details), None)
    if len(devices) and not details:  # Among several profiles, only now is it known which to look into.
        [busiest] = devices.slice(int(arrays.ints(devices["compute_ns"]).argmax()), 1).to_pylist()
        device = run.device(Identity.of(busiest))
        details = _details(device, Queues(device))
    matching = analysis.Matching(part for own in found for part in own.participations)
    slow_links = analysis.slow_links(links for own in found for links in own.links)
    return Evidence(
        run,
        devices,
        arrays.concat(rows for own in found for rows in own.steps),
        details,
        analysis.judge(run, matching),
        analysis.only_selected(run, analysis.outliers(matching)),
        analysis.only_selected(run, slow_links),
    )


def _details(device: Device, queues: Queues) -> Details:
    return Details(
        identity=device.identity,
        kernels=analysis.kernel_limits(device, "name", with_spread=True),
        collectives=analysis.collective_stats(device),
        gaps=queues.longest_gaps(_MOST_GAPS),
        operators=analysis.time_by_operator(device),
        ranges=analysis.time_by_range(device),
        memory_peaks=analysis.memory_peaks(device),
        memory_holders=analysis.memory_holders(device),
    )
