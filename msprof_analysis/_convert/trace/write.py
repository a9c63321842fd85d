"""Writes the trace of some runs."""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

import numpy as np

from ..._analysis import clock_offsets
from ..._base.arrays import MISSING, ints
from ..._base.progress import Progress, Warn
from ..._base.wording import counted
from ..._tables.ascend950 import DPU_TASKS
from ..._tables.framework import STEPS
from ..._tables.workload import API_CALLS
from ..._view import Device, Profile, Run
from ..._workers import working, working_alone
from ..parts import part, write_all
from . import ascend950, collectives, counters, host, iterations, streams
from .events import ProfileEvents, TraceFile
from .model import HostOrDevice, Series, Spans

_DEVICE_TABLES = {*streams.TABLES, *iterations.TABLES, *collectives.TABLES, *ascend950.TABLES}
_DEVICE_TABLES |= {counter.table for counter in counters.ON_DEVICE}
_PIDS_FOR_AN_OWNER = 100
"""A host or a device has a process for each kind of event, and there are far fewer kinds."""


class _Place(NamedTuple):
    """Of a profile in the trace."""

    number: int
    of: int
    first_pid: int
    zero_ns: int
    suffix: str


def write_trace(
    runs: list[Run], file: BinaryIO, beside: Path, align_clocks: bool, warn: Warn, progress: Progress
) -> int:
    """Returns the number of spans and samples. Each run starts at its own time zero.

    Other processes write their parts into a folder `beside` that path.
    """
    runs = [*map(_aligned, runs)] if align_clocks else runs
    origin = min(run.zero_ns for run in runs)
    offsets = _listed_offsets(runs, origin) if align_clocks or len(runs) > 1 else {}
    trace, placed = TraceFile(file), list(_placed(runs))
    # As text, since a JSON number of this size would be rounded by most readers.
    trace.describe("trace_origin", 0, 0, origin_ns=str(origin), clock_offsets_ns=offsets)
    parts = [part(profile, partial(_write_profile, file, place)) for profile, place in placed]
    with working() as workers:
        if len(parts) > 1 and workers.would_spread(parts):
            with TemporaryDirectory(prefix=f"{beside.name}.", dir=beside.parent) as folder:
                written = _write_apart(placed, file, Path(folder), warn, progress)
        else:
            with working_alone(workers.threads):  # These parts hold the open file, so they must stay here.
                written = write_all(parts, warn, progress)
    trace.finish()
    return written


def _placed(runs: list[Run]) -> Iterator[tuple[Profile, _Place]]:
    total, numbers, first_pid = sum(len(run.selected) for run in runs), count(), 1
    for run in runs:
        ranks = Counter(reader.entry.rank for reader in run.readers)
        for profile in run.profiles():
            entry = profile.entry
            suffix = f", {entry.profile_id}" if ranks[entry.rank] > 1 else ""
            suffix += f", run {run.label}" if len(runs) > 1 else ""
            zero_ns = run.zero_ns + run.clock_offsets.get(entry.profile_id, 0)
            yield profile, _Place(next(numbers), total, first_pid, zero_ns, suffix)
            first_pid += _PIDS_FOR_AN_OWNER * (1 + len(profile.device_ids))


def _write_apart(
    placed: list[tuple[Profile, _Place]], file: BinaryIO, folder: Path, warn: Warn, progress: Progress
) -> int:
    parts = [part(profile, partial(_write_file, folder / str(own.number), own)) for profile, own in placed]
    written = write_all(parts, warn, progress)
    for path in (folder / str(place.number) for _, place in placed):
        with path.open("rb") as events:
            shutil.copyfileobj(events, file)
        path.unlink()
    return written


def _write_file(path: Path, place: _Place, profile: Profile, warn: Warn, progress: Progress) -> int:
    with path.open("wb") as file:
        return _write_profile(file, place, profile, warn, progress)


def _write_profile(file: BinaryIO, place: _Place, profile: Profile, warn: Warn, progress: Progress) -> int:
    events = ProfileEvents(TraceFile(file, False, place.first_pid, place.number, place.of), place.zero_ns)
    owners: Iterator[HostOrDevice] = chain([profile], profile.devices())
    written = 0
    for done, owner in enumerate(owners):
        own = _host_parts(owner, events.zero) if isinstance(owner, Profile) else _device_parts(owner)
        counts = filter(None, write_parts(events, owner, own, _label(owner) + place.suffix, warn))
        for parts, rows in enumerate(counts, 1):
            written += rows
            progress((done + parts / (parts + 1)) / (1 + len(profile.device_ids)))
    _warn_of_strays(profile, warn)
    return written


def _aligned(run: Run) -> Run:
    rows = clock_offsets(run, all_ranks=True)
    offsets = zip(rows["profile_id"].to_pylist(), ints(rows["offset_ns"], fill=0).tolist(), strict=True)
    return replace(run, clock_offsets=dict(offsets))


def _listed_offsets(runs: list[Run], origin: int) -> dict[str, str]:
    """By profile id; where several inventories use the same, by `<run>/<id>`."""
    profiles = [(run, reader.entry.profile_id) for run in runs for reader in run.readers]
    uses = Counter(own for _, own in profiles)
    return {
        own if uses[own] == 1 else f"{run.label}/{own}": str(
            run.zero_ns + run.clock_offsets.get(own, 0) - origin
        )
        for run, own in profiles
    }


def _label(owner: HostOrDevice) -> str:
    _, rank, device_id, _ = owner.identity
    unit = "CPU" if isinstance(owner, Profile) else "NPU" if device_id is None else f"NPU {device_id}"
    return unit if rank is None else f"{unit}, rank {rank}"


def write_parts(
    events: ProfileEvents, owner: HostOrDevice, parts: Iterator[Spans | Series], label: str, warn: Warn
) -> Iterator[int]:
    """Yields the number of events after each part."""
    for own in parts:
        if isinstance(own, Spans):
            yield events.write_spans(own, label)
        else:
            yield events.write_series(own, label, owner.selected_time if owner.period else None)
        del own  # Before the next is read.
    for table, rows in sorted((+owner.impossible).items()):
        warn(f"{label}: left out {counted(rows, 'row')} of {table} with impossible times")


def _host_parts(profile: Profile, zero: int) -> Iterator[Spans | Series]:
    devices = profile.devices(all_ranks=True) if profile.has(API_CALLS) else ()
    skew = max((device.clock_skew.ns for device in devices), default=0)
    yield from (_earlier(spans, skew, zero) for spans in host.spans_of(profile))
    yield ascend950.dpu_tasks(profile)
    yield from counters.series_of(profile, counters.ON_HOST)


def _earlier(spans: Spans, ns: int, zero: int) -> Spans:
    """A viewer drops an arrow that points back in time, and a span that starts before time zero."""
    if not ns:
        return spans
    shifts = np.where(spans.starts - ns >= zero, ns, 0)
    return replace(spans, starts=spans.starts - shifts, ends=spans.ends - shifts)


def _device_parts(device: Device) -> Iterator[Spans | Series]:
    yield iterations.framework_steps(device)
    yield from streams.spans_of(device)
    yield iterations.graph_iterations(device)
    yield from collectives.spans_of(device)
    yield from ascend950.spans_of(device)
    yield ascend950.dpu_tasks(device)
    if device.is_measured:  # Unknown kernels must not pass for free time.
        yield from collectives.overlap_spans(device)
    yield from counters.series_of(device, counters.ON_DEVICE)


def _warn_of_strays(profile: Profile, warn: Warn) -> None:
    reader = profile.reader
    for table in sorted(_DEVICE_TABLES, key=lambda table: table.name):
        shown = [
            *reader.ranks,
            *([MISSING] if table in (STEPS, DPU_TASKS) else []),
        ]  # Those go with the host.
        files = [file for file in reader.files_of(table) if file.entry.device_id not in shown]
        batches = reader.scan(table, "device_id", files=files)
        if strays := sum(int((~np.isin(ints(rows["device_id"]), shown)).sum()) for rows in batches):
            left_out = f"{counted(strays, 'row')} of {table.name}"
            warn(f"{reader.entry.profile_id}: left out {left_out} on none of its devices")
