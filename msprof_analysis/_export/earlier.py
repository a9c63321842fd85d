"""The inventory at the target, and which of the input's profiles each of its own is."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from .._processors.registry import select_tables
from .._sources.profile import Profile
from .._storage import FileEntry, LossError, Manifest, ProfileEntry, TableFile, read_manifest
from .._tables import TABLES
from .._tables.model import KIND_BY_TYPE, Column
from ..errors import InputError
from .device_filter import DeviceFilter, collection_of
from .fingerprints import place_digest
from .plan import Plan, Request, Unit

_COPY_SUFFIX = re.compile(r"(?<=-[0-9a-f]{12})-[0-9a-f]{12}$")


def earlier_manifest(target: Path, force: bool) -> Manifest | None:
    try:
        return read_manifest(target)
    except InputError as error:
        if force:
            return None
        raise LossError(f"{error}. So it is unknown what this export would take out of {target}") from error


@dataclass(frozen=True)
class Earlier:
    target: Path
    manifest: Manifest

    @cached_property
    def files(self) -> dict[str, dict[str, list[FileEntry]]]:
        """By profile and table."""
        found: dict[str, dict[str, list[FileEntry]]] = defaultdict(dict)
        for name, table in self.manifest.tables.items():
            for file in table.files:
                found[file.profile_id].setdefault(name, []).append(file)
        return found

    def widened(self, request: Request) -> Request:
        """Returns the request with the tables and devices that its profiles have in the target.

        They go through the checkpoint with the rest, so no profile ends up with tables of two parses.
        """
        held = self.manifest.requested_tables or TABLES
        devices: dict[object, frozenset[int]] = defaultdict(frozenset)
        for entry in self.manifest.profiles:
            devices[collection_of(entry.host, entry.pid, entry.start_ns)] |= set(entry.devices)
        columns: dict[str, list[Column]] = {}

        def known_columns(unit: Unit, find: Callable[[], list[Column]]) -> list[Column]:
            if (name := unit.recipe.table.name) not in columns:
                columns[name] = [] if request.devices.takes_all else self.further_columns(name)
            return [*columns[name], *request.known_columns(unit, find)]

        return replace(
            request,
            tables=select_tables([*request.tables, *(name for name in held if name in TABLES)]),
            devices=replace(
                request.devices, held=dict(devices), devices_before=self.manifest.selected_devices
            ),
            known_columns=known_columns,
        )

    def further_columns(self, name: str) -> list[Column]:
        """Returns those of a table that it does not declare, such as the counters of `pmu`."""
        for file in self.manifest.tables[name].files if name in self.manifest.tables else ():
            try:
                schema = TableFile(self.target, file).schema()
            except InputError:
                continue  # All files of a table have the same.
            return [
                Column.of(field)
                for field in schema
                if field.name not in TABLES[name].schema.names and field.type in KIND_BY_TYPE
            ]
        return []

    def successors(self, profiles: Iterable[Profile], root: Path) -> dict[str, Profile]:
        """Returns them by their earlier ids. Ids mislead: copies get a suffix, and runs can share one."""
        by_collection: dict[object, list[Profile]] = defaultdict(list)
        for profile in profiles:
            by_collection[collection_of(profile.host_name, profile.pid, profile.start_ns)].append(profile)
        pairs = [
            (entry, profile)
            for entry in self.manifest.profiles
            for profile in by_collection[collection_of(entry.host, entry.pid, entry.start_ns)]
            if self._may_be(entry, profile)
        ]
        found: dict[str, Profile] = {}
        taken = set()
        for entry, profile in sorted(pairs, key=lambda pair: _differences(pair[0], pair[1], root)):
            if entry.profile_id not in found and profile.profile_id not in taken:
                found[entry.profile_id] = profile
                taken.add(profile.profile_id)
        return found

    def _may_be(self, entry: ProfileEntry, profile: Profile) -> bool:
        def differ(one: int | None, other: int | None) -> bool:
            return None not in (one, other) and one != other

        same_id = _COPY_SUFFIX.sub("", entry.profile_id) == _COPY_SUFFIX.sub("", profile.profile_id)
        # The id changes when a capture that is being written gains a device.
        has_grown = entry.start_ns is not None and set(entry.devices) <= set(profile.device_ranks)
        if not (same_id or has_grown) or differ(entry.end_ns, profile.end_ns):
            return False
        return not differ(entry.rank, profile.rank) or not self.has_moved(entry, profile)

    def has_moved(self, entry: ProfileEntry, profile: Profile) -> bool:
        place = self.manifest.checkpoint.get("places", {}).get(entry.profile_id)
        if os.path.isabs(self.manifest.input):  # As earlier releases wrote it.
            place = place_digest(Path(self.manifest.input, entry.path))
        return bool(place != place_digest(profile.capture.path))

    def untouched(self, request: Request, plan: Plan) -> list[ProfileEntry]:
        """Returns the profiles that the selection passes by. They stay, even if their captures are gone."""
        if not (successors := self.successors(plan.found, request.root)):
            return []  # It is another input.
        planned = {profile.profile_id for profile in plan.profiles}

        def is_selected(entry: ProfileEntry) -> bool:
            if successor := successors.get(entry.profile_id):
                return successor.profile_id in planned
            return _selects(request.devices, entry)

        return [e for e in self.manifest.profiles if not is_selected(e) and e.profile_id not in planned]


def _selects(wanted: DeviceFilter, entry: ProfileEntry) -> bool:
    return (not wanted.ranks or entry.rank in wanted.ranks) and (
        not wanted.devices or not wanted.devices.isdisjoint(entry.devices)
    )


def _differences(entry: ProfileEntry, profile: Profile, root: Path) -> tuple[bool, ...]:
    return (
        entry.rank != profile.rank,
        root / entry.path != profile.capture.path,
        entry.profile_id != profile.profile_id,
        entry.source != profile.main_store.source,
    )
