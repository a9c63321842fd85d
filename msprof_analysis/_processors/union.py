"""The files of a text export each know a part of a kernel or a collective. See docs/inputs.md."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base import arrays
from .._base.arrays import Ints, ints
from .._base.groups import Groups
from .._base.index import NO_ROW, Index
from .._base.problems import FileError, ProblemKind, warning
from .._base.wording import counted
from .._sources.profile import Profile
from .._sources.store import Store
from .._tables.communication import COMM_OPS, COMM_STEPS
from .._tables.conform import conform
from .._tables.model import Table
from .._tables.workload import AUXILIARY_OPS, CONNECTION_ID, MODEL_ID, OPS, PMU, TASK_KEY
from .context import Context, NotCollected, Produce, Recipe
from .registry import recipe_for
from .same_spans import TOLERANCE_NS

_IDS = [column.name for column in (*TASK_KEY, MODEL_ID, CONNECTION_ID)]
_OF_A_KERNEL = [*_IDS, "resolved_task_type", "grid_dim", "block_dim"]


def completed(profile: Profile, store: Store, recipe: Recipe) -> Recipe:
    """Returns the recipe with what the profile's other text files add to its rows."""
    others = [other for other in profile.stores if other.format.completes(store.format)]
    name = recipe.table.name
    if name in (OPS.name, AUXILIARY_OPS.name, PMU.name) and store.key == profile.main_store.key:
        # Counters join their kernels on the ids, so both get the same.
        table = OPS if name == PMU.name else recipe.table
        if traces := [other for other in others if other.source == "trace"]:
            return replace(recipe, produce=partial(_kernels, recipe.produce, traces[0], table))
    elif name == COMM_OPS.name and others:
        return replace(recipe, produce=_collectives)
    elif name == COMM_STEPS.name and others:
        return replace(recipe, produce=partial(_steps, recipe.produce))
    return recipe


def _rows_in(context: Context, store: Store, table: Table) -> pa.RecordBatch | None:
    """What is wrong with another file is for its own tables to say."""
    is_own = store.key == context.store.key and table.name == context.table.name
    if not (recipe := recipe_for(store, table.name)):
        return None
    own = context if is_own else context.elsewhere(store, store.folders(recipe.origin)[0], table)
    try:
        if any(map(own.has, recipe.sources)):
            batches = [_conformed(batch, table) for batch in filter(len, recipe.produce(own))]
            return arrays.concat(batches.pop(0) for _ in range(len(batches))) if batches else None
    except NotCollected:
        pass
    except FileError as error:
        if is_own:
            raise
        context.ledger.problems.append(
            error.as_warning(ProblemKind.NOT_READ, "it adds nothing to the files beside it")
        )
    return None


def _conformed(batch: pa.RecordBatch, table: Table) -> pa.RecordBatch:
    unknown = dict.fromkeys(("profile_id", "rank", "device_id"), pa.nulls(len(batch)))
    labelled = arrays.batch_of(
        **unknown | arrays.columns_of(batch) | {"profile_id": arrays.repeated("", len(batch))}
    )
    return conform(labelled, table)


def _kernels(produce: Produce, trace: Store, table: Table, context: Context) -> Iterator[pa.RecordBatch]:
    if not (batches := list(filter(len, produce(context)))):
        return
    rows = arrays.concat(batches.pop(0) for _ in range(len(batches)))
    if (other := _rows_in(context, trace, table)) is None:
        yield rows
        return
    same = _same_rows(rows, other)
    yield _filled(rows, arrays.take(other.select(_OF_A_KERNEL), same), _OF_A_KERNEL)
    # A CSV never has the kernels without a description.
    further = _unmatched(other, same) & ~arrays.is_null(other["op_name"])
    if context.table.name == OPS.name and (count := int(further.sum())):
        message = f"lacks {counted(count, 'kernel')} of the trace beside it, read without shapes or counters"
        context.ledger.problems.append(
            warning(ProblemKind.MISSING_NAMES, context.store.location, message, count)
        )
        yield arrays.filter(other, further)


def _unmatched(other: pa.RecordBatch, same: Ints) -> arrays.Mask:
    unmatched = np.ones(len(other) + 1, np.bool_)  # The last takes NO_ROW.
    unmatched[same] = False
    return unmatched[:-1]


def _collectives(context: Context) -> Iterator[pa.RecordBatch]:
    if (rows := _all_collectives(context)) is None:
        raise NotCollected
    yield rows


def _all_collectives(context: Context) -> pa.RecordBatch | None:
    main, rows = context.profile.main_store, None
    columns = [column.name for column in COMM_OPS.own_columns]
    for store in context.profile.stores:
        is_text = store.key == main.key or store.format.completes(main.format)
        other = _rows_in(context, store, COMM_OPS) if is_text else None
        if rows is None or other is None:
            rows = other if rows is None else rows
            continue
        same = _same_rows(rows, other)
        further = arrays.filter(other, _unmatched(other, same))
        rows = arrays.concat([_filled(rows, arrays.take(other, same), columns), further])
    return rows


def _steps(produce: Produce, context: Context) -> Iterator[pa.RecordBatch]:
    """A step finds its collective by the name and the group, which only another file may know."""
    ops = None
    with suppress(FileError):  # The collectives' own unit says why.
        ops = _all_collectives(context.elsewhere(context.store, context.folder, context.table))
    for steps in produce(context):
        if ops is None:
            yield steps
            continue
        of_steps, of_ops = _names(steps, ops)
        order = np.argsort(ints(ops["start_ns"]), kind="stable")
        index = Index([of_ops[order]])
        begun = index.last_up_to([of_steps], ints(ops["start_ns"])[order], ints(steps["end_ns"]))
        op = arrays.take_ints(order, np.where(begun == NO_ROW, index.first([of_steps]), begun))
        yield _filled(steps, arrays.take(ops, op), ["group_name"])


def _names(rows: pa.RecordBatch, other: pa.RecordBatch) -> list[Ints]:
    """A number for each device and name, in both."""
    both = arrays.concat(
        arrays.batch_of(device_id=ints(own["device_id"]), op_name=own["op_name"]) for own in (rows, other)
    )
    return np.split(Groups(both, ["device_id", "op_name"]).of_row, [len(rows)])


def _same_rows(rows: pa.RecordBatch, other: pa.RecordBatch) -> Ints:
    """For each, the row of `other` that is the same execution."""
    own_names, names = _names(rows, other)
    (own_starts, own_ends), starts = arrays.span(rows), ints(other["start_ns"])
    own_key, key = [own_names, own_starts], [names, starts]
    if "stream_id" in other.schema.names and not rows["stream_id"].null_count:
        own_key, key = [*own_key, ints(rows["stream_id"])], [*key, ints(other["stream_id"])]
    found = Index(key).claim(own_key, np.zeros(len(other), np.int64))
    # Some files have rounded times, and some spell names in their own way.
    for own_groups, groups, slack in (
        (own_names, names, np.maximum((own_ends - own_starts) // 2, TOLERANCE_NS)),
        (ints(rows["device_id"]), ints(other["device_id"]), np.full(len(rows), TOLERANCE_NS)),
    ):
        left, free = np.flatnonzero(found == NO_ROW), np.flatnonzero(_unmatched(other, found))
        free = free[np.argsort(starts[free], kind="stable")]
        near = Index([groups[free]]).last_up_to([own_groups[left]], starts[free], (own_starts + slack)[left])
        near = arrays.take_ints(free, near)
        found[left] = np.where((near != NO_ROW) & (starts[near] >= (own_starts - slack)[left]), near, NO_ROW)
    return found


def _filled(rows: pa.RecordBatch, other: pa.RecordBatch, columns: Sequence[str]) -> pa.RecordBatch:
    def filled(own: pa.Array, others: pa.Array) -> pa.Array:
        if own.null_count in (0, len(own)):
            return others if own.null_count else own
        return arrays.coalesce(own, others) if own.type == arrays.TEXT else pc.coalesce(own, others)

    shared = [name for name in columns if name in rows.schema.names and name in other.schema.names]
    return arrays.with_columns(rows, **{name: filled(rows[name], other[name]) for name in shared})
