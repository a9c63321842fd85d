"""Kernel executions with their descriptions."""

from collections import deque
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW
from ...._base.problems import ProblemKind
from ...._sources.parser_table import Read
from ...._tables import reasons
from ...._tables.workload import AUXILIARY_OPS, OPS
from ...context import Context, NotCollected, Recipe
from ...db_fields import interned, texts
from ...fields import Field, copied, fill, rest_as_null
from ...kernels import Role, has_role, is_auxiliary
from ...ops import in_newest_words
from ...times import Early, drop_before_start
from .kernels import COMPUTE_INFO, SCHEDULE_INFO, Kernels
from .losses import report_losses
from .tasks import TASK

_TEXTS = {
    "op_name": interned("name"),
    "op_type": interned("opType"),
    "task_type": interned("taskType"),
    "attributes": interned("attrInfo"),
    "op_state": interned("opState"),
    "op_flag": interned("hf32Eligible"),
} | {
    f"{side}_{fact}": interned(side + stored)
    for side in ("input", "output")
    for fact, stored in (("shapes", "Shapes"), ("data_types", "DataTypes"), ("formats", "Formats"))
}
# `blockDim` is the number of blocks exactly if there is no `blockNum`.
_BLOCKS_UNTIL_2025 = {
    "block_num": copied("blockDim", Read.INT),
    "mix_block_num": copied("mixBlockDim", Read.INT),
}
_BLOCKS = {
    "block_num": copied("blockNum", Read.INT),
    "mix_block_num": copied("mixBlockNum", Read.INT),
    "grid_dim": interned("gridDim"),
    "block_dim": interned("blockDim"),
}


def _kernels(context: Context) -> tuple[Kernels, dict[str, Field]]:
    blocks = _BLOCKS if "blocknum" in (context.column_names(COMPUTE_INFO) or ()) else _BLOCKS_UNTIL_2025
    fields = _TEXTS | blocks
    stored = [name for field in fields.values() for name in field.reads if name not in COMPUTE_INFO.wanted]
    return Kernels(context, stored), fields


def _described(
    context: Context, kernels: Kernels, fields: dict[str, Field], tasks: pa.RecordBatch
) -> pa.RecordBatch:
    tasks = drop_before_start(context, tasks, Early.KEEP)
    rows = arrays.ints(tasks["description"])
    context.flag(rows == NO_ROW, reasons.NO_DESCRIPTION)
    found = in_newest_words(context, fill(context, kernels.descriptions.values(rows), **fields))
    is_communication = arrays.bools(found["is_communication"]) | arrays.bools(found["is_scheduled"])
    columns = arrays.columns_of(found) | {"is_communication": is_communication}
    return rest_as_null(context, arrays.with_columns(tasks, **columns))


def _op_rows(context: Context) -> Iterator[pa.RecordBatch]:
    kernels, fields = _kernels(context)
    has_task = np.zeros(len(kernels.descriptions.index) + 1, np.bool_)
    for batch in kernels.scan():
        has_task[arrays.ints(batch["description"])] = True
        batch = context.drop(batch, has_role(batch, Role.SAME_KERNEL), reasons.SAME_KERNEL)
        batch = context.drop(batch, has_role(batch, Role.AUXILIARY), reasons.NOT_COMPUTE)
        yield _described(context, kernels, fields, batch)
    context.count_dropped(~has_task[:-1], reasons.UNUSED_DESCRIPTION)
    if (count := context.ledger.flagged[reasons.NO_DESCRIPTION]) and not context.has(COMPUTE_INFO):
        message = f"no table {COMPUTE_INFO.name}, so ops have no descriptions"
        context.warn(ProblemKind.MISSING_NAMES, COMPUTE_INFO, message, count)
    report_losses(context)


def _check_ops(context: Context) -> None:
    if context.has(COMPUTE_INFO):
        report_losses(context)
    elif context.has(TASK):  # Only the rows tell whether a kernel ran.
        deque(_op_rows(context), maxlen=0)


def _auxiliary_rows(context: Context) -> Iterator[pa.RecordBatch]:
    if not any(
        is_auxiliary(texts(context, batch["taskType"]), texts(context, batch["name"])).any()
        for source in (SCHEDULE_INFO, COMPUTE_INFO)
        for batch in context.scan(source.only("taskType", "name"))
    ):
        raise NotCollected
    kernels, fields = _kernels(context)
    for batch in kernels.scan():
        yield _described(context, kernels, fields, arrays.filter(batch, has_role(batch, Role.AUXILIARY)))


RECIPES = [Recipe(OPS, [TASK], _op_rows, check=_check_ops), Recipe(AUXILIARY_OPS, [TASK], _auxiliary_rows)]
