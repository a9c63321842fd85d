"""Kernel executions with their descriptions."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base import arrays
from .._base.index import NO_ROW
from .._base.problems import ProblemKind
from .._sources.parser_table import reading
from .._tables import reasons
from .._tables.conform import NO_TEXT
from .._tables.workload import AUXILIARY_OPS, OPS
from . import hashes
from .context import Context, NotCollected, Recipe
from .fields import fill, reworded
from .host_calls import KernelNames
from .kernels import AUXILIARY_TYPES, TASK_INFO, Kernels, Role, has_role, of_device
from .mc2 import MC2_STREAMS
from .tasks import ASCEND_TASK, executed

_TENSORS = " ".join(
    f"{side}_{fact}" for side in ("input", "output") for fact in ("shapes", "data_types", "formats")
)
_DESCRIBED = {**TASK_INFO.columns, **reading(ints="model_id", texts=f"op_type {_TENSORS}")}
_LATER_COLUMNS = reading(texts="op_state op_flag hashid")
# `block_dim` is the number of blocks exactly if there is no `block_num`.
_BLOCKS_UNTIL_2025 = reading(ints="block_dim mix_block_dim")
_BLOCKS = reading(ints="block_num mix_block_num", texts="grid_dim block_dim")


def _kernels(context: Context) -> Kernels:
    blocks = _BLOCKS if "block_num" in (context.column_names(TASK_INFO) or ()) else _BLOCKS_UNTIL_2025
    return Kernels(context, replace(TASK_INFO, columns=_DESCRIBED, optional=_LATER_COLUMNS | blocks))


def in_newest_words(context: Context, stored: pa.RecordBatch) -> pa.RecordBatch:
    """Descriptions of any parser version in the vocabulary of the newest, and the flags that they imply."""

    # Before msprof 26.0, `block_dim` and `mix_block_dim` were the numbers of blocks. From 26.1, `block_dim`
    # has the dimensions of a SIMT kernel.
    def rewritten(name: str, pattern: str, replacement: str) -> pa.Array:
        words = pc.replace_substring_regex(stored[name].dictionary, pattern, replacement)
        return arrays.text(words, stored[name].indices)

    changed = {}
    for side in ("input", "output"):
        changed[f"{side}_shapes"] = rewritten(f"{side}_shapes", '"', "")
        changed[f"{side}_formats"] = rewritten(f"{side}_formats", "(^|;)FORMAT_", r"\1")
    flag = stored["op_flag"]
    return fill(
        context,
        arrays.with_columns(
            stored,
            **changed,
            hf32_eligible=arrays.from_numpy(arrays.is_any(flag, "YES"), ~arrays.is_any(flag, "YES", "NO")),
            is_communication=arrays.matches(stored["op_name"], "(Aicpu|Aiv)Kernel$"),
        ),
        task_type=reworded("task_type", {"HCCL": "COMMUNICATION"}),
        op_state=reworded("op_state", {"1": "dynamic", "0": "static"}),
    )


def _descriptions(context: Context, stored: pa.RecordBatch) -> pa.RecordBatch:
    attributes = hashes.looked_up(context, stored["hashid"])
    changed = {"attributes": attributes, "unknown_hash": hashes.unknown(stored["hashid"], attributes)}
    if "block_num" not in stored.schema.names:
        changed |= {"block_num": stored["block_dim"], "mix_block_num": stored["mix_block_dim"]}
        changed |= dict.fromkeys(["grid_dim", "block_dim"], pa.nulls(len(stored), arrays.TEXT))
    return in_newest_words(context, arrays.with_columns(stored, **changed))


def _described(
    context: Context, kernels: Kernels, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    mc2_streams = arrays.ints(context.labels(MC2_STREAMS)["aicpu_kfc_stream_id"])
    kernel_names = KernelNames(context)
    descriptions = _descriptions(context, kernels.descriptions.distinct_values)
    for stored in batches:
        batch = executed(context, stored)
        rows = arrays.ints(batch["description"])
        found = arrays.take(descriptions, kernels.descriptions.value_numbers(rows))
        context.flag(rows == NO_ROW, reasons.NO_DESCRIPTION)
        context.flag(arrays.bools(found["unknown_hash"]), reasons.UNKNOWN_HASH)
        kernel_name = kernel_names.of(batch)
        nameless = arrays.is_any(found["op_name"], None, "", NO_TEXT)
        if context.profile.level != "level0":
            nameless &= rows != NO_ROW
        on_mc2_stream = np.isin(arrays.ints(batch["stream_id"]), mc2_streams)
        found = arrays.with_columns(
            found,
            kernel_name=kernel_name,
            model_id=np.where(rows == NO_ROW, arrays.ints(batch["model_id"]), arrays.ints(found["model_id"])),
            op_name=arrays.where_text(nameless, kernel_name, found["op_name"]),
            is_communication=arrays.bools(found["is_communication"]) | on_mc2_stream,
        )
        yield arrays.with_columns(batch, **arrays.columns_of(found))


def _op_rows(context: Context) -> Iterator[pa.RecordBatch]:
    kernels = _kernels(context)
    has_task = np.zeros(len(kernels.descriptions.index) + 1, np.bool_)

    def compute_kernels() -> Iterator[pa.RecordBatch]:
        for batch in kernels.scan():
            has_task[arrays.ints(batch["description"])] = True
            batch = context.drop(batch, has_role(batch, Role.SAME_KERNEL), reasons.SAME_KERNEL)
            yield context.drop(batch, has_role(batch, Role.AUXILIARY), reasons.NOT_COMPUTE)

    yield from _described(context, kernels, compute_kernels())
    context.count_dropped(~has_task[:-1], reasons.UNUSED_DESCRIPTION)
    if (count := context.ledger.flagged[reasons.NO_DESCRIPTION]) and not context.has(TASK_INFO):
        message = "missing or empty, so ops have no descriptions"
        context.warn(ProblemKind.MISSING_NAMES, TASK_INFO, message, count, reasons.NO_DESCRIPTION.name)


def _check_ops(context: Context) -> None:
    # Only the rows tell whether a kernel ran. They are read if the host has lost just this database.
    is_gone = context.store.stored_bytes(context.folder, TASK_INFO) is None
    if is_gone and context.store.has_rows_of(context.profile.capture.host_side):
        deque(_op_rows(context), maxlen=0)


def _auxiliary_rows(context: Context) -> Iterator[pa.RecordBatch]:
    candidates = of_device(TASK_INFO.only("task_type"), context).where("task_type", *AUXILIARY_TYPES)
    if not len(context.load(candidates)):
        raise NotCollected
    kernels = _kernels(context)
    batches = (arrays.filter(batch, has_role(batch, Role.AUXILIARY)) for batch in kernels.scan())
    yield from _described(context, kernels, batches)


RECIPES = [
    Recipe(OPS, [ASCEND_TASK], _op_rows, check=_check_ops),
    Recipe(AUXILIARY_OPS, [ASCEND_TASK], _auxiliary_rows),
]
