"""The rule: an export takes nothing out of its target, which may be the only copy."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from .._base import arrays
from .._base.problems import Problem, Severity
from .._base.wording import listed, ranges
from .._sources.choice import candidates
from .._sources.profile import Profile
from .._storage import FileEntry, LossError, ProfileEntry, TableFile
from ..errors import InputError
from .describe import label
from .earlier import Earlier
from .plan import Plan, Request

_TIMES = ("start_ns", "end_ns", "timestamp_ns")


def check_plan(earlier: Earlier, request: Request, plan: Plan) -> None:
    """Raises `LossError` for what shows before any work."""
    planned: dict[str, set[str]] = defaultdict(set)
    for unit in plan.units:
        planned[unit.profile.profile_id].add(unit.recipe.table.name)
    losses = []
    for entry, profile in _replaced(earlier, request, plan):
        if profile is None and any(_may_fall_back(own, entry, request) for own in plan.profiles):
            continue  # Its id may be that of the source to which the export will fall back.
        if profile is None:
            losses.append(f"all of {_named(entry)}, which is not in this input or cannot be read")
        elif devices := set(entry.devices).difference(request.devices.devices_of(profile)):
            losses.append(f"device {ranges(devices)} of {_named(entry)}")
        elif entry.source in (store.source for store in profile.stores[1:]):
            continue  # The export may yet fall back to the source that gave the tables.
        elif gone := [t for t in earlier.files[entry.profile_id] if t not in planned[profile.profile_id]]:
            losses.append(f"{listed(gone, 8)} of {_named(entry)}")
    _refuse(earlier, losses, plan.problems, request.root)


def check_result(earlier: Earlier, request: Request, plan: Plan, now: Earlier) -> None:
    """Raises `LossError` unless what has been built has all that the target has."""
    losses = []
    for entry, profile in _replaced(earlier, request, plan):
        if profile is None:
            losses.append(f"all of {_named(entry)}")
            continue
        has_moved, tables = earlier.has_moved(entry, profile), now.files[profile.profile_id]
        lost = [
            loss
            for name, files in earlier.files[entry.profile_id].items()
            for old, new in _counterparts(files, tables.get(name, []))
            if (loss := _lost(name, _opened(earlier, old), _opened(now, new), has_moved))
        ]
        if lost:
            losses.append(f"{listed(dict.fromkeys(lost), 8)} of {_named(entry)}")
    _refuse(earlier, losses, now.manifest.problems, request.root)


def _replaced(
    earlier: Earlier, request: Request, plan: Plan
) -> Iterator[tuple[ProfileEntry, Profile | None]]:
    untouched = {entry.profile_id for entry in earlier.untouched(request, plan)}
    successors = earlier.successors(plan.found, request.root)
    planned = {profile.profile_id for profile in plan.profiles}
    for entry in earlier.manifest.profiles:
        if entry.profile_id not in untouched:
            profile = successors.get(entry.profile_id)
            yield entry, profile if profile and profile.profile_id in planned else None


def _may_fall_back(profile: Profile, entry: ProfileEntry, request: Request) -> bool:
    if request.root / entry.path != profile.capture.path or entry.source == profile.main_store.source:
        return False
    return any(store.source == entry.source for store in candidates(profile.capture, request.source))


def _counterparts(
    old: list[FileEntry], new: list[FileEntry]
) -> Iterator[tuple[list[FileEntry], list[FileEntry]]]:
    """Yields the files of each device; or all together, where a source has one file for all devices."""
    if any(file.device_id is None for file in (*old, *new)):
        yield old, new
    else:
        yield from (([file], [own for own in new if own.device_id == file.device_id]) for file in old)


def _opened(inventory: Earlier, files: list[FileEntry]) -> list[TableFile]:
    return [TableFile(inventory.target, file) for file in files]


def _lost(name: str, old: list[TableFile], new: list[TableFile], has_moved: bool) -> str | None:
    if not new:
        return name
    if [file.entry.crc32 for file in old] == [file.entry.crc32 for file in new]:
        return None
    if (fewer := sum(file.entry.rows for file in old) - sum(file.entry.rows for file in new)) > 0:
        return f"{name} ({fewer:,} of its rows)"
    with suppress(InputError):  # The old file is damaged, and the new one repairs it.
        if emptier := _values(old) - _values(new):
            return f"{name} (values of {listed(emptier, 3)})"
        # In its place a capture may be parsed again. Elsewhere, only its rows show that it is the same.
        if has_moved and old[0].entry.source in (None, new[0].entry.source):
            for column in _TIMES:
                if not np.isin(_instants(old, column), _instants(new, column)).all():
                    return f"{name} (this input has other rows)"
    return None


def _values(files: list[TableFile]) -> Counter[str]:
    return sum((file.value_counts() for file in files), Counter())


def _instants(files: list[TableFile], column: str) -> arrays.Ints:
    batches = (batch for file in files if column in file.schema().names for batch in file.batches([column]))
    return np.concatenate([np.empty(0, np.int64), *(arrays.ints(batch[column]) for batch in batches)])


def _named(entry: ProfileEntry) -> str:
    return label(entry) if entry.path == "." else f"{label(entry)} ({entry.path})"


def _refuse(earlier: Earlier, losses: list[str], problems: list[Problem], root: Path) -> None:
    if losses:
        errors = dict.fromkeys(p.text(str(root)) for p in problems if p.severity is Severity.ERROR)
        more = f"; and the like of {len(losses) - 5:,} more profiles" if len(losses) > 5 else ""
        causes = f". What failed: {listed(errors, 2)}" if errors else ""
        raise LossError(f"{earlier.target}: this export would lose {'; '.join(losses[:5])}{more}{causes}")
