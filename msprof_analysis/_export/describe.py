"""The manifest of what the work units did."""

import os
from collections import Counter
from collections.abc import Iterable

from .._base.version import __version__
from .._sources.profile import Profile
from .._storage.manifest import Failure, FileEntry, Manifest, ProfileEntry, RowCount, TableEntry
from .._tables.model import Reason
from .execute import Outcome, all_warnings
from .plan import Plan, Request, Unit


def describe(request: Request, tables_were_named: bool, plan: Plan, outcomes: list[Outcome]) -> Manifest:
    files: dict[str, list[FileEntry]] = {name: [] for name in plan.tables}
    failures = [Failure(message) for message in plan.unreadable]
    for outcome in outcomes:
        table, profile_id, device_id = _address(outcome.unit)
        failures += [Failure(message, table, profile_id, device_id) for message in outcome.failures]
        if outcome.collected:
            entry = FileEntry(outcome.unit.file_name, profile_id, device_id, outcome.rows)
            files[table].append(entry)
    failed = {failure.table for failure in failures}
    return Manifest(
        written_by=__version__,
        input=os.path.abspath(request.root),
        requested_tables=list(plan.tables) if tables_were_named else None,
        selected_ranks=sorted(request.selection.ranks) or None,
        selected_devices=sorted(request.selection.devices) or None,
        profiles=[_profile_entry(profile, request) for profile in plan.profiles],
        tables={
            name: TableEntry(sum(f.rows for f in entries), entries)
            for name, entries in files.items()
            if entries
        },
        not_collected=[name for name, entries in files.items() if not entries and name not in failed],
        dropped=_row_counts((outcome.unit, outcome.ledger.dropped) for outcome in outcomes),
        flagged=_row_counts((outcome.unit, outcome.ledger.flagged) for outcome in outcomes),
        failures=failures,
        warnings=all_warnings(plan, outcomes),
    )


def _address(unit: Unit) -> tuple[str, str, int | None]:
    return unit.recipe.table.name, unit.profile.profile_id, unit.folder.device_id


def _row_counts(counters: Iterable[tuple[Unit, Counter[Reason]]]) -> list[RowCount]:
    return [
        RowCount(*_address(unit), reason.name, rows)
        for unit, counter in counters
        for reason, rows in sorted(counter.items())
    ]


def _profile_entry(profile: Profile, request: Request) -> ProfileEntry:
    return ProfileEntry(
        profile_id=profile.profile_id,
        path=str(profile.capture.path.relative_to(request.root)),
        host=profile.host_name,
        pid=profile.pid,
        rank=profile.rank,
        devices=[device_id for device_id in request.selection.devices_of(profile) if device_id is not None],
        chip=profile.chip.name if profile.chip else None,
        chip_code=profile.chip.code if profile.chip else None,
        versions=dict(profile.versions),
        level=profile.level,
        source=profile.store.source,
        start_ns=profile.start_ns,
        end_ns=profile.end_ns,
    )


def changes(earlier: Manifest | None, now: Manifest, units_run: list[Unit]) -> dict[str, list[str]]:
    """The profiles, by what this export did to them."""
    before = {profile.profile_id: profile for profile in earlier.profiles} if earlier else {}
    worked_on = {unit.profile.profile_id for unit in units_run}
    found: dict[str, list[str]] = {"kept": [], "added": [], "redone": [], "dropped": []}
    for profile in now.profiles:
        was_there = before.pop(profile.profile_id, None) is not None
        kind = "kept" if profile.profile_id not in worked_on else "redone" if was_there else "added"
        found[kind].append(_label(profile))
    return found | {"dropped": list(map(_label, before.values()))}


def _label(profile: ProfileEntry) -> str:
    return profile.profile_id if profile.rank is None else f"rank {profile.rank}"
