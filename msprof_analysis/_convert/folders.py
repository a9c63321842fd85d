"""Fills an output folder: one profile, or one rank, after another."""

import time
from collections.abc import Iterator
from pathlib import Path

from .._base.progress import Progress, Warn
from .._sources import MSPROF_OUTPUT
from .._view import Profile, Run
from . import layout


def write_profiles(form: str, runs: list[Run], root: Path, warn: Warn, progress: Progress) -> int:
    """As msprof's CSV files or its db. Returns the number of rows."""
    stamp, count = time.strftime("%Y%m%d%H%M%S"), sum(len(run.selected) for run in runs)
    folders, written = layout.run_folders(root, [run.label for run in runs]), 0
    for done, profile in enumerate(profile for run in runs for profile in run.profiles()):
        folder = folders[profile.identity.run]
        if count > 1 or form == "db":
            folder = layout.profile_folder(folder, done + 1, profile.entry, stamp)
        own_warn, advance = _reporters(profile, done, count, warn, progress)
        written += _write_profile(form, profile, folder, count > 1, stamp, own_warn, advance)
    return written


def _write_profile(
    form: str,
    profile: Profile,
    folder: Path,
    is_one_of_many: bool,
    stamp: str,
    warn: Warn,
    progress: Progress,
) -> int:
    from .communication import write_analyze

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
    from .torch_folder import write_torch_folder

    stamp, count = time.strftime("%Y%m%d%H%M%S"), sum(1 for _ in _ranks(runs))
    folders, written = layout.run_folders(root, [run.label for run in runs]), 0
    for done, (rank, profile) in enumerate(_ranks(runs)):
        folder = folders[profile.identity.run]
        if count > 1 or not root_name.endswith(layout.TORCH_SUFFIX):
            folder = layout.torch_folder(folder, done + 1, rank, stamp)
        written += write_torch_folder(
            profile, rank, folder, *_reporters(profile, done, count, warn, progress)
        )
    return written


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


def _reporters(
    profile: Profile, done: int, count: int, warn: Warn, progress: Progress
) -> tuple[Warn, Progress]:
    """For one of `count` parts of the work."""
    prefix = f"{profile.entry.profile_id}: " if count > 1 else ""
    return lambda message: warn(prefix + message), lambda share: progress((done + share) / count)
