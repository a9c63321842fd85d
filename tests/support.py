"""Helpers for making, damaging and exporting captures."""

import json
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq

import msprof_analysis as ma
from fixtures import databases
from fixtures.metadata import write_metadata
from fixtures.spec import NO_ID, Spec
from msprof_analysis.errors import CaptureWarning

from . import forked

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "msprof_analysis"]
TASK_DB = "sqlite/ascend_task.db"

# The clocks of `bare_capture`, chosen to be easy to add by hand.
START_NS = 1_700_000_000_000_000_000
UPTIME_NS = 1_000_000
OFFSET_NS = START_NS - UPTIME_NS


def run(*arguments, **options):
    """With other options than `cwd`, in a new interpreter."""
    if options.keys() <= {"cwd"}:
        return forked.run([*map(str, arguments)], **options)
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )


def run_on_full_disk(most_bytes, *arguments):
    """Python would cache its bytecode cut at that size, and every later import of it would fail."""
    return run(
        *arguments,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
    )


def export(source, target, /, **options):
    """Export without the warning about failures, for tests that read them from the manifest."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CaptureWarning)
        return ma.export(source, target, **options)


def rows(inventory, table="tasks", *columns):
    """Rows as dicts, or as tuples of `columns`, read without the product."""
    records = pq.read_table(getattr(inventory, "path", inventory) / table).to_pylist()
    return [tuple(row[name] for name in columns) for row in records] if columns else records


def counts(inventory, kind, table="tasks"):
    totals = {}
    for entry in inventory.manifest[kind]:
        if entry["table"] == table:
            totals[entry["reason"]] = totals.get(entry["reason"], 0) + entry["rows"]
    return totals


def copy_writable(source, target):
    shutil.copytree(source, target)
    for path in (target, *target.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return target


def snapshot(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def lasting(manifest):
    """Without what tells of one run of the export."""
    passing = ("phase_seconds", "changes", "checkpoint", "checksums")
    return {key: value for key, value in manifest.items() if key not in passing}


def without_checksums(manifest):
    """The same rows in other row groups are other bytes."""
    return json.loads(
        json.dumps(lasting(manifest)),
        object_hook=lambda entry: {key: value for key, value in entry.items() if "crc32" not in key},
    )


def content(inventory):
    """All of an inventory that does not depend on how it was made."""
    files = snapshot(getattr(inventory, "path", inventory))
    return files and files | {"manifest.json": lasting(json.loads(files["manifest.json"]))}


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def task(**changes):
    """A stored row of AscendTask."""
    ids = {
        "stream_id": 1,
        "task_id": 1,
        "context_id": NO_ID,
        "batch_id": 0,
        "model_id": NO_ID,
        "index_id": -1,
    }
    types = {"host_task_type": "KERNEL_AICORE", "device_task_type": "AI_CORE"}
    return ids | types | {"connection_id": -1, "start_time": UPTIME_NS + 10, "duration": 5} | changes


def bare_capture(path, tasks=None, chip=5):
    """A capture of one device with round clock values, and no rows but `tasks`."""
    for folder, device, suffix in ((path / "host", None, ""), (path / "device_0", 0, ".0")):
        write_metadata(folder, Spec(chip=chip), device, elapsed_ns=10**9)
        edit_json(
            folder / f"start_info{suffix}", collectionTimeBegin=START_NS // 1000, clockMonotonicRaw=UPTIME_NS
        )
        # Both counters stand at 1000 when the collection starts. The host's has 100 MHz, the device's 50.
        (folder / f"host_start.log{suffix}").write_text(f"clock_monotonic_raw: {UPTIME_NS}\ncntvct: 1000\n")
    (path / "device_0/dev_start.log.0").write_text("clock_monotonic_raw: 500\ncntvct: 1000\n")
    cores = {"hwts_frequency": "50", "aic_frequency": "1000", "ai_core_num": 2, "aiv_num": 4}
    edit_json(path / "device_0/info.json.0", DeviceInfo=[cores])
    if tasks is not None:
        databases.append_rows(path / "device_0", databases.ASCEND_TASK, tasks)
    return path


def store(folder, database, name, *records):
    """Write a parser table with the columns of its first record."""
    columns = {
        column: "TEXT" if isinstance(value, str) else "NUMERIC" for column, value in records[0].items()
    }
    databases.append_rows(folder, databases.Layout(database, name, columns), records)
