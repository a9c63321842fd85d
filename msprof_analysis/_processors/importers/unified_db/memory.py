"""Device memory: how much is held, by whom, and what is copied."""

from collections.abc import Iterator

import pyarrow as pa

from ...._base import arrays
from ...._base.index import Index
from ...._sources.parser_table import reading
from ...._sources.unified_db import in_db
from ...._tables.memory import MEMORY_COPIES, MODULE_MEMORY, NPU_MEMORY, OP_MEMORY
from ...context import Context, Recipe
from ...db_fields import SAMPLE, THREAD, enum, imported, interned, unsigned
from ...fields import Field, fill, non_negative, rest_as_null
from ...times import moved
from .tasks import tasks_with_ids

_COPIES = in_db("MEMCPY_INFO", ints="globalTaskId", optional="size memcpyOperation")


def _copy_rows(context: Context) -> Iterator[pa.RecordBatch]:
    """Only TASK has the ids, so they are null for a copy that did not run during the collection."""
    copies = fill(
        context,
        context.load(_COPIES),
        size_bytes=non_negative("size"),
        direction=enum("memcpyOperation", "ENUM_MEMCPY_OPERATION"),
    )
    ids = arrays.ints(copies["globalTaskId"])
    tasks = tasks_with_ids(context, ids)
    found = arrays.take(tasks, Index([arrays.ints(tasks["globalTaskId"])]).first([ids]))
    yield rest_as_null(context, arrays.with_columns(found, **arrays.columns_of(copies)))


RECIPES = [
    Recipe(MEMORY_COPIES, [_COPIES], _copy_rows),
    imported(
        NPU_MEMORY,
        in_db("NPU_MEM"),
        **SAMPLE,
        scope=interned("type"),
        ddr_bytes="ddr",
        hbm_bytes="hbm",
        total_bytes=Field(reading(ints="ddr hbm"), lambda _, batch: moved(batch["ddr"], batch["hbm"])),
    ),
    imported(
        MODULE_MEMORY,
        in_db("NPU_MODULE_MEM"),
        **SAMPLE,
        module_id="moduleId",
        module=enum("moduleId", "ENUM_MODULE"),
        reserved_bytes=non_negative("totalReserved"),
    ),
    imported(
        OP_MEMORY,
        in_db("NPU_OP_MEM"),
        **SAMPLE,
        op_name=interned("operatorName"),
        event=interned("type"),
        size_bytes="size",
        address=unsigned("addr"),
        total_allocated_bytes="totalAllocate",
        total_reserved_bytes="totalReserve",
        thread_id=THREAD,
    ),
]
