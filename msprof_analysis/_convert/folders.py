"""Fills an output folder, with a subfolder for each profile or rank."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .._base.progress import Progress, Warn
from .._sources import MSPROF_OUTPUT
from .._view import Profile, Run
from . import layout
from .parts import part, write_all


def write_profiles(form: str, runs: list[Run], root: Path, warn: Warn, progress: Progress) -> int:
    """As msprof's CSV files or its db. Returns the number of rows."""
    stamp, folders = time.strftime("%Y%m%d%H%M%S"), layout.run_folders(root, [run.label for run in runs])
    profiles = [profile for run in runs for profile in run.profiles()]
    parts, are_many = [], len(profiles) > 1
    for number, profile in enumerate(profiles, 1):
        folder = folders[profile.identity.run]
        if are_many or form == "db":
            folder = layout.profile_folder(folder, number, profile.entry, stamp)
        write = partial(_write_profile, form, folder, are_many, stamp)
        parts.append(part(profile, write, f"{profile.entry.profile_id}: " if are_many else ""))
    return write_all(parts, warn, progress)


def _write_profile(
    form: str,
    folder: Path,
    is_one_of_many: bool,
    stamp: str,
    profile: Profile,
    warn: Warn,
    progress: Progress,
) -> int:
    from .communication import write_analyze

    if is_one_of_many or form == "db":
        _make_empty(folder)
        layout.write_info(folder, profile.entry)
    write_analyze(profile, folder / "analyze", form == "db", is_one_of_many, warn)
    if form == "db":
        from .unified_db import write_db

        return write_db(profile, folder / f"msprof_{stamp}.db", warn, progress)
    from .csv_files import write_csv
    from .trace import write_official_trace

    if is_one_of_many:
        # The cluster analysis skips a rank without that folder, and takes its free time from the trace.
        (folder / "analyze").mkdir(exist_ok=True)
        (folder := folder / MSPROF_OUTPUT).mkdir()
        write_official_trace(profile, folder / f"msprof_{stamp}.json", warn, with_python=False)
    return write_csv(profile, folder, stamp, warn, progress)


def write_ranks(root_name: str, runs: list[Run], root: Path, warn: Warn, progress: Progress) -> int:
    """As torch_npu's folders. Returns the number of rows and events."""
    stamp, folders = time.strftime("%Y%m%d%H%M%S"), layout.run_folders(root, [run.label for run in runs])
    ranks = list(_ranks(runs))
    parts, are_many = [], len(ranks) > 1
    for number, (rank, profile) in enumerate(ranks, 1):
        folder = folders[profile.identity.run]
        if are_many or not root_name.endswith(layout.TORCH_SUFFIX):
            folder = layout.torch_folder(folder, number, rank, stamp)
        write = partial(_write_rank, rank, folder, are_many)
        parts.append(part(profile, write, f"{profile.entry.profile_id}: " if are_many else ""))
    return write_all(parts, warn, progress)


def _write_rank(
    rank: int | None, folder: Path, is_one_of_many: bool, profile: Profile, warn: Warn, progress: Progress
) -> int:
    from .torch_folder import write_torch_folder

    if is_one_of_many:
        _make_empty(folder)
    return write_torch_folder(profile, rank, folder, warn, progress)


def _make_empty(folder: Path) -> None:
    """A worker that died may have begun it."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def _ranks(runs: list[Run]) -> Iterator[tuple[int | None, Profile]]:
    """The devices of one profile can be ranks of their own."""
    for profile in (profile for run in runs for profile in run.profiles()):
        devices: dict[int | None, list[int]] = {}
        for device_id in profile.device_ids:
            devices.setdefault(profile.reader.ranks[device_id], []).append(device_id)
        if len(devices) < 2:
            yield next(iter(devices), profile.entry.rank), profile
            continue
        for rank, own in devices.items():
            yield rank, Profile(profile.reader, profile.identity.run, own, profile.period)
