"""The stages of a pipeline: which ranks are of which, and how long each computes and waits."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import matches, span
from ..._base.groups import Groups
from ..._base.intervals import Intervals
from ..._base.records import Record, records
from ..._view import Device, is_point_to_point
from ..results import device_rows
from .sequences import Participant, described

_LEAST_BUBBLE = 0.02
_TIMES = ("window_ns", "compute_ns", "waiting_ns", "exposed_communication_ns")
_PIPELINE_ROLES = ("pp", "pipeline")
_OTHER_ROLES = ("cp", "tp", "dp", "ep")


class Sends(NamedTuple):
    """What a device's sends and receives say about its place in a pipeline."""

    declared_stage: int | None
    declared_ranks: tuple[int, ...]
    """Those of its own pipeline, by stage."""
    groups: frozenset[tuple[str | None, str | None]]
    order: int
    """A digest of the order of its sends and receives; 0 without any."""
    begins_with_send: bool
    exposed_ns: int
    """Their time that compute does not hide."""
    all_exposed_ns: int
    """The same of all communication."""


def sends_of(device: Device) -> Sends:
    setup, rank = device.reader.entry.setup, device.identity.rank
    pipeline = setup.with_role(*_PIPELINE_ROLES)
    ranks = tuple(pipeline.ranks) if pipeline and pipeline.size > 1 and rank in pipeline.ranks else ()
    stage = ranks.index(rank) if ranks else None
    all_exposed = device.busy.length - device.compute.length
    ops = arrays.filter(device.collectives, is_point_to_point(device.collectives) & device.has_timeline)
    if not len(ops) or (pipeline and not ranks):
        return Sends(stage, ranks, frozenset(), 0, False, 0, all_exposed)
    groups = Groups(described(ops), ("group_name", "tag"))
    keys = [(key["group_name"], key["tag"]) for key in groups.keys.to_pylist()]
    # Context parallelism sends and receives too.
    wanted = [
        not ((own := setup.group(*key)) and (own.role or "").lower().startswith(_OTHER_ROLES)) for key in keys
    ]
    ops = arrays.filter(ops, np.array(wanted)[groups.of_row])
    is_send = ~matches(ops["op_name"], "(?i)receive|recv")
    exposed = ((Intervals.of(*span(ops)) & device.window) - device.compute).length
    order = zlib.crc32(is_send.tobytes(), 1) if len(ops) else 0
    return Sends(
        stage, ranks, frozenset(compress(keys, wanted)), order, bool(is_send[:1].any()), exposed, all_exposed
    )


def stages_of(sends: Mapping[Participant, Sends], groups: list[set[Participant]]) -> dict[Participant, int]:
    """Of those that have one. `groups` are the participants that share other collectives."""
    stages = {own: known.declared_stage for own, known in sends.items() if known.declared_stage is not None}
    if not stages and any(known.exposed_ns >= _LEAST_BUBBLE * own.window_ns for own, known in sends.items()):
        pipelines = [_numbered(own, sends) for own in _pipelines(sends)]
        depth = max(max(own.values()) for own in pipelines)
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
    if sum(sends[own].begins_with_send for own in pipeline) < 2:
        return {own: stage for stage, own in enumerate(pipeline)}
    orders = list(dict.fromkeys(sends[own].order for own in pipeline))
    return {own: orders.index(sends[own].order) for own in pipeline}


def device_stages(stages: Mapping[Participant, int], sends: Mapping[Participant, Sends]) -> pa.RecordBatch:
    rows = (
        own.identity._asdict()
        | {
            "stage": stages[own],
            "window_ns": own.window_ns,
            "compute_ns": own.compute_ns,
            "waiting_ns": known.exposed_ns,
            "exposed_communication_ns": known.all_exposed_ns,
        }
        for own, known in sends.items()
        if own in stages
    )
    return device_rows(rows, **dict.fromkeys(["stage", *_TIMES], pa.int64()))


def stage_rows(devices: pa.RecordBatch) -> list[Record]:
    """For each stage of `device_stages`, its ranks and their medians."""
    members = defaultdict(list)
    for device in records(devices):
        members[device["stage"]].append(device)
    return [
        {"run": own[0]["run"], "stage": stage, "ranks": sorted({device["rank"] for device in own} - {None})}
        # The low one, so that one slow rank of two does not make its stage look heavy.
        | {name: median_low(device[name] for device in own) for name in _TIMES}
        for stage, own in sorted(members.items())
    ]


def absent_stages(stages: Mapping[Participant, int], sends: Mapping[Participant, Sends]) -> dict[int, int]:
    """For each stage that is declared and not in the input, one of its ranks."""
    ranks = next((own.declared_ranks for own in sends.values() if own.declared_ranks), ())
    return {stage: rank for stage, rank in enumerate(ranks) if stage not in stages.values()}
