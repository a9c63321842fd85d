"""Inventories written row by row, for tests of what reads them."""

import pyarrow as pa
import pyarrow.parquet as pq

import msprof_analysis as ma
from msprof_analysis._storage import FileEntry, Manifest, ProfileEntry, TableEntry, write_manifest
from msprof_analysis._tables import TABLES

from .support import START_NS

_INSTANTS = ("start_ns", "end_ns", "timestamp_ns", "launch_ns", "allocation_ns", "release_ns")


def at(start, end, **columns):
    """A row. Its instants count from `START_NS`."""
    return {"start_ns": start, "end_ns": end, "duration_ns": end - start, **columns}


def kernel(start, end, op_name="Add", **columns):
    return at(start, end, **{"op_name": op_name, "stream_id": 1, "task_type": "AI_CORE"} | columns)


def inventory_of(path, *ranks, **tables):
    """Each of `ranks` has the rows of a profile by table; `tables` are those of a single one.

    Under `profile` they can have changes to its entry in the manifest.
    """
    path.mkdir()
    profiles, files = [], {}
    for rank, own in enumerate(ranks or [tables]):
        facts = {"profile_id": f"p{rank}", "path": ".", "host": "h", "pid": 1, "rank": rank, "devices": [0]}
        facts |= {
            "chip": "Ascend 910B",
            "chip_code": 5,
            "versions": {},
            "level": "level1",
            "source": "sqlite",
        }
        facts |= {"start_ns": START_NS, "end_ns": START_NS + 10**9, **own.get("profile", {})}
        profiles.append(ProfileEntry(**facts))
        for name, rows in ({"ops": []} | own).items():
            if name != "profile":
                files.setdefault(name, []).append(_write(path, name, rows, profiles[-1]))
    entries = {name: TableEntry(sum(file.rows for file in own), own) for name, own in files.items()}
    write_manifest(path, Manifest("0", str(path), None, profiles, entries, [], [], [], []))
    return ma.open(path)


def _write(path, name, rows, profile):
    schema = TABLES[name].schema
    for extra in (
        sorted({column for row in rows for column in row} - set(schema.names)) if name == "pmu" else ()
    ):
        schema = schema.append(pa.field(extra, pa.float64()))
    labels = {"profile_id": profile.profile_id, "rank": profile.rank, "device_id": 0}
    shifted = [
        labels | row | {key: row[key] + START_NS for key in _INSTANTS if row.get(key) is not None}
        for row in rows
    ]
    (path / name).mkdir(exist_ok=True)
    entry = FileEntry(f"{name}/{profile.profile_id}.all.parquet", profile.profile_id, None, len(rows))
    pq.write_table(pa.Table.from_pylist(shifted, schema), path / entry.path)
    return entry


def cells(frame, columns):
    """Tuples of plain values, with instants counted from `START_NS`."""
    chosen = frame[columns.split()]
    chosen = chosen.assign(**{name: chosen[name] - START_NS for name in _INSTANTS if name in chosen})
    return list(chosen.astype(object).where(chosen.notna(), None).itertuples(index=False, name=None))
