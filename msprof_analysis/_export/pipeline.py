"""The phases of an export."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from .._base.progress import Progress
from .._processors.registry import select_tables
from .._sources import check_source
from .._sources.archives import Input, unpacked
from .._storage import Manifest, check_replaceable, publishing, write_manifest
from .._workers import working
from .carry import with_untouched
from .checkpoint import Checkpoint
from .describe import changes, describe
from .device_filter import DeviceFilter
from .earlier import Earlier, earlier_manifest
from .execute import Outcome
from .fallback import run
from .fingerprints import Fingerprints, place_digest
from .losses import check_plan, check_result
from .plan import Plan, Request, Unit, make_plan
from .spreading import prepare, write_units


@dataclass(frozen=True)
class Options:
    tables: Sequence[str] | None = None
    source: str = "auto"
    ranks: frozenset[int] = frozenset()
    devices: frozenset[int] = frozenset()
    """Where one of these two is empty, all are exported."""
    force: bool = False
    """Whether the target may lose what this export does not give."""


def default_output(source: Path) -> Path:
    """Returns `<input name>.inventory` in the current directory, or beside the input if that is inside it."""
    name = f"{Path(os.path.abspath(source)).name}.inventory"
    real = Path(os.path.realpath(source))
    return real.parent / name if Path.cwd().is_relative_to(real) else Path(name)


def export_inventory(
    given: Path | Input, target: Path, options: Options, progress: Progress | None
) -> Manifest:
    check_source(options.source)
    tables, seconds = select_tables(options.tables), dict.fromkeys(("plan", "work", "assemble"), 0.0)
    check_replaceable(target)
    with ExitStack() as resources:
        workers = resources.enter_context(working())
        staging = resources.enter_context(
            publishing(target)
        )  # First, so that the target stays as it is read.
        with _timed(seconds, "plan"):
            # Workers see the output's file system, but not this machine's temporary folder.
            input = resources.enter_context(unpacked(given, staging.shared if workers.is_cluster else None))
            root = input.root
            before, fingerprints = earlier_manifest(target, options.force), Fingerprints()
            devices = DeviceFilter(options.ranks, options.devices)
            request = Request(root, tables, options.source, devices, fingerprints.column_memory(before))
            if guarded := Earlier(target, before) if before and not options.force else None:
                request = guarded.widened(request)
            plan = make_plan(request, on_found=None if before else partial(prepare, workers))
            if guarded:
                check_plan(guarded, request, plan)
        checkpoint = Checkpoint(root, staging.units, target, before, fingerprints)
        workers.check(root, writable=staging.units)

        def execute(units: list[Unit]) -> list[Outcome]:
            pending = [unit for unit in units if not checkpoint.restore(unit)]
            write_units(workers, pending, checkpoint, progress)
            return [checkpoint.outcome(unit) for unit in units]

        with _timed(seconds, "work"):
            held = before.profiles if before and not devices.takes_all else []
            plan, outcomes = run(request, plan, execute, not all(own.has_start_times for own in held))
        with _timed(seconds, "assemble"):
            checkpoint.assemble(outcomes, staging.new)
            took_all = guarded and guarded.manifest.requested_tables is None
            manifest = describe(input, request, options.tables is not None and not took_all, plan, outcomes)
            manifest = replace(manifest, problems=[*manifest.problems, *fingerprints.changed_meanwhile(root)])
            if guarded:
                check_result(guarded, request, plan, Earlier(staging.new, manifest))
                manifest = with_untouched(guarded, request, plan, manifest, staging.new)
        successors = Earlier(target, before).successors(plan.profiles, root) if before else {}
        new_ids = {old: profile.profile_id for old, profile in successors.items()}
        units_run = [unit for unit, _ in outcomes if not checkpoint.was_kept(unit)]
        memory = _memory(before, manifest, plan, checkpoint.records(outcomes))
        manifest = replace(
            manifest,
            phase_seconds=seconds,
            changes=changes(before, manifest, units_run, new_ids),
            checkpoint=memory | {"columns": fingerprints.columns_to_keep()},
        )
        write_manifest(staging.new, manifest)
    return manifest


def _memory(before: Manifest | None, now: Manifest, plan: Plan, units: dict[str, Any]) -> dict[str, Any]:
    """Returns what the next export needs to know of each profile, also of those that this one passed by."""
    places = {profile.profile_id: place_digest(profile.capture.path) for profile in plan.profiles}
    if before and (untouched := {entry.profile_id for entry in now.profiles} - places.keys()):
        stored = before.checkpoint
        units |= {
            key: own for key, own in stored.get("units", {}).items() if own.get("profile_id") in untouched
        }
        places |= {own: place for own, place in stored.get("places", {}).items() if own in untouched}
    return {"units": units, "places": places}


@contextmanager
def _timed(seconds: dict[str, float], phase: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[phase] = round(time.perf_counter() - started, 3)
