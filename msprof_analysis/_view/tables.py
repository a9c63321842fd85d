"""The tables as users see them: the stored ones, and the views `kernels` and `profiles`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Mask, take_ints
from .._base.index import NO_ROW
from .._base.records import from_records
from .._tables import TABLES, Table
from .._tables.blocks import with_nullable_times
from .._tables.conform import storage_type
from .._tables.model import DEVICE_ID, Column, Evidence, Kind, table
from .._tables.workload import OPS, PMU
from .device import Device
from .launches import EXECUTION_KEY, same_executions
from .operators import Launchers
from .profile import Profile
from .reader import stored_table
from .structure.device import DIRECTIONS
from .view import View
from .work.cores import cores_of
from .work.kernels import Work

_BATCH_ROWS = 2**17
_RUN = Column("run", Kind.TEXT, "Label of the [run](../analysis.md#runs-and-selection)")
KERNELS = table(
    "kernels",
    "a row of `ops` that is no communication and has a possible time, with its counters",
    Evidence.REAL,
    _RUN,
    Column("step_id", Kind.ID, "The [step](../analysis.md#steps-layers-and-modules) that launched it"),
    Column("layer", Kind.ID, "Number of its layer, from 0 in each pass"),
    Column("direction", Kind.TEXT, "`forward` or `backward`, where its layer or its operator tells"),
    Column("operator", Kind.TEXT, "The innermost PyTorch operator that launched it"),
    Column("module", Kind.TEXT, "The innermost `nn.Module`, also for a backward kernel"),
    Column("module_path", Kind.TEXT, "The same after the modules around it, separated by `/`"),
    Column(
        "source_line", Kind.TEXT, "The innermost frame of the user's program, such as `main.py(75): train`"
    ),
    Column("flops", Kind.INT, "[Operations](../analysis.md#roofline) of a matmul, convolution or attention"),
    Column("bytes", Kind.INT, "[Data](../analysis.md#roofline) read and written, by its shapes"),
    note="Before these come the columns of `ops` and `pmu`. `op_name`, `op_type` and `task_type` are "
    "filled at level 0 too, as `analysis.kernel_stats` describes.",
)
PROFILES = table(
    "profiles",
    "one device of one profile, or a profile that has none",
    Evidence.REAL,
    DEVICE_ID,
    _RUN,
    Column("host", Kind.TEXT, "Name of the host"),
    Column("chip", Kind.TEXT, "Such as `Ascend 910B`"),
    Column("source", Kind.TEXT, "The [source](../inputs.md#sources) of its kernels"),
    Column("cube_cores", Kind.INT, "Cube cores of a device, if the capture records them"),
    Column("vector_cores", Kind.INT, "Vector cores likewise"),
    Column("level", Kind.TEXT, "Profiling level, such as `level1`"),
    Column("path", Kind.TEXT, "Of the capture, relative to the input"),
)
VIEWS = {view.name: view for view in (KERNELS, PROFILES)}


def table_names(view: View) -> list[str]:
    """The tables that were collected, and the views that can be made of them."""
    stored = dict.fromkeys(name for inventory in view.inventories for name in inventory.manifest.tables)
    return [*stored, *([KERNELS.name] if OPS.name in stored else []), PROFILES.name]


def described(view: View, name: str) -> Table:
    """The table with the columns that it has in these inventories."""
    if name == KERNELS.name:
        stored = [
            described(view, own.name).own_columns for own in (OPS, PMU) if own.name in table_names(view)
        ]
        columns = {column.name: column for own in (*stored[::-1], KERNELS.own_columns) for column in own}
        order = dict.fromkeys(column.name for own in (*stored, KERNELS.own_columns) for column in own)
        return replace(KERNELS, own_columns=tuple(columns[own] for own in order))
    if name == PROFILES.name:
        return PROFILES
    declared = _declared(name)
    # The files of one inventory share their columns. A selected one is preferred, to leave the others alone.
    files = [file for reader in view.contents.readers for file in reader.files_of(declared)]
    files += [] if view.is_whole else [file for own in view.profiles() for file in own.files_of(declared)]
    stored_one = stored_table(declared, {file.inventory: file for file in files}.values())
    has_start_times = all(reader.entry.has_start_times for reader in view.contents.readers)
    return stored_one if has_start_times else with_nullable_times(stored_one)


def row_counts(view: View) -> dict[str, int]:
    """The selected rows of each stored table."""
    tables = [_declared(name) for name in table_names(view) if name not in VIEWS]
    counts = [[profile.row_count(own) for own in tables] for profile in view.profiles()]
    return {own.name: sum(row[column] for row in counts) for column, own in enumerate(tables)}


def _declared(name: str) -> Table:
    return TABLES.get(name) or table(name, "a row that a later release wrote", Evidence.NONE)


def rows_of(profile: Profile, table: Table, columns: list[str]) -> Iterator[pa.RecordBatch]:
    """The selected rows of a table or a view from `described`, with dictionary-encoded text."""
    if table.name == KERNELS.name:
        return (rows for device in profile.devices() for rows in _kernels(device, table, columns))
    if table.name == PROFILES.name:
        return iter([_devices(profile).select(columns)])
    return profile.scan(table, columns)


def profiles_for(view: View, table: Table) -> Iterator[Profile]:
    """A view has each capture once, and needs to know its run."""
    return (p for run in view.runs for p in run.profiles()) if table.name in VIEWS else view.profiles()


def _kernels(device: Device, table: Table, columns: list[str]) -> Iterator[pa.RecordBatch]:
    metrics = [name for name in columns if name not in (*OPS.schema.names, *KERNELS.schema.names)]
    whole = device.whole
    kernels = whole.read_kernels(own for own in OPS.schema.names if own in columns)
    kernels = arrays.filter(kernels, device.is_selected(OPS, kernels))
    launchers = cache(lambda: Launchers(device.reader, kernels))
    work = Work(device)
    derived: dict[str, Callable[[], pa.Array]] = {
        "run": lambda: arrays.repeated(device.identity.run, len(kernels)),
        "step_id": lambda: arrays.nullable(device.step_ids(kernels)),
        "layer": lambda: arrays.nullable(take_ints(device.layers.numbers, device.layers.of_kernel)),
        "direction": lambda: _directions(device, launchers()),
        "operator": lambda: launchers().operators,
        "module": lambda: launchers().modules,
        "module_path": lambda: launchers().module_paths,
        "source_line": lambda: launchers().source_lines,
        "flops": lambda: arrays.nullable(
            device.of_selected_kernels(work.on_cube(cores_of(work).cycles_per_s).flops)
        ),
        "bytes": lambda: arrays.nullable(device.of_selected_kernels(work.bytes)),
    }
    rows = arrays.with_columns(kernels, **{name: make() for name, make in derived.items() if name in columns})
    if not metrics:
        yield rows.select(columns)
        return
    counter_rows = same_executions(kernels, device.whole.read(PMU, EXECUTION_KEY))
    counters = device.whole.read(replace(table, name=PMU.name), metrics)
    for first in range(0, len(rows), _BATCH_ROWS):
        own = slice(first, first + _BATCH_ROWS)
        yield arrays.with_columns(
            rows[own], **arrays.columns_of(arrays.take(counters, counter_rows[own]))
        ).select(columns)


def _directions(device: Device, launchers: Launchers) -> pa.Array:
    calls = device.layers
    is_backward: Mask = launchers.is_backward | np.append(calls.is_backward, False)[calls.of_kernel]
    is_known = is_backward | (calls.of_kernel != NO_ROW) | ~arrays.is_null(launchers.modules)
    return arrays.text(arrays.strings(DIRECTIONS), arrays.from_numpy(is_backward.astype(np.int32), ~is_known))


def _devices(profile: Profile) -> pa.RecordBatch:
    entry, path = profile.entry, profile.reader.path.as_posix().encode(errors="backslashreplace").decode()
    facts = {
        "host": entry.host,
        "chip": entry.chip,
        "source": entry.source,
        "cube_cores": entry.setup.cube_cores,
        "vector_cores": entry.setup.vector_cores,
        "level": entry.level,
        "path": path,
    }
    identities = [device.identity for device in profile.devices()] or [profile.identity]
    types = {column.name: storage_type(column) for column in PROFILES.columns}
    return from_records((identity._asdict() | facts for identity in identities), **types)
