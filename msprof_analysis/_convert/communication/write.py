"""Which collectives go into which file, and the warnings for those that go into none."""

from pathlib import Path

from ..._base.progress import Warn
from ..._base.wording import counted
from ..._view import Device, Profile
from ..step_ranges import step_ranges
from .digests import Steps, by_step, undigested
from .json_files import write_flat
from .model import Collective
from .recorded import collectives_of, digests_of
from .tables import write_analyzer_db


def write_analyze(profile: Profile, folder: Path, as_db: bool, is_expected: bool, warn: Warn) -> None:
    """msprof's `analyze/`, if there is anything to put in it. Devices after the first get a subfolder."""
    for device in profile.devices_or_host():
        collectives = collectives_of(device)
        if collectives or is_expected:
            collectives = _checked([device], collectives, warn)
        matrix = {(own.name, own.group_hash): own.links for own in collectives if own.links}
        if not (matrix := matrix or undigested(digests_of(device).values())) and not collectives:
            continue
        (own := folder / f"device_{device.device_id}" if folder.exists() else folder).mkdir()
        if as_db:
            write_analyzer_db(own / "communication_analyzer.db", collectives, matrix)
        else:
            write_flat(own, collectives, matrix)


def steps_of(profile: Profile, warn: Warn) -> Steps:
    """For torch_npu's files; empty if they would hold nothing."""
    devices = list(profile.devices_or_host())
    collectives = _checked(devices, [own for device in devices for own in collectives_of(device)], warn)
    step_ids = {own for device in devices for own in step_ranges(device).ids.tolist()}
    steps = by_step(collectives, digests_of(devices[0]), step_ids)
    placed = sum(len(own.collectives) for sections in steps.values() for own in sections.values())
    _warn_of(len(collectives) - placed, "outside the steps", warn)
    filled = {name: sections for name, sections in steps.items() if any(sections.values())}
    return filled if profile.period or not filled else steps


def _checked(devices: list[Device], collectives: list[Collective], warn: Warn) -> list[Collective]:
    """The first of each name, which is the key in the files."""
    _warn_of(
        sum(len(own.collectives) for own in devices) - len(collectives), "without steps, as at level 0,", warn
    )
    firsts: dict[str, Collective] = {}
    for own in collectives:
        firsts.setdefault(own.key, own)
    _warn_of(len(collectives) - len(firsts), "with the name of an earlier one", warn)
    return list(firsts.values())


def _warn_of(count: int, which: str, warn: Warn) -> None:
    if count > 0:
        warn(f"communication files: {counted(count, 'collective')} {which} left out")
