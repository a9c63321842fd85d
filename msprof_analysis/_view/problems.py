"""What a capture lacks, and so what its figures cannot show."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .._analysis.frames import LACKS_COLLECTIVES, lacks_collectives
from .._base.wording import counted, listed, ranges
from .._storage.reader import Inventory
from .._tables.communication import COMM_STEPS
from .._tables.workload import API_CALLS, PMU
from .device import DeviceRows
from .profile import ProfileRows, ints

SEVERITIES = ("error", "warning", "note")
_LOSSES = {
    "invalid_time",
    "damaged_record",
    "lost_start_log",
    "lost_end_log",
    "ambiguous_launch",
    "malformed_line",
}


class Problem(NamedTuple):
    severity: str
    kind: str
    message: str
    profile_id: str | None = None
    rank: int | None = None
    device_id: int | None = None


def of_inventory(inventory: Inventory, ranks: Iterable[int | None], largest_group: int) -> Iterator[Problem]:
    manifest = inventory._manifest
    common = Path(
        manifest.input, *(profile.path for profile in manifest.profiles if len(manifest.profiles) == 1)
    )

    def brief(message: str) -> str:
        return message.removeprefix(f"{common}/")

    failed: dict[str, dict[str, None]] = {}
    for failure in manifest.failures:
        failed.setdefault(failure.message, {}).update({failure.table: None} if failure.table else {})
    for message, tables in failed.items():
        yield Problem(
            "error", "failed", f"{listed(tables)} failed: {brief(message)}" if tables else brief(message)
        )
    if manifest.requested_tables is not None:
        yield Problem("warning", "tables_left_out", f"only {listed(manifest.requested_tables)} were exported")
    if lacks_collectives(inventory):
        yield Problem("warning", "collectives_left_out", LACKS_COLLECTIVES)
    present = {rank for rank in ranks if rank is not None}
    if present and (missing := set(range(min(max(max(present) + 1, largest_group), 2**20))) - present):
        # One rank of a job is often looked at alone. A hole among several is more likely a loss.
        has_hole = len(present) > 1 and min(missing) < max(present)
        severity = "warning" if has_hole and manifest.selected_ranks is None else "note"
        subject = "rank {} is" if len(missing) == 1 else "ranks {} are"
        yield Problem(severity, "missing_ranks", f"{subject.format(ranges(missing))} not in the input")
    for warning in manifest.warnings:
        if not warning.endswith("may have been interrupted"):  # That is `no_end_record`.
            yield Problem("warning", "export", brief(warning))


def of_profile(profile: ProfileRows) -> Iterator[Problem]:
    entry = profile.entry

    def problem(severity: str, kind: str, message: str) -> Problem:
        return Problem(severity, kind, message, **profile.identity)

    if entry.end_ns is None and entry.source != "csv":
        yield problem(
            "warning", "no_end_record", "no end record, so the collection may have been interrupted"
        )
    if not entry.devices and entry.source != "csv":
        yield problem("warning", "no_device", "no device data")
    lost: Counter[str] = Counter()
    for count in profile.losses.dropped:
        counted_under_tasks = (
            count.table in ("ops", "auxiliary_ops", "pmu")
            and count.reason == "invalid_time"
            and entry.source != "csv"
        )
        if count.reason in _LOSSES and not counted_under_tasks:
            lost[count.reason] += count.rows
    if lost:
        causes = ", ".join(f"{rows:,} {reason}" for reason, rows in lost.items())
        yield problem("warning", "lost_records", f"{counted(lost.total(), 'record')} lost ({causes})")
    if entry.level == "level0":
        yield problem("note", "level", "level 0 records no operator types, shapes, or sizes of collectives")
    if entry.source == "csv":
        yield problem("note", "no_host_calls", "a CSV has no host calls, so idle time cannot be explained")
    elif not profile.has(API_CALLS):
        yield problem("note", "no_host_calls", "no host calls, so idle time cannot be explained")
    if not profile.has(PMU):
        yield problem("note", "no_counters", "no counters, so what limits a kernel is unknown")


def of_device(device: DeviceRows) -> Iterator[Problem]:
    def problem(kind: str, message: str) -> Problem:
        return Problem("warning", kind, message, **device.identity)

    if not device.is_measured:
        yield problem("not_measured", "the device's kernels or collectives are missing, so it has no figures")
        return
    if not len(device.kernels):
        yield problem("no_kernels", "no kernel ran")
    _ = device.tasks, device.collectives  # Reading them counts the impossible ones.
    if (
        impossible := max(device.impossible["tasks"], device.impossible["ops"])
        + device.impossible["comm_ops"]
    ):
        yield problem("impossible_times", f"{counted(impossible, 'task')} with an impossible time left out")
    unreported = sum(
        count.rows
        for count in device.profile.losses.dropped
        if (count.table, count.reason, count.device_id) == ("ops", "no_device_record", device.device_id)
    )
    if unreported:
        yield problem(
            "missing_kernels", f"{counted(unreported, 'kernel')} launched but not reported by the device"
        )


def largest_group(device: DeviceRows) -> int:
    """How many ranks the job has at least, by the device's collectives."""
    peers = ints(device.read(COMM_STEPS, "remote_rank"), "remote_rank")
    return int(max(ints(device.collectives, "rank_size").max(initial=0), peers.max(initial=-1) + 1))


class Checklist:
    """Gathers the problems while the devices go by."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._problems: list[Problem] = []
        self._ranks: list[Any] = [profile.rank for profile in inventory._manifest.profiles]
        self._largest_group = 0

    def add(self, device: DeviceRows) -> None:
        self._problems += of_device(device)
        self._ranks.append(device.identity["rank"])
        self._largest_group = max(self._largest_group, largest_group(device))

    def frame(self) -> pd.DataFrame:
        inventory = self._inventory
        profiles = (ProfileRows(inventory, entry) for entry in inventory._manifest.profiles)
        problems = [*self._problems, *(problem for profile in profiles for problem in of_profile(profile))]
        problems += of_inventory(inventory, self._ranks, self._largest_group)
        problems.sort(key=lambda problem: SEVERITIES.index(problem.severity))
        return pd.DataFrame(problems, columns=Problem._fields).astype({"rank": "Int64", "device_id": "Int64"})
