"""The manifest of what the work units did."""

import os
from pathlib import Path

from msgspec.structs import replace

from .._base.problems import Problem, merged
from .._base.version import __version__
from .._sources.archives import Input
from .._sources.profile import Profile
from .._storage import FileEntry, Manifest, ProfileEntry, RowCount, TableEntry
from .._tables.reasons import without_repeated_rows
from .._view import rank_holes
from .execute import Outcome
from .plan import Plan, Request, Unit


def describe(
    input: Input, request: Request, tables_were_named: bool, plan: Plan, outcomes: list[Outcome]
) -> Manifest:
    files: dict[str, list[FileEntry]] = {name: [] for name in plan.tables}
    problems = [*input.problems, *plan.problems]
    dropped: list[RowCount] = []
    flagged: list[RowCount] = []
    for unit, result in outcomes:
        table, profile_id, device_id = address = (
            unit.recipe.table.name,
            unit.profile.profile_id,
            unit.folder.device_id,
        )
        problems += (
            replace(p, profile_id=profile_id, device_id=device_id, tables=(table,)) for p in result.problems
        )
        dropped += (RowCount(*address, *count) for count in result.dropped.items())
        flagged += (RowCount(*address, *count) for count in result.flagged.items())
        if result.collected:
            checksums = result.checksums or (None, None)
            files[table].append(
                FileEntry(unit.file_name, profile_id, device_id, result.rows, unit.store.source, *checksums)
            )
    failed = {unit.recipe.table.name for unit, result in outcomes if result.failures}
    manifest = Manifest(
        written_by=__version__,
        input=input.name,
        requested_tables=list(plan.tables) if tables_were_named else None,
        selected_ranks=sorted(request.devices.ranks) or None,
        selected_devices=sorted(request.devices.devices) or None,
        profiles=[_profile_entry(profile, request) for profile in plan.profiles],
        tables={
            name: TableEntry(sum(f.rows for f in entries), entries)
            for name, entries in files.items()
            if entries
        },
        not_collected=[name for name, entries in files.items() if not entries and name not in failed],
        dropped=dropped,
        flagged=flagged,
        problems=[relative(problem, request.root) for problem in merged(without_repeated_rows(problems))],
    )
    manifest.problems.extend(
        rank_holes(manifest, {own.profile_id: own.device_ranks for own in plan.profiles})
    )
    return manifest


def relative(problem: Problem, root: Path) -> Problem:
    """Returns it without the place of the input, which a library's error may quote too."""
    message = problem.message
    for folder in (root, root.parent):
        if len(folder.parts) > 1:
            message = message.replace(f"{folder}{os.sep}", "")
    file = problem.file and os.path.relpath(root / problem.file, root)
    return replace(problem, file=file, message=message)


def _profile_entry(profile: Profile, request: Request) -> ProfileEntry:
    return ProfileEntry(
        profile_id=profile.profile_id,
        path=str(profile.capture.path.relative_to(request.root)),
        host=profile.host_name,
        pid=profile.pid,
        rank=profile.rank,
        devices=[device_id for device_id in request.devices.devices_of(profile) if device_id is not None],
        chip=profile.chip.name if profile.chip else None,
        chip_code=profile.chip.code if profile.chip else None,
        versions=dict(profile.versions),
        level=profile.level,
        source=profile.main_store.source,
        start_ns=profile.start_ns,
        end_ns=profile.end_ns,
        setup=profile.setup,
        has_start_times=profile.has_start_times,
        frequency_mhz=profile.frequency_mhz,
    )


def changes(
    earlier: Manifest | None, now: Manifest, units_run: list[Unit], new_ids: dict[str, str]
) -> dict[str, list[str]]:
    """Returns the profiles, by what this export did to them."""
    before = {new_ids.get(p.profile_id, p.profile_id): p for p in earlier.profiles} if earlier else {}
    worked_on = {unit.profile.profile_id for unit in units_run}
    found: dict[str, list[str]] = {"kept": [], "added": [], "redone": [], "dropped": []}
    for profile in now.profiles:
        was_there = before.pop(profile.profile_id, None) is not None
        kind = "kept" if profile.profile_id not in worked_on else "redone" if was_there else "added"
        found[kind].append(label(profile))
    return found | {"dropped": list(map(label, before.values()))}


def label(profile: ProfileEntry) -> str:
    return profile.profile_id if profile.rank is None else f"rank {profile.rank}"
