"""What each kernel is: the table TaskInfo."""

from functools import partial

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.index import NO_ROW, Index
from ..._base.lookup import narrowed
from ..._base.problems import ProblemKind
from ..._base.wording import counted
from ..._tables.conform import UNSET_U32
from . import layouts
from .calls import calls
from .captured_ops import captured_ops
from .columns import Array, Columns, enum, named, take
from .details import Details, context_ids
from .launches import is_type, key_of, launch_parts, launches, task_types
from .scheduler import chosen_block_counts
from .slices import read, stream_path
from .strings import unhashed
from .tensors import tensor_lists
from .vocabulary import NODE, OP_TASK_TYPES
from .windows import Batches, by_window, in_batches, picked
from .workspace import Workspace

_CORE_TYPES = {"KERNEL_AICORE": "AI_CORE", "KERNEL_AIVEC": "AI_VECTOR_CORE", "KERNEL_SIMT": "AI_VECTOR_CORE"}
_CORE_TYPES |= {"KERNEL_AICPU": "AI_CPU", "KERNEL_MIX_AIC": "MIX_AIC", "KERNEL_MIX_AIV": "MIX_AIV"}
_GRAPH_MARK = 6
_LENGTH_WITH_SHAPE = 40

Texts = dict[str, pa.Array]


def operators(raw: Workspace) -> Details:
    return Details(raw, NODE, raw.keep(read(raw, layouts.NODE_BASIC_INFO)), prefer_inner=True)


def _attributes(raw: Workspace) -> Details:
    return Details(raw, NODE, raw.keep(read(raw, layouts.NODE_ATTR_INFO)))


def _is_level_0(raw: Workspace) -> bool:
    return raw.folder.level == "level0"


def kernels(raw: Workspace) -> Columns:
    """The launches and sub-tasks that have a description, with their `blocks` and `mix_blocks`.

    `operator` and `captured` are rows of the records that describe them.
    """
    tasks, parts = raw.once(launches), raw.once(launch_parts)
    own = by_window(raw, tasks, partial(_by_operator, raw))
    if undescribed := int((tasks.is_compute & ~own.described).sum()):
        path = stream_path(raw, layouts.NODE_BASIC_INFO.kind)
        raw.warn(
            ProblemKind.MISSING_NAMES,
            path,
            f"no description of {counted(undescribed, 'kernel')}",
            undescribed,
        )
    bare = ~tasks.is_compute & (tasks.communication == NO_ROW) & is_type(raw, tasks, "|".join(_CORE_TYPES))
    records = raw.once(captured_ops).records
    captured = np.full(len(tasks), NO_ROW, np.int32)
    # Graphs that are captured on one stream use the same ids, so a record of the launch's own model wins.
    for key in ("device stream task", "device stream task model_id"):
        found = Index(key_of(records, key)).last(key_of(tasks.only(key)[bare], key))
        captured[bare] = np.where(found == NO_ROW, captured[bare], found)
    bare &= (tasks.kernel != 0) | (captured != NO_ROW)

    packed = own.packed
    packed[bare] = take(records.blocks, captured[bare], 0)
    has_shape = (tasks.length == _LENGTH_WITH_SHAPE) & ~is_type(raw, tasks, "KERNEL_SIMT")
    packed[has_shape] = tasks.shape[has_shape, 0] | (tasks.shape[has_shape, 2].astype(np.uint32) & 7) << 16
    for device in raw.capture.devices:
        if len(chosen := raw.at(device).once(chosen_block_counts)):
            row = Index(key_of(chosen, "stream task batch")).last(key_of(tasks, "stream task batch"))
            is_chosen = (row != NO_ROW) & (tasks.device == device.device_id)
            packed[is_chosen] = chosen.blocks[row[is_chosen]]
    blocks = packed & 0xFFFF
    part = narrowed(np.flatnonzero((own.described | bare)[parts.launch] & ~parts.envelope))
    parts = picked(raw, parts.only("launch context"), part).plus(part=part)
    own = Columns(operator=own.operator, captured=captured, blocks=blocks, mix_blocks=blocks * (packed >> 16))
    return parts.plus(**vars(own[parts.launch]))


def _by_operator(raw: Workspace, tasks: Columns) -> Columns:
    """A launch's `operator`, the `packed` numbers of its blocks, and whether it counts as `described`."""
    nodes = raw.once(operators)
    operator = nodes.latest(np.where(tasks.is_compute & (not _is_level_0(raw)), tasks.node, NO_ROW))
    operator[take(nodes.records.task_type, operator) == _GRAPH_MARK] = NO_ROW
    in_collective = tasks.communication != NO_ROW
    return Columns(
        operator=operator.astype(np.int32),
        packed=take(nodes.records.blocks, operator, 0).astype(np.uint32),
        described=tasks.is_compute & ((operator != NO_ROW) | in_collective | _is_level_0(raw)),
    )


def task_info(raw: Workspace) -> Batches:
    rows = raw.once(kernels)
    batches = in_batches(raw, len(rows), lambda window: _task_info_rows(raw, rows[window]))
    if nameless := sum(int(arrays.matches(batch["op_name"], "^[0-9]{10,}$").sum()) for batch in batches):
        message = f"lacks the names of {counted(nameless, 'kernel')}, which stay numbers"
        raw.warn(ProblemKind.MISSING_NAMES, stream_path(raw, layouts.HASHES), message, nameless)
    return batches


def kernel_texts(raw: Workspace) -> pa.RecordBatch:
    """The names and types of all `kernels`, in one batch."""
    return arrays.concat(batch.select(["op_name", "op_type", "task_type"]) for batch in raw.once(task_info))


def _task_info_rows(raw: Workspace, rows: Columns) -> pa.RecordBatch:
    names = "device stream task batch model_id type kernel is_compute node communication length shape"
    tasks = raw.once(launches).only(names)[rows.launch]
    texts = _from_operators(raw, rows, tasks)
    if _is_level_0(raw):
        texts["op_name"] = unhashed(
            raw, np.where(tasks.is_compute, _first_names(raw, tasks.node), tasks.kernel.view("i8"))
        )
    else:
        texts = _amended(raw, texts, tasks)
    if (is_captured := rows.captured != NO_ROW).any():
        records, tensors = raw.once(captured_ops)
        recorded = take(records.model_id, rows.captured, UNSET_U32)
        tasks = tasks.plus(model_id=np.where(tasks.model_id == UNSET_U32, recorded, tasks.model_id))
        captured = _described(raw, records, rows.captured, take(records.attributes, rows.captured, 0))
        captured |= arrays.columns_of(arrays.take(tensors, take(records.list, rows.captured)))
        texts = {name: arrays.where_text(is_captured, captured[name], text) for name, text in texts.items()}
    return arrays.batch_of(
        device_id=tasks.device,
        stream_id=tasks.stream,
        task_id=tasks.task,
        batch_id=tasks.batch,
        context_id=rows.context,
        model_id=tasks.model_id,
        block_num=rows.blocks,
        mix_block_num=rows.mix_blocks,
        **texts,
        **_simt_shapes(raw, tasks),
    )


def _described(raw: Workspace, records: Columns, rows: Array, attributes: Array) -> Texts:
    missing = rows == NO_ROW
    return {
        "op_name": unhashed(raw, take(records.name, rows), missing),
        "op_type": unhashed(raw, take(records.op_type, rows), missing),
        "task_type": enum(take(records.task_type, rows), OP_TASK_TYPES, missing),
        "op_state": named(take(records.aging, rows).view("u1"), str, missing),
        "op_flag": enum((take(records.flag, rows, 0) != 0).view("u1"), {0: "NO", 1: "YES"}, missing),
        "hashid": named(attributes.view("u8"), str, attributes == 0),
    }


def _from_operators(raw: Workspace, rows: Columns, tasks: Columns) -> Texts:
    nodes = np.where(rows.operator == NO_ROW, NO_ROW, tasks.node)
    attributes, (tensors, words) = raw.once(_attributes), raw.once(tensor_lists)
    hashes = take(attributes.records.attributes, attributes.latest(nodes), 0)
    lists = arrays.take(words, take(tensors.records.list, tensors.latest(nodes)))
    return _described(raw, raw.once(operators).records, rows.operator, hashes) | arrays.columns_of(lists)


def _first_names(raw: Workspace, nodes: Array) -> Array:
    """The name in a node's first record of any kind, or else in the call itself."""
    names, times = take(raw.once(calls).item, nodes), np.full(len(nodes), 2**63 - 1)
    kinds = raw.once(operators), raw.once(_attributes), raw.once(tensor_lists).details
    for details in (*kinds, raw.once(context_ids).of_nodes):
        rows = details.earliest(nodes)
        earlier = np.flatnonzero(take(details.records.time, rows, 2**63 - 1) < times)
        names[earlier], times[earlier] = (
            details.records.name[rows[earlier]],
            details.records.time[rows[earlier]],
        )
    return names


def _amended(raw: Workspace, texts: Texts, tasks: Columns) -> Texts:
    """For kernels that have no operator, or that are a step of a collective."""
    changed, bare, in_collective = dict(texts), ~tasks.is_compute, tasks.communication != NO_ROW

    def amend(rows: Array, name: str, text: pa.Array | str) -> None:
        words = arrays.repeated(text, len(tasks)) if isinstance(text, str) else text
        changed[name] = arrays.where_text(rows, words, changed[name])

    kernel_names = unhashed(raw, tasks.kernel, ~bare)
    amend(bare, "op_name", kernel_names)
    amend(bare, "op_type", kernel_names)
    amend(bare, "task_type", arrays.map_text(task_types(raw, tasks.type, ~bare), _CORE_TYPES.get))
    on_ai_cpu = is_type(raw, tasks, "KERNEL_AICPU")
    amend(on_ai_cpu & arrays.is_any(texts["task_type"], "COMMUNICATION"), "task_type", "AI_CPU")
    amend(in_collective & on_ai_cpu, "task_type", "HCCL_AI_CPU")
    amend(in_collective & is_type(raw, tasks, "KERNEL_AICORE"), "task_type", "COMMUNICATION")
    amend(
        in_collective,
        "op_name",
        unhashed(raw, take(raw.once(calls).item, tasks.communication), ~in_collective),
    )
    return changed


def _simt_shapes(raw: Workspace, tasks: Columns) -> Texts:
    missing = ~is_type(raw, tasks, "KERNEL_SIMT") | (tasks.length != _LENGTH_WITH_SHAPE)
    if missing.all():
        return {}

    def triples(columns: Array) -> pa.Array:
        packed = columns.astype(np.int64) @ np.array([2**32, 2**16, 1])
        return named(packed, lambda xyz: f"{xyz >> 32},{xyz >> 16 & 0xFFFF},{xyz & 0xFFFF}", missing)

    return {"grid_dim": triples(tasks.shape[:, :3]), "block_dim": triples(tasks.shape[:, 3:])}
