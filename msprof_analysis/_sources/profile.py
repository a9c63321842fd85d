"""Who a capture is: its id, rank and labels, and what is wrong with it as a whole."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from .._base.chips import Chip
from .._base.problems import (
    NO_DEVICE,
    NO_END_RECORD,
    FileError,
    Problem,
    ProblemKind,
    warning,
)
from .._base.setup import Setup, Switch
from ..errors import InputError
from .choice import Choice
from .discovery import WRAPPER_INFO, Capture
from .exports import rank_in_name
from .folder import Folder
from .formats import FRAMEWORK_FILES, FRAMEWORK_OUTPUT
from .metadata import Record
from .setup import framework_switches, msprof_switches, setup_of
from .store import CaptureStore, Facts, Store

T = TypeVar("T")
_InfoFiles = Callable[[Path], list[re.Match[str]]]


@dataclass(frozen=True)
class LaunchFacts(Facts):
    """Those of a result of `msprof op`, which times each launch alone and records no start."""

    frequency_mhz: float | None = None


@dataclass(frozen=True)
class Profile:
    profile_id: str
    capture: Capture
    stores: tuple[Store, ...]
    """The main one first. Each table comes from the first that has it."""
    host_name: str | None
    pid: int | None
    rank: int | None
    device_ranks: Mapping[int | None, int | None]
    chip: Chip | None
    versions: Mapping[str, str]
    level: str | None
    start_ns: int | None
    end_ns: int | None
    setup: Setup
    problems: tuple[Problem, ...]
    has_start_times: bool = True
    frequency_mhz: float | None = None

    @property
    def main_store(self) -> Store:
        return self.stores[0]


def identify(choices: Iterable[Choice], root: Path) -> list[Profile]:
    """Describe each capture, in order of rank. A bad file costs a label here, never the profile."""
    info_files = cache(_info_files)  # A thousand captures may lie in one folder.
    profiles = [_describe(choice, info_files) for choice in choices]
    copies = Counter(profile.profile_id for profile in profiles)
    profiles = [
        replace(profile, profile_id=f"{profile.profile_id}-{_digest(profile.capture.path.relative_to(root))}")
        if copies[profile.profile_id] > 1
        else profile
        for profile in profiles
    ]
    return sorted(profiles, key=lambda profile: (profile.rank is None, profile.rank or 0))


def rank_by_name(capture: Capture) -> int | None:
    """For a capture that cannot be read: what the names of its files say."""
    wrapper = _find_wrapper(capture, _info_files, [])
    ranks = [wrapper.rank if wrapper else None, *(rank_in_name(export.path) for export in capture.exports)]
    return next((rank for rank in ranks if rank is not None), None)


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii([str(fact) for fact in facts]).encode()).hexdigest()[:12]


def _describe(choice: Choice, info_files: _InfoFiles) -> Profile:
    capture, main, facts, problems = choice.capture, choice.stores[0], choice.facts, list(choice.problems)

    def first(read: Callable[[Folder], T | None], otherwise: T | None = None) -> T | None:
        return next(iter(_readable(capture.folders, read)), otherwise)

    wrapper = _find_wrapper(capture, info_files, problems)
    device_ranks = _device_ranks(choice, wrapper)
    distinct_ranks = set(device_ranks.values()) or {wrapper.rank if wrapper else None}
    host_name = first(lambda folder: folder.info.text("hostname"), facts.host_name)
    pid = first(lambda folder: folder.info.integer("pid"), facts.pid)
    starts = _readable(capture.folders, lambda folder: folder.wall_clock.start_ns)
    start_ns = min(starts, default=facts.start_ns)
    versions = {
        "driver": first(lambda folder: folder.info.text("drvVersion")),
        "cann": first(lambda folder: folder.info.text("cannVersion")) or (wrapper and wrapper.cann_version),
        "torch_npu": wrapper and wrapper.torch_npu_version,
        **facts.versions,
    }
    # From the content, so that a renamed or moved capture keeps its id. Safe in a file name.
    label = re.sub(r"[^A-Za-z0-9]+", "-", host_name or "")[:32].strip("-") or "profile"
    identity = [host_name, pid, start_ns, *device_ranks, *([] if capture.folders else [facts.fingerprint])]
    end_ns = facts.end_ns
    if starts or isinstance(main, CaptureStore):
        end_ns = _end_ns(capture, problems)
    elif end_ns is None and main.states_collection:
        problems.append(NO_END_RECORD)
    if capture.folders and not device_ranks:
        problems.append(warning(ProblemKind.NO_DEVICE, capture.path, "no device_N folder, so no device data"))
    elif main.states_collection and all(device is None for device in device_ranks):
        problems.append(NO_DEVICE)
    setup = setup_of(
        (first(lambda folder: msprof_switches(folder.settings)) or {})
        | (wrapper.switches if wrapper else {}),
        {**facts.metadata, **(wrapper.metadata if wrapper else {})},
        first(lambda folder: folder.core_count),
        first(lambda folder: folder.info.entry("DeviceInfo", -1).count("aiv_num")),
    )
    return Profile(
        profile_id=f"{label}-{_digest(*identity)}",
        capture=capture,
        stores=choice.stores,
        host_name=host_name,
        pid=pid,
        rank=distinct_ranks.pop() if len(distinct_ranks) == 1 else None,
        device_ranks=device_ranks,
        chip=first(lambda folder: folder.chip, facts.chip),
        versions={name: version for name, version in versions.items() if isinstance(version, str)},
        level=first(lambda folder: folder.level, (wrapper and wrapper.level) or facts.level),
        start_ns=start_ns,
        end_ns=end_ns,
        setup=setup,
        problems=(*problems, *main.problems()),
        has_start_times=not isinstance(facts, LaunchFacts),
        frequency_mhz=facts.frequency_mhz if isinstance(facts, LaunchFacts) else None,
    )


def _device_ranks(choice: Choice, wrapper: "_Wrapper | None") -> dict[int | None, int | None]:
    if devices := choice.capture.devices:
        return {device.device_id: wrapper.rank if wrapper else _own_rank(device) for device in devices}
    named = wrapper.rank if wrapper and wrapper.rank is not None else rank_in_name(choice.stores[0].location)
    return {device: rank if named is None else named for device, rank in choice.facts.device_ranks.items()}


def _readable(folders: Iterable[Folder], read: Callable[[Folder], T | None]) -> list[T]:
    values = []
    for folder in folders:
        try:
            values.append(read(folder))
        except InputError:
            continue
    return [value for value in values if value is not None]


def _own_rank(device: Folder) -> int | None:
    ranks = _readable([device], lambda folder: folder.info.integer("rank_id"))
    return next((rank for rank in ranks if 0 <= rank < 0xFFFF_FFFF), None)


def _end_ns(capture: Capture, problems: list[Problem]) -> int | None:
    ends, errors = [], []
    for folder in capture.folders:
        try:
            ends.append(folder.end_ns)
        except FileError as error:
            errors.append(error)
    if not errors:
        return max(ends)
    meaning = "the capture is still being written, or the collection may have been interrupted"
    problems.append(errors[0].as_warning(ProblemKind.NO_END_RECORD, meaning))
    return None


@dataclass(frozen=True)
class _Wrapper:
    """The folder that PyTorch or MindSpore puts around a capture."""

    rank: int | None
    cann_version: str | None = None
    torch_npu_version: str | None = None
    switches: dict[str, Switch] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def level(self) -> str | None:
        asked = self.switches.get("profiler_level")
        return asked.lower() if isinstance(asked, str) and re.fullmatch("Level[0-9]", asked) else None


def _possible_wrappers(capture: Capture) -> list[Path]:
    places = [Path(os.path.abspath(capture.path)), capture.path.resolve()]
    if capture.folders or capture.path.name.startswith("PROF_"):
        return [place.parent for place in places]
    folders = [place if os.path.isdir(place) else place.parent for place in places]
    return [
        folder.parent if folder.name in (FRAMEWORK_OUTPUT, FRAMEWORK_FILES) else folder for folder in folders
    ]


def _info_files(folder: Path) -> list[re.Match[str]]:
    return [match for path in folder.glob("profiler_info*") if (match := WRAPPER_INFO.fullmatch(path.name))]


def _find_wrapper(capture: Capture, info_files: _InfoFiles, problems: list[Problem]) -> _Wrapper | None:
    for parent in _possible_wrappers(capture):
        matches = info_files(parent)
        ranked = [match for match in matches if match[1]]
        if len(ranked) > 1:
            if capture.folders:
                message = "profiler_info files of several ranks; using the rank in info.json"
                problems.append(warning(ProblemKind.MISSING_LABELS, parent, message))
            return None
        if matches:
            match = (ranked or matches)[0]
            return _read_wrapper(parent / match[0], int(match[1]) if ranked else None, problems)
    return None


def _read_wrapper(path: Path, rank: int | None, problems: list[Problem]) -> _Wrapper:
    metadata = _read_metadata(path.with_name("profiler_metadata.json"), problems)
    try:
        info = Record.from_json(path)
        if rank is None and info.text("rank_id") and info.integer("rank_id") >= 0:
            rank = info.integer("rank_id")
        versions = info.text("cann_version"), info.text("torch_npu_version")
        return _Wrapper(rank, *versions, framework_switches(info), metadata)
    except FileError as error:
        problems.append(error.as_warning(ProblemKind.MISSING_LABELS, "the framework's versions are unknown"))
        return _Wrapper(rank, metadata=metadata)


def _read_metadata(path: Path, problems: list[Problem]) -> Mapping[str, Any]:
    try:
        return Record.from_json(path).values if os.path.exists(path) else {}
    except FileError as error:
        problems.append(error.as_warning(ProblemKind.MISSING_LABELS, "the parallel groups are unknown"))
        return {}
