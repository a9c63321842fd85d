"""What changed between the releases of torch_npu. A folder gets the form of the one that recorded it."""

import re

import pyarrow as pa

from .._base import arrays
from .._storage import ProfileEntry


def is_early(entry: ProfileEntry) -> bool:
    """Until early 2025 `profiler_info` named no versions, files no device, and communication was `HCCL`."""
    return "activities" in entry.setup.switches and not {"cann", "torch_npu"} & set(entry.versions)


def early_levels(levels: pa.Array) -> pa.Array:
    return arrays.map_text(levels, lambda own: "hccl" if own == "communication" else own)


def early_core_types(types: pa.Array) -> pa.Array:
    """In the trace, both kinds of core had one name."""
    return arrays.map_text(types, lambda own: "AI_CORE" if own == "AI_VECTOR_CORE" else own)


def with_early_words(rows: pa.RecordBatch) -> pa.RecordBatch:
    """For the rows of a CSV file."""
    columns = arrays.columns_of(rows)
    if "level" in columns:
        columns["level"] = early_levels(rows["level"])
    if "task_type" in columns:
        columns["task_type"] = arrays.map_text(
            rows["task_type"], lambda own: own.replace("COMMUNICATION", "HCCL")
        )
    for name in {"input_formats", "output_formats"} & columns.keys():
        columns[name] = arrays.map_text(rows[name], lambda own: re.sub(r"\bND\b", "FORMAT_ND", own))
    return arrays.batch_of(**columns)


def says_block_num(entry: ProfileEntry) -> bool:
    """CANN 9 renamed `Block Dim`. Scripts mostly know that older name, so it serves where this is unknown."""
    major = entry.versions.get("cann", "").partition(".")[0]
    return major.isdecimal() and int(major) >= 9
