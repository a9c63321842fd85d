"""The phases of an export."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._processors.importers import importers
from .._processors.registry import select_recipes
from .._processors.threads import check_jobs
from .._sources.choice import check_source
from .._storage.manifest import Manifest, write_manifest
from .._storage.publish import check_replaceable, publishing
from .checkpoint import Checkpoint, earlier_manifest
from .describe import changes, describe
from .execute import Outcome, Progress
from .fallback import run
from .fingerprints import Fingerprints
from .plan import Request, Unit, make_plan
from .selection import Selection
from .workers import LocalThreads, Workers


@dataclass(frozen=True)
class Options:
    tables: Sequence[str] | None = None
    source: str = "auto"
    jobs: int | None = None
    scheduler: str | None = None
    selection: Selection = field(default_factory=Selection)


def default_output(source: Path) -> Path:
    """`<input name>.inventory` in the current directory, or beside the input if that is inside it."""
    name = f"{Path(os.path.abspath(source)).name}.inventory"
    real = Path(os.path.realpath(source))
    return real.parent / name if Path.cwd().is_relative_to(real) else Path(name)


def export_inventory(root: Path, target: Path, options: Options, progress: Progress | None) -> Manifest:
    check_source(options.source)
    check_jobs(options.jobs)
    root = root.absolute()  # Workers and later runs have other working directories.
    recipes, seconds = select_recipes(options.tables), dict.fromkeys(("plan", "work", "assemble"), 0.0)
    check_replaceable(target)
    with ExitStack() as resources:
        workers = _workers(options, resources)
        with _timed(seconds, "plan"):
            earlier, fingerprints = earlier_manifest(target), Fingerprints()
            known_columns = fingerprints.column_memory(earlier)
            request = Request(root, recipes, importers, options.source, options.selection, known_columns)
            plan = make_plan(request)
        workshop = resources.enter_context(publishing(target))
        checkpoint = Checkpoint(workshop.units, target, earlier, fingerprints)
        workers.check(root, workshop.units)

        def execute(units: list[Unit]) -> list[Outcome]:
            pending = [unit for unit in units if not checkpoint.restore(unit)]
            workers.run(pending, checkpoint, progress)
            return [checkpoint.outcome(unit) for unit in units]

        with _timed(seconds, "work"):
            plan, outcomes = run(request, plan, execute)
        with _timed(seconds, "assemble"):
            checkpoint.assemble(outcomes, workshop.new)
            manifest = describe(request, options.tables is not None, plan, outcomes)
            warnings = [*manifest.warnings, *fingerprints.changed_meanwhile()]
        manifest = replace(
            manifest,
            warnings=warnings,
            phase_seconds=seconds,
            changes=changes(earlier, manifest, [o.unit for o in outcomes if not checkpoint.was_kept(o.unit)]),
            checkpoint={"units": checkpoint.records(outcomes), "columns": fingerprints.columns_to_keep()},
        )
        write_manifest(workshop.new, manifest)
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
