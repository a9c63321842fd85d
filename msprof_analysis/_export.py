"""An export from end to end: plan, write the files, write the manifest, publish."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from ._inventory.manifest import (
    Failure,
    FileEntry,
    Manifest,
    ProfileEntry,
    RowCount,
    TableEntry,
    write_manifest,
)
from ._inventory.parquet import write_table_file
from ._inventory.publish import publishing
from ._output import writing
from ._runner.execute import Outcome, Progress, all_warnings
from ._runner.fallback import run
from ._runner.plan import Plan, Request, Unit, make_plan
from ._runner.threads import check_jobs
from ._sources.choice import check_source
from ._sources.profile import Profile
from ._tables.model import Reason
from ._version import __version__
from .processors._importers import importers
from .processors._registry import select_recipes


def default_output(source: Path) -> Path:
    """`<input name>.inventory` in the current directory, or beside the input if that is inside it."""
    name = f"{Path(os.path.abspath(source)).name}.inventory"
    real = Path(os.path.realpath(source))
    return real.parent / name if Path.cwd().is_relative_to(real) else Path(name)


def export_inventory(
    root: Path,
    target: Path,
    tables: Sequence[str] | None,
    source: str,
    jobs: int | None,
    progress: Progress | None,
) -> Manifest:
    check_source(source)
    check_jobs(jobs)
    request = Request(root, select_recipes(tables), importers, source)
    plan = make_plan(request)
    with publishing(target) as folder:

        def write(unit: Unit, batches: Iterator[pa.RecordBatch]) -> None:
            with writing(target):
                write_table_file(folder / unit.file_name, unit.recipe.table, batches)

        def discard(unit: Unit) -> None:
            (folder / unit.file_name).unlink(missing_ok=True)

        plan, outcomes = run(request, plan, write, discard, jobs, progress)
        requested = None if tables is None else list(plan.tables)
        manifest = _manifest(root, requested, plan, outcomes)
        for table_folder in list(folder.iterdir()):
            if table_folder.name not in manifest.tables:
                table_folder.rmdir()
        write_manifest(folder, manifest)
    return manifest


def _manifest(root: Path, requested: list[str] | None, plan: Plan, outcomes: list[Outcome]) -> Manifest:
    files: dict[str, list[FileEntry]] = {name: [] for name in plan.tables}
    failures = [Failure(message) for message in plan.unreadable]
    for outcome in outcomes:
        table, profile_id, device_id = _address(outcome.unit)
        failures += [Failure(message, table, profile_id, device_id) for message in outcome.failures]
        if outcome.collected:
            entry = FileEntry(outcome.unit.file_name, profile_id, device_id, outcome.rows)
            files[table].append(entry)
    failed = {failure.table for failure in failures}
    return Manifest(
        written_by=__version__,
        input=os.path.abspath(root),
        requested_tables=requested,
        profiles=[_profile_entry(profile, root) for profile in plan.profiles],
        tables={
            name: TableEntry(sum(f.rows for f in entries), entries)
            for name, entries in files.items()
            if entries
        },
        not_collected=[name for name, entries in files.items() if not entries and name not in failed],
        dropped=_row_counts((outcome.unit, outcome.ledger.dropped) for outcome in outcomes),
        flagged=_row_counts((outcome.unit, outcome.ledger.flagged) for outcome in outcomes),
        failures=failures,
        warnings=all_warnings(plan, outcomes),
    )


def _address(unit: Unit) -> tuple[str, str, int | None]:
    return unit.recipe.table.name, unit.profile.profile_id, unit.folder.device_id


def _row_counts(counters: Iterable[tuple[Unit, Counter[Reason]]]) -> list[RowCount]:
    return [
        RowCount(*_address(unit), reason.name, rows)
        for unit, counter in counters
        for reason, rows in sorted(counter.items())
    ]


def _profile_entry(profile: Profile, root: Path) -> ProfileEntry:
    return ProfileEntry(
        profile_id=profile.profile_id,
        path=str(profile.capture.path.relative_to(root)),
        host=profile.host_name,
        pid=profile.pid,
        rank=profile.rank,
        devices=[device_id for device_id in profile.device_ranks if device_id is not None],
        chip=profile.chip.name if profile.chip else None,
        chip_code=profile.chip.code if profile.chip else None,
        versions=dict(profile.versions),
        level=profile.level,
        source=profile.store.source,
        start_ns=profile.start_ns,
        end_ns=profile.end_ns,
    )
