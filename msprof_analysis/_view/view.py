"""One or several inventories as runs, narrowed to a selection."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

from msgspec.structs import replace

from .._base.arrays import MISSING, ints
from .._base.problems import Problem, ProblemKind, Severity
from .._base.wording import listed
from .._storage import Manifest, RowCount, TableFile
from .._tables import TABLES
from ..errors import InputError, UsageError
from .duplicates import find_duplicates
from .grouping import Group, folder_of, runs_of
from .profile import Profile
from .reader import Reader
from .run import Run
from .selection import Selection, check_numbers, matches_run


@dataclass(frozen=True, eq=False)
class StoredInventory:
    path: Path
    manifest: Manifest
    input: Path | None = None
    """As the user gave it, if it was exported or unpacked just now. The manifest has only its name."""
    scratch: object = None
    """If it is a temporary one: what removes its folder once nothing holds it."""
    is_unpacked: bool = False
    """Whether `input` is an archive of this inventory, and not what it was exported from."""

    @property
    def is_fresh(self) -> bool:
        """Whether it was exported only to be read now."""
        return bool(self.scratch) and not self.is_unpacked

    @property
    def place(self) -> Path:
        """Where the user knows it to be, which is never a temporary folder."""
        return self.input if self.input and self.scratch else self.path

    def placed(self, problem: Problem) -> Problem:
        """The problem with the input before its file, for the user who is at this machine."""
        input = self.input if self.input and not self.is_unpacked else self.manifest.input
        return replace(problem, file=problem.file and os.path.join(input, problem.file))

    def readers(self, folder: PurePath) -> Iterator[Reader]:
        """One for each profile. `folder` is where the inventory stands among several."""
        manifest, archive = self.manifest, self.input if self.is_unpacked else None
        files: dict[str, dict[str, list[TableFile]]] = {entry.profile_id: {} for entry in manifest.profiles}
        for name, table in manifest.tables.items():
            for file in table.files:
                if file.profile_id not in files:
                    raise InputError(f"{self.place}: the manifest lists {file.path}, but not its profile")
                files[file.profile_id].setdefault(name, []).append(TableFile(self.path, file, archive))
        dropped: defaultdict[str, list[RowCount]] = defaultdict(list)
        problems: defaultdict[str | None, list[Problem]] = defaultdict(list)
        for count in manifest.dropped:
            dropped[count.profile_id].append(count)
        for problem in manifest.problems:
            problems[problem.profile_id].append(problem)
        for entry in manifest.profiles:
            own = entry.profile_id
            yield Reader(
                entry,
                folder / entry.path,
                files[own],
                dropped[own],
                problems[own],
                _requested(manifest.requested_tables, problems[own]),
                self.scratch,
            )


def _requested(tables: list[str] | None, problems: list[Problem]) -> list[str] | None:
    """A later export may have added tables for other profiles only."""
    left_out = {name for p in problems if p.kind is ProblemKind.TABLES_LEFT_OUT for name in p.tables}
    return [name for name in tables or TABLES if name not in left_out] if left_out else tables


@dataclass(frozen=True, eq=False)
class Contents:
    """What the inventories hold, which is found once for all selections of them."""

    inventories: Sequence[tuple[PurePath, StoredInventory]]

    @cached_property
    def readers(self) -> list[Reader]:
        return [reader for folder, inventory in self.inventories for reader in inventory.readers(folder)]

    @cached_property
    def duplicates(self) -> dict[Reader, Reader]:
        return find_duplicates(self.readers)

    @cached_property
    def runs(self) -> dict[str, Group]:
        groups = runs_of(reader for reader in self.readers if reader not in self.duplicates)
        order = {reader: position for position, reader in enumerate(self.readers)}
        for group in groups.values():
            group.readers.sort(key=order.__getitem__)
        return groups

    @property
    def duplicate_notes(self) -> list[Problem]:
        pairs = listed((f"{copy.path} repeats {own.path}" for copy, own in self.duplicates.items()), most=1)
        message = f"a capture that is there twice counts once, except in the stored tables: {pairs}"
        return (
            [Problem(Severity.NOTE, ProblemKind.DUPLICATE_PROFILE, message, count=len(self.duplicates))]
            if pairs
            else []
        )


@dataclass(frozen=True, eq=False)
class View:
    contents: Contents
    selection: Selection = field(default_factory=Selection)

    @property
    def inventories(self) -> list[StoredInventory]:
        return [inventory for _, inventory in self.contents.inventories]

    @property
    def is_whole(self) -> bool:
        return self.selection == Selection()

    def select(self, selection: Selection) -> "View":
        """Raises `UsageError` if no run, rank or device is left. Steps and times are checked when read."""
        before = self.selection
        if before.latest and selection.runs:  # Or they would be matched first, and another run be the latest.
            before &= Selection(runs=(tuple(run.label for run in self._by_device[0]),))
        view = View(self.contents, before & selection)
        if not view.is_whole:
            _ = view._by_device
        return view

    @property
    def runs(self) -> list[Run]:
        """Those with something selected. Raises `UsageError` if nothing is."""
        return self._by_time[0]

    def profiles(self) -> Iterator[Profile]:
        """Those whose tables users see: without a selection all that are stored, even a second copy."""
        if self.is_whole:
            return map(Profile, self.contents.readers)
        return (profile for run in self.runs for profile in run.profiles())

    @cached_property
    def stored_problems(self) -> list[Problem]:
        """What the export found, with whole paths, but for that about what is not selected."""
        selected = (
            [] if self.is_whole else [own for run in self._by_device[0] for own in run.selected.items()]
        )
        wanted = {problem for reader, ids in selected for problem in problems_of(reader, ids)}
        wanted |= set() if self.is_whole else {problem for problem, _ in self.input_problems}
        return [
            inventory.placed(problem)
            for inventory in self.inventories
            for problem in inventory.manifest.problems
            if self.is_whole or problem in wanted
        ]

    @cached_property
    def input_problems(self) -> list[tuple[Problem, str | None]]:
        """Those of no profile, such as an unreadable folder, each with its run; None if it may be any.

        What belongs to no run that could be read is a run of its own, labelled by its folder.
        """
        found, groups = [], self.contents.runs
        for place, inventory in self.contents.inventories:
            for problem in (own for own in inventory.manifest.problems if not own.profile_id):
                folder = folder_of(place / (problem.file or ""))
                runs = {label: own.folder for label, own in groups.items() if own.may_lack(folder)}
                runs = runs or {str(folder): folder}
                if any(self.selection.wants_run(label, str(own)) for label, own in runs.items()):
                    found.append((problem, next(iter(runs)) if len(runs) == 1 else None))
        return found

    @property
    def is_complete(self) -> bool:
        return all(problem.kind is not ProblemKind.FAILED for problem in self.stored_problems)

    @property
    def selection_problems(self) -> list[Problem]:
        """The parts of the selection that match nothing."""
        messages = [] if self.is_whole else self._by_time[1]
        return [Problem(Severity.WARNING, ProblemKind.NOT_FOUND, message) for message in messages]

    @cached_property
    def _by_device(self) -> tuple[list[Run], list[str]]:
        selection, groups = self.selection, self.contents.runs
        wanted = [label for label, group in groups.items() if selection.wants_run(label, str(group.folder))]
        there_are = f"the runs are {listed(groups, most=20)}"
        if selection.runs and not wanted:
            raise UsageError(
                f"no run matches {listed(map(repr, sum(selection.runs, ()))) or 'nothing'}; {there_are}"
            )
        names = [name for label, group in groups.items() for name in (label, str(group.folder))]
        unused = [pattern for pattern in sum(selection.runs, ()) if not matches_run(pattern, *names)]
        warnings = [f"no run matches {pattern!r}; {there_are}" for pattern in unused]
        if selection.latest_of_each:
            wanted = [*{groups[label].folder: label for label in wanted}.values()]
        if selection.latest:
            wanted = sorted(wanted, key=lambda label: groups[label].span[0])[-1:]
        runs = [Run(label, str(groups[label].folder), groups[label].readers, selection) for label in wanted]
        readers = [reader for run in runs for reader in run.readers]
        devices = [
            own for reader in readers for own in reader.ranks.items() or [(MISSING, reader.entry.rank)]
        ]
        warnings += check_numbers("rank", selection.ranks, (rank for _, rank in devices))
        of_ranks = (own for own, rank in devices if selection.ranks is None or rank in selection.ranks)
        warnings += check_numbers("device", selection.devices, (own for own in of_ranks if own != MISSING))
        return runs, warnings

    @cached_property
    def _by_time(self) -> tuple[list[Run], list[str]]:
        wanted, warnings = self._by_device
        runs = [run for run in wanted if run.selected]
        if not self.selection.is_all_time and not (runs := list(filter(has_start_times, runs))):
            raise UsageError("msprof op records no start times, so neither steps nor a time can be selected")
        if self.selection.has_window:
            longest = max(run.extent[1] - run.zero_ns for run in runs)
            if not (runs := [run for run in runs if run.window and run.window[0] < run.window[1]]):
                raise nothing_in_window(longest)
        if (steps := self.selection.steps) is not None:
            marked = {run: set().union(*run.map(_step_ids)) for run in runs}
            warnings = warnings + check_numbers("step", steps, set().union(*marked.values()))
            runs = [run for run in runs if marked[run] & steps]
        if emptied := [run.label for run in wanted if run not in runs]:
            warnings = [*warnings, f"the selection matches nothing of run {listed(emptied)}"]
        return runs, warnings


def problems_of(reader: Reader, device_ids: list[int]) -> list[Problem]:
    """What the export found about the host and these devices."""
    others = set(reader.ranks) - set(device_ids)
    return [problem for problem in reader.problems if problem.device_id not in others]


def nothing_in_window(length_ns: int) -> UsageError:
    return UsageError(f"nothing lies in the selected time; the run lasts from 0 to {length_ns / 1e6:.3f} ms")


def has_start_times(run: Run) -> bool:
    """False for a result of `msprof op`."""
    return all(reader.entry.has_start_times for reader in run.readers)


def _step_ids(profile: Profile) -> set[int]:
    devices = profile.devices_or_host()
    return {step for device in devices for step in ints(device.marks["step_id"]).tolist()}
