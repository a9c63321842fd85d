"""What the graph engine reports as it loads a model: its name, its fused operators and its streams."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...._base import arrays
from ...._base.index import NO_ROW
from ...._tables.conform import UNSET_U32
from ..calls import calls
from ..columns import Array, Columns, spread, take
from ..nesting import Nesting
from ..slices import read, report_damage, stream_path
from ..strings import report_missing_hashes
from ..table import RawTable
from ..vocabulary import MODEL
from ..workspace import Workspace
from . import layouts
from .values import decimal_text

_MEMORY_USES = ("input", "output", "weight", "workspace", "total")


def _models(raw: Workspace, records: Columns, otherwise: Array | int) -> Array:
    """The model whose call holds each record."""
    call = raw.once(Nesting).owners(raw, MODEL, records)
    return np.where(call == NO_ROW, otherwise, take(raw.once(calls).item, call))


def _model_names(raw: Workspace) -> pa.RecordBatch:
    records = read(raw, layouts.MODEL_NAMES)
    report_missing_hashes(raw)
    return arrays.batch_of(
        model_id=_models(raw, records, records.model), model_name=decimal_text(records.name)
    )


def _original_ops(fused: Columns) -> pa.Array:
    counts = np.minimum(fused.count, fused.originals.shape[1])
    names = arrays.from_numpy(fused.originals[spread(counts)]).cast(pa.string())
    lists = pa.ListArray.from_arrays(
        arrays.from_numpy(np.append(0, np.cumsum(counts)).astype(np.int32)), names
    )
    return pc.binary_join(lists, arrays.strings([","])[0]).dictionary_encode()


def _fused_ops(raw: Workspace) -> pa.RecordBatch:
    fused = read(raw, layouts.FUSED_OPS)
    report_missing_hashes(raw)
    return arrays.batch_of(
        model_id=_models(raw, fused, UNSET_U32),
        fusion_name=decimal_text(fused.name),
        fusion_op_nums=fused.count,
        op_names=_original_ops(fused),
        **{f"memory_{use}": sizes for use, sizes in zip(_MEMORY_USES, fused.sizes.T, strict=True)},
    )


def _logical_streams(raw: Workspace) -> pa.RecordBatch:
    stream = layouts.LOGICAL_STREAMS
    records = read(raw, stream)
    fits = records.count <= records.physical.shape[1]
    lost_bytes = [int((~fits).sum()) * stream.record.itemsize]
    report_damage(raw, stream, stream_path(raw, stream.kind), "more streams than a record holds", lost_bytes)
    row, entry = spread(records.count * fits)
    return arrays.batch_of(physic_stream=records.physical[row, entry], logic_stream=records.logical[row])


TABLES = [
    RawTable("ModelName", (layouts.MODEL_NAMES.kind,), _model_names),
    RawTable("GeFusionOpInfo", (layouts.FUSED_OPS.kind,), _fused_ops),
    RawTable("GeLogicStreamInfo", (layouts.LOGICAL_STREAMS.kind,), _logical_streams),
]
