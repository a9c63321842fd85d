"""The stages of a pipeline: which ranks are of which, and how long each computes and waits."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import ints, matches, span
from ..._base.groups import Groups
from ..._base.intervals import Intervals
from ..._base.records import Record, records
from ..._view import ATTENTION, REPETITION, Device, is_point_to_point, waits_for_ranks
from ..results import device_rows
from .sequences import Participant, described_collectives

_LEAST_BUBBLE = 0.02
_TIMES = ("window_ns", "compute_ns", "waiting_ns", "exposed_communication_ns", "free_ns")
_FIGURES = (*_TIMES, "steps", "step_compute_ns", "sends_and_receives")
_FLAGS = ("is_cut", "is_declared")
_PIPELINE_ROLES = ("pp", "pipeline")
_OTHER_ROLES = ("cp", "tp", "dp", "ep")


class Sends(NamedTuple):
    """What a device's sends and receives say about its place in a pipeline."""

    declared_ranks: tuple[int, ...]
    """Those of its own pipeline, by stage."""
    all_exposed_ns: int
    """Its communication that compute does not hide."""
    exposed_ns: int = 0
    """The sends and receives among that."""
    groups: frozenset[tuple[str | None, str | None]] = frozenset()
    order: int = 0
    """A digest of the order of its sends and receives; 0 without any."""
    sends: int = 0
    receives: int = 0
    begins_with_send: bool = False
    attentions: int = 0
    is_cut: bool = False
    """Whether the selected time, or the capture, is seen to begin or end within a step."""
    steps: int = 0
    step_compute_ns: int = 0


def sends_of(device: Device) -> Sends:
    setup, rank = device.reader.entry.setup, device.identity.rank
    pipeline = setup.with_role(*_PIPELINE_ROLES)
    ranks = tuple(pipeline.ranks) if pipeline and pipeline.size > 1 and rank in pipeline.ranks else ()
    known = Sends(ranks, device.busy.length - device.compute.length)
    ops = arrays.filter(device.collectives, is_point_to_point(device.collectives) & device.has_timeline)
    if not len(ops) or (pipeline and not ranks):
        return known
    groups = Groups(described_collectives(ops), ("group_name", "tag"))
    keys = [(key["group_name"], key["tag"]) for key in groups.keys.to_pylist()]
    # Context parallelism sends and receives too.
    wanted = [
        not ((own := setup.group(*key)) and (own.role or "").lower().startswith(_OTHER_ROLES)) for key in keys
    ]
    ops = arrays.filter(ops, np.array(wanted)[groups.of_row])
    is_send, is_receive = (matches(ops["op_name"], own) for own in ("(?i)send", "(?i)receive|recv"))
    is_send, is_receive, names = is_send & ~is_receive, is_receive & ~is_send, device.kernels["op_name"]
    # In training, whatever is sent comes back as a gradient.
    is_uneven = is_send.any() and is_receive.any() and is_send.sum() != is_receive.sum()
    steps, step_compute = _step_compute(device)
    return known._replace(
        exposed_ns=((Intervals.of(*span(ops)) & device.window) - device.compute).length,
        groups=frozenset(compress(keys, wanted)),
        order=zlib.crc32(is_send.tobytes(), 1) if len(ops) else 0,
        sends=int((~is_receive).sum()),
        receives=int(is_receive.sum()),
        begins_with_send=bool(is_send[:1].any()),
        attentions=int(matches(names, ATTENTION).sum()),
        is_cut=bool(is_uneven or (device.period and device.period.window)),
        steps=steps,
        step_compute_ns=step_compute,
    )


def _step_compute(device: Device) -> tuple[int, int]:
    """How many steps it has, and the median kernel time of the selected ones, each taken whole."""
    whole, selected = device.whole, np.bincount(device.kernel_step_rows + 1)[1:] > 0
    if not selected.any() or arrays.is_any(device.marks["kind"], REPETITION).any():
        return 0, 0
    durations = np.where(waits_for_ranks(whole.kernels), 0, ints(whole.kernels["duration_ns"]))
    times = np.bincount(whole.kernel_step_rows + 1, durations)[1:]
    return int(np.count_nonzero(times)), int(np.median(times[: len(selected)][selected]))


def stages_of(sends: Mapping[Participant, Sends], groups: list[set[Participant]]) -> dict[Participant, int]:
    """Of those that have one. `groups` are the participants that share other collectives."""
    stages = {
        own: known.declared_ranks.index(own.identity.rank)
        for own, known in sends.items()
        if known.declared_ranks
    }
    if not stages and any(known.exposed_ns >= _LEAST_BUBBLE * own.window_ns for own, known in sends.items()):
        pipelines = [
            _numbered(own, sends) for own in _pipelines(sends) if not _is_ring([sends[rank] for rank in own])
        ]
        depth = max((max(own.values()) for own in pipelines), default=0)
        stages = {
            rank: stage for own in pipelines if 0 < max(own.values()) == depth for rank, stage in own.items()
        }
    # A pipeline that lacks a rank cannot be counted off, but its ranks have peers in others.
    for group in sorted(groups, key=len) if stages else ():
        if len(known := {stages[own] for own in group if own in stages}) == 1:
            stages = dict.fromkeys((own for own in group if sends[own].order), known.pop()) | stages
    return stages


def _pipelines(sends: Mapping[Participant, Sends]) -> Iterator[list[Participant]]:
    """Those that are connected by sends, in order of rank."""
    members = defaultdict(list)
    for participant, own in sends.items():
        for group in own.groups:
            members[group].append(participant)
    while members:
        found, pending = set(), members.popitem()[1]
        while pending:
            found.add(participant := pending.pop())
            pending += [other for group in sends[participant].groups for other in members.pop(group, ())]
        yield sorted(
            found, key=lambda own: (own.identity.rank or 0, own.identity.device_id or 0, own.identity[0])
        )


def _numbered(pipeline: list[Participant], sends: Mapping[Participant, Sends]) -> dict[Participant, int]:
    """Only a first stage begins by sending. With several, pipelines share a group, and a stage its order."""
    orders = Counter(sends[own].order for own in pipeline)
    if sum(sends[own].begins_with_send for own in pipeline) < 2 or len(set(orders.values())) > 1:
        return {own: stage for stage, own in enumerate(pipeline)}
    return {own: list(orders).index(sends[own].order) for own in pipeline}


def _is_ring(members: list[Sends]) -> bool:
    """A pipeline's ends do otherwise than the rest. Only batched calls hide that between two stages."""
    first = members[0]
    is_in_each_layer = 0 < first.attentions <= first.sends
    return len({own.order for own in members}) == 1 and (
        first.receives > 0 or len(members) > 2 or is_in_each_layer
    )


def device_stages(stages: Mapping[Participant, int], sends: Mapping[Participant, Sends]) -> pa.RecordBatch:
    rows = (
        own.identity._asdict()
        | {
            "stage": stages[own],
            "window_ns": own.window_ns,
            "compute_ns": own.compute_ns,
            "waiting_ns": known.exposed_ns,
            "exposed_communication_ns": known.all_exposed_ns,
            "free_ns": own.free_ns,
            "steps": known.steps,
            "step_compute_ns": known.step_compute_ns if known.steps else None,
            "sends_and_receives": known.sends + known.receives,
            "is_cut": known.is_cut,
            "is_declared": bool(known.declared_ranks),
        }
        for own, known in sends.items()
        if own in stages and own.has_kernels
    )
    return device_rows(
        rows, **dict.fromkeys(["stage", *_FIGURES], pa.int64()), **dict.fromkeys(_FLAGS, pa.bool_())
    )


def stage_rows(devices: pa.RecordBatch) -> list[Record]:
    """For each stage of `device_stages`, its ranks and their medians."""
    members = defaultdict(list)
    for device in records(devices):
        members[device["stage"]].append(device)
    return [
        {"run": own[0]["run"], "stage": stage, "ranks": sorted({device["rank"] for device in own} - {None})}
        # The low one, so that one slow rank of two does not make its stage look heavy.
        | {name: _low_median([device[name] for device in own]) for name in _FIGURES}
        | {name: any(device[name] for device in own) for name in _FLAGS}
        for stage, own in sorted(members.items())
    ]


def _low_median(values: list[int | None]) -> int | None:
    return median_low(known) if (known := [own for own in values if own is not None]) else None


def absent_stages(stages: Mapping[Participant, int], sends: Mapping[Participant, Sends]) -> dict[int, int]:
    """For each stage that is declared and not in the input, one of its ranks."""
    ranks = next((own.declared_ranks for own in sends.values() if own.declared_ranks), ())
    return {stage: rank for stage, rank in enumerate(ranks) if stage not in stages.values()}
