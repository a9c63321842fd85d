"""Writes the trace of an inventory, one profile at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import BinaryIO

import numpy as np

from ..._base.intervals import Intervals
from ..._base.wording import counted
from ..._storage import ProfileEntry
from ..._storage.reader import Inventory
from ..._tables.ascend950 import DPU_TASKS
from ..._view.device import DeviceRows, devices_in
from ..._view.profile import NONE, ProfileRows
from . import ascend950, collectives, counters, host, iterations, streams
from .events import ProfileEvents, TraceFile
from .model import Series, Spans
from .selection import Selection, check_numbers, nothing_in_window, step_times, time_window
from .side import Side

_HOST_TABLES = {*host.TABLES, DPU_TASKS, *(counter.table for counter in counters.ON_HOST)}
_DEVICE_TABLES = {*streams.TABLES, *iterations.TABLES, *collectives.TABLES, *ascend950.TABLES}
_DEVICE_TABLES |= {counter.table for counter in counters.ON_DEVICE}


@dataclass
class _Profile:
    host: Side
    devices: list[Side]
    clock_offset_ns: int
    step_windows: dict[Side, Intervals] = field(default_factory=dict)

    @property
    def sides(self) -> list[Side]:
        return [self.host, *self.devices]


def write_trace(
    inventory: Inventory,
    file: BinaryIO,
    selection: Selection,
    clock_offsets_ns: Mapping[str, int],
    progress: Callable[[float], None],
) -> list[str]:
    """Returns warnings. `clock_offsets_ns` is by profile id, and is subtracted from that profile's times."""
    profiles = [_profile(inventory, entry, clock_offsets_ns) for entry in inventory._manifest.profiles]
    origin, last = _extent(profiles)
    window = time_window(selection, last - origin)
    strays = [warning for profile in profiles for warning in _stray_rows(profile)]
    profiles, warnings = _select_devices(profiles, selection)
    if selection.steps:
        step_ids = [step for profile in profiles for step in _select_steps(profile, selection.steps)]
        warnings += check_numbers("step", selection.steps, step_ids)

    # As text, since a JSON number of this size would be rounded by most readers.
    offsets = {profile_id: str(offset) for profile_id, offset in clock_offsets_ns.items()}
    trace = TraceFile(file, {"origin_ns": str(origin), "clock_offsets_ns": offsets})
    written = 0
    for done, profile in enumerate(profiles):
        for share, count in _write_profile(trace, profile, origin + profile.clock_offset_ns, window):
            written += count
            progress((done + share) / len(profiles))
        warnings += _impossible_times(profile)
    if window and not written:
        raise nothing_in_window(last - origin)
    trace.finish()
    progress(1.0)
    return warnings + strays


def _profile(inventory: Inventory, entry: ProfileEntry, clock_offsets_ns: Mapping[str, int]) -> _Profile:
    devices = [
        Side(inventory, entry, device.identity["rank"], device.device_id)
        for device in devices_in(ProfileRows(inventory, entry))
    ]
    return _Profile(Side(inventory, entry, entry.rank), devices, clock_offsets_ns.get(entry.profile_id, 0))


def _analysed(side: Side, rows: ProfileRows) -> DeviceRows:
    return DeviceRows(rows, NONE if side.device_id is None else side.device_id)


def _extent(profiles: list[_Profile]) -> tuple[int, int]:
    instants = [
        instant - profile.clock_offset_ns
        for profile in profiles
        for side in profile.sides
        for instant in side.extent(_HOST_TABLES if side is profile.host else _DEVICE_TABLES)
    ]
    return min(instants, default=0), max(instants, default=0)


def _select_devices(profiles: list[_Profile], selection: Selection) -> tuple[list[_Profile], list[str]]:
    """A host is shown with any of its devices."""
    ranks = [side.rank for profile in profiles for side in profile.sides]
    warnings = check_numbers("rank", selection.ranks, ranks)
    profiles = _narrowed(profiles, selection.ranks, lambda side: side.rank)
    device_ids = [device.device_id for profile in profiles for device in profile.devices]
    warnings += check_numbers("device", selection.devices, device_ids)
    return _narrowed(profiles, selection.devices, lambda side: side.device_id), warnings


def _narrowed(
    profiles: list[_Profile], numbers: tuple[int, ...], number_of: Callable[[Side], int | None]
) -> list[_Profile]:
    return [
        replace(
            profile, devices=[side for side in profile.devices if not numbers or number_of(side) in numbers]
        )
        for profile in profiles
        if not numbers or any(number_of(side) in numbers for side in profile.sides)
    ]


def _select_steps(profile: _Profile, steps: tuple[int, ...]) -> list[int]:
    """Returns the ids of all its steps."""
    rows = ProfileRows(profile.host.inventory, profile.host.entry)
    found = {side: step_times(_analysed(side, rows), steps) for side in profile.devices or [profile.host]}
    profile.step_windows = {side: times.on_device for side, times in found.items()}
    profile.step_windows[profile.host] = reduce(or_, (times.on_host for times in found.values()))
    return [step for times in found.values() for step in times.step_ids]


def _write_profile(
    trace: TraceFile, profile: _Profile, zero: int, window: tuple[int, int] | None
) -> Iterator[tuple[float, int]]:
    """After each part, roughly the share that is done, and the number of events in that part."""
    events = ProfileEvents(trace, zero)
    for done, side in enumerate(profile.sides):
        shown, label = profile.step_windows.get(side), side.label
        if window:
            in_time = Intervals.of(np.array([zero + window[0]]), np.array([zero + window[1]]))
            shown = in_time if shown is None else shown & in_time
        parts = 0
        for part in _host_parts(side) if side is profile.host else _device_parts(side):
            if isinstance(part, Spans):
                count = events.write_spans(part, label, shown)
            else:
                count = events.write_series(part, label, shown)
            del part  # Before the next is read.
            parts += bool(count)
            yield (done + parts / (parts + 1)) / len(profile.sides), count


def _host_parts(side: Side) -> Iterator[Spans | Series]:
    yield from host.spans_of(side)
    yield ascend950.dpu_tasks(side)
    yield from counters.series_of(side, counters.ON_HOST)


def _device_parts(side: Side) -> Iterator[Spans | Series]:
    yield iterations.framework_steps(side)
    yield from streams.spans_of(side)
    yield iterations.graph_iterations(side)
    yield from collectives.spans_of(side)
    yield from ascend950.spans_of(side)
    yield ascend950.dpu_tasks(side)
    # Unknown kernels must not pass for free time.
    if _analysed(side, ProfileRows(side.inventory, side.entry)).is_measured:
        yield from collectives.overlap(side)
    yield from counters.series_of(side, counters.ON_DEVICE)


def _stray_rows(profile: _Profile) -> Iterator[str]:
    """Once `_extent` has read every table."""
    inventory, profile_id = profile.host.inventory, profile.host.entry.profile_id
    for name in sorted(table.name for table in _DEVICE_TABLES):
        stored = sum(file.rows for file in inventory._files(name, profile_id))
        if (count := stored - sum(side.row_counts[name] for side in profile.sides)) > 0:
            yield f"{profile_id}: left out {counted(count, 'row')} of {name} on none of its devices"


def _impossible_times(profile: _Profile) -> list[str]:
    return [
        f"{side.label}: left out {counted(count, 'row')} of {table} with impossible times"
        for side in profile.sides
        for table, count in sorted(side.impossible.items())
        if count
    ]
