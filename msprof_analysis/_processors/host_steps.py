"""The steps that PyTorch records as operators."""

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.problems import ProblemKind
from .._base.step_names import step_number
from .._base.wording import ranges
from .._sources.parser_table import ParserTable
from .context import Context, NotCollected
from .times import Early, drop_before_start


def steps_among(context: Context, operators: pa.RecordBatch, source: ParserTable) -> pa.RecordBatch:
    ids = arrays.text_numbers(operators["name"], step_number)
    if not len(steps := arrays.filter(arrays.with_columns(operators, step_id=ids), ~arrays.is_null(ids))):
        raise NotCollected
    steps = arrays.sort_by(drop_before_start(context, steps, Early.KEEP), "start_ns")
    (starts, ends), ids = arrays.span(steps), arrays.ints(steps["step_id"])
    # The kernels of a lost step would count for its neighbour. Without any, steps are inferred.
    if (np.diff(ids) != 1).any() or (ends < starts).any() or (ends[:-1] > starts[1:]).any():
        message = f"its steps ({ranges(ids.tolist())}) do not follow each other, so all are left out"
        context.warn(ProblemKind.SUSPECT_VALUES, source, message, len(steps))
        raise NotCollected
    return arrays.with_columns(steps, origin=arrays.repeated("host", len(steps)))
