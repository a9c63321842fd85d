"""What the graph engine says about its models."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base import arrays
from .._base.index import Index
from .._sources.parser_table import Origin, ParserTable, Read, on_host, reading
from .._tables import reasons
from .._tables.graphs import FUSED_OPS, LOGICAL_STREAMS, MODELS
from . import hashes
from .context import Context, Recipe
from .fields import Field
from .plain import plain, rows

_MODEL_NAMES = ParserTable(
    Origin.HOST,
    "ge_model_info.db",
    "ModelName",
    reading(ints="model_id", texts="model_name"),
    may_be_absent=True,
)
_STREAMS = ParserTable(
    Origin.HOST, "ge_logic_stream_info.db", "GeLogicStreamInfo", reading(ints="physic_stream logic_stream")
)


def _model_rows(context: Context) -> Iterator[pa.RecordBatch]:
    models = context.load(_MODEL_NAMES)
    key = [arrays.ints(models["model_id"])]
    models = context.drop(models, Index(key).last(key) != np.arange(len(models)), reasons.DUPLICATE)
    names = hashes.resolved(context, models["model_name"])
    yield arrays.with_columns(models, model_name=arrays.null_where(names, arrays.is_any(names, "0")))


def _original_ops(context: Context, batch: pa.RecordBatch) -> pa.Array:
    lists = pc.split_pattern(batch["op_names"].cast(pa.string()), ",")
    names = hashes.resolved(context, lists.flatten().dictionary_encode()).cast(pa.string())
    resolved = pa.ListArray.from_arrays(lists.offsets, names, mask=lists.is_null())
    return pc.binary_join(resolved, arrays.strings([";"])[0]).dictionary_encode()


def _stream_rows(context: Context) -> Iterator[pa.RecordBatch]:
    streams = context.load(_STREAMS)
    key = [arrays.ints(streams["physic_stream"])]
    streams = context.drop(streams, Index(key).first(key) != np.arange(len(streams)), reasons.DUPLICATE)
    yield arrays.batch_of(stream_id=streams["physic_stream"], logical_stream_id=streams["logic_stream"])


RECIPES = [
    Recipe(MODELS, [_MODEL_NAMES], _model_rows),
    plain(
        FUSED_OPS,
        rows(
            on_host("ge_model_info.db", "GeFusionOpInfo", may_be_absent=True),
            "model_id",
            op_name=hashes.unhashed("fusion_name"),
            original_op_names=Field({"op_names": Read.TEXT}, _original_ops),
            original_op_count="fusion_op_nums",
            **{
                f"{use}_bytes": f"memory_{use}" for use in ("input", "output", "weight", "workspace", "total")
            },
        ),
    ),
    Recipe(LOGICAL_STREAMS, [_STREAMS], _stream_rows),
]
