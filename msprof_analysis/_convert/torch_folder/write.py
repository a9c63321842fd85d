"""Writes the files of one rank, and names those that the inventory cannot fill."""

import json
from collections import defaultdict
from pathlib import Path

from ..._base.progress import Progress, Warn
from ..._sources import FRAMEWORK_OUTPUT
from ..._view import Profile
from .. import communication
from ..csv_files.op_summary import has_starts
from ..csv_files.sheet import DEVICE, Sheet, SheetWriter
from ..csv_files.statistics import api_statistic, op_statistic
from ..release import is_early, with_early_words
from ..trace import write_official_trace
from ..unified_db import write_db
from ..unified_db.database import database_at
from .info import profiler_info, profiler_metadata
from .kernels import kernel_details, l2_cache
from .memory import memory_record, npu_module_mem, operator_memory
from .operators import operator_details
from .step_time import step_trace_time, write_step_table

# Each kind has what it is made of. `l2_cache` is seldom collected, and so nobody misses it.
_SHEETS = {
    "kernel_details": (kernel_details, "kernels"),
    "operator_details": (operator_details, "operators"),
    "step_trace_time": (step_trace_time, "timeline of the device"),
    "op_statistic": (op_statistic, "types of kernels"),
    "api_statistic": (api_statistic, "host calls"),
    "memory_record": (memory_record, "memory records"),
    "operator_memory": (operator_memory, "memory records"),
    "npu_module_mem": (npu_module_mem, "memory records"),
    "l2_cache": (l2_cache, None),
}


def write_torch_folder(
    profile: Profile, rank: int | None, folder: Path, warn: Warn, progress: Progress
) -> int:
    """Fills the empty `folder`, and returns the number of rows and events."""
    (output := folder / FRAMEWORK_OUTPUT).mkdir()
    suffix, metadata = "" if rank is None else f"_{rank}", profiler_metadata(profile.entry.setup, rank)
    (folder / f"profiler_info{suffix}.json").write_text(
        json.dumps(profiler_info(profile.entry, rank), indent=4)
    )
    if metadata:
        (folder / "profiler_metadata.json").write_text(json.dumps(metadata))
    names_devices = not is_early(profile.entry) or len(profile.device_ids) > 1
    lacking: dict[str, list[str]] = defaultdict(list)
    written = 0
    for done, (kind, (sheet_of, content)) in enumerate(_SHEETS.items(), 1):
        fields, batches = sheet_of(profile, warn)
        fields = [field for field in fields if names_devices or field.header != DEVICE.header]
        batches = map(with_early_words, batches) if is_early(profile.entry) else batches
        rows = max(SheetWriter(output, kind, None, warn).write(Sheet(fields, batches)), default=0)
        if content and not rows:
            lacking[content].append(f"{kind}.csv")
        written += rows
        progress(0.3 * done / len(_SHEETS))

    steps = communication.steps_of(profile, warn)
    if empty := communication.write_by_step(output, steps):
        lacking["steps of collectives"] += empty
    with database_at(path := output / "analysis.db") as database:
        write_step_table(database, profile, names_devices)
        communication.write_step_tables(database, steps)
    if not database.tables:
        path.unlink()
        lacking["timeline of the device"].append(path.name)

    if not (events := write_official_trace(profile, path := output / "trace_view.json", warn)):
        lacking["events"].append(path.name)
    progress(0.5)
    path = output / f"ascend_pytorch_profiler{suffix}.db"
    meta_data = {key: json.dumps(value) for key, value in metadata.items()}
    if not has_starts(profile):  # Tools would read it in place of the CSV, and find no kernel.
        lacking["timeline of the device"].append(path.name)
    elif not write_db(profile, path, warn, lambda share: progress(0.5 + share / 2), meta_data):
        path.unlink()
        lacking["events"].append(path.name)
    if lacking:
        warn("not written: " + "; ".join(f"{', '.join(own)} (no {what})" for what, own in lacking.items()))
    progress(1.0)
    return written + events
