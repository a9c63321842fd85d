"""The phases of an export."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from .._base.progress import Progress
from .._base.threads import check_jobs
from .._processors.registry import select_tables
from .._sources import check_source
from .._storage import Manifest, check_replaceable, publishing, write_manifest
from .checkpoint import Checkpoint, earlier_manifest
from .describe import changes, describe
from .device_filter import DeviceFilter
from .execute import Outcome
from .fallback import run
from .fingerprints import Fingerprints
from .plan import Request, Unit, make_plan
from .workers import LocalThreads, Workers


@dataclass(frozen=True)
class Options:
    tables: Sequence[str] | None = None
    source: str = "auto"
    jobs: int | None = None
    scheduler: str | None = None
    ranks: frozenset[int] = frozenset()
    devices: frozenset[int] = frozenset()
    """Where one of these two is empty, all are exported."""


def default_output(source: Path) -> Path:
    """Returns `<input name>.inventory` in the current directory, or beside the input if that is inside it."""
    name = f"{Path(os.path.abspath(source)).name}.inventory"
    real = Path(os.path.realpath(source))
    return real.parent / name if Path.cwd().is_relative_to(real) else Path(name)


def export_inventory(root: Path, target: Path, options: Options, progress: Progress | None) -> Manifest:
    check_source(options.source)
    check_jobs(options.jobs)
    root = root.absolute()  # Workers and later runs have other working directories.
    tables, seconds = select_tables(options.tables), dict.fromkeys(("plan", "work", "assemble"), 0.0)
    check_replaceable(target)
    with ExitStack() as resources:
        workers = _workers(options, resources)
        with _timed(seconds, "plan"):
            earlier, fingerprints = earlier_manifest(target), Fingerprints()
            known_columns = fingerprints.column_memory(earlier)
            devices = DeviceFilter(options.ranks, options.devices)
            request = Request(root, tables, options.source, devices, known_columns)
            plan = make_plan(request)
        staging = resources.enter_context(publishing(target))
        checkpoint = Checkpoint(staging.units, target, earlier, fingerprints)
        workers.check(root, staging.units)

        def execute(units: list[Unit]) -> list[Outcome]:
            pending = [unit for unit in units if not checkpoint.restore(unit)]
            workers.run(pending, checkpoint, progress)
            return [checkpoint.outcome(unit) for unit in units]

        with _timed(seconds, "work"):
            plan, outcomes = run(request, plan, execute)
        with _timed(seconds, "assemble"):
            checkpoint.assemble(outcomes, staging.new)
            manifest = describe(request, options.tables is not None, plan, outcomes)
            problems = [*manifest.problems, *fingerprints.changed_meanwhile(root)]
        manifest = replace(
            manifest,
            problems=problems,
            phase_seconds=seconds,
            changes=changes(earlier, manifest, [o.unit for o in outcomes if not checkpoint.was_kept(o.unit)]),
            checkpoint={"units": checkpoint.records(outcomes), "columns": fingerprints.columns_to_keep()},
        )
        write_manifest(staging.new, manifest)
    return manifest


def _workers(options: Options, resources: ExitStack) -> Workers:
    if options.scheduler is None:
        return LocalThreads(options.jobs)
    from .cluster import connected

    return resources.enter_context(connected(options.scheduler))


@contextmanager
def _timed(seconds: dict[str, float], phase: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[phase] = round(time.perf_counter() - started, 3)
