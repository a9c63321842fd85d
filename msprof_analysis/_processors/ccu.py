"""The collective communication unit (CCU) of the Ascend 950 generation."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.index import Index
from .._sources.parser_table import Origin, ParserTable, reading
from .._tables import reasons
from .._tables.ascend950 import CCU_CHANNELS, CCU_MISSIONS
from .context import Context, Recipe
from .fields import constant, fill, rest_as_null
from .plain import plain, rows
from .tasks import key_of
from .times import Early, device_counter, device_end, drop_before_start

_INSTRUCTION = ("stream_id", "task_id", "instr_id")
_MISSIONS = ParserTable(
    Origin.DEVICE,
    "ccu.db",
    "OriginMission",
    reading(
        ints="stream_id task_id lp_instr_id lp_start_time lp_end_time"
        " setckebit_instr_id setckebit_start_time rel_id rel_end_time"
    ),
    may_be_absent=True,
)
_CHANNELS = ParserTable(
    Origin.DEVICE,
    "ccu.db",
    "OriginChannel",
    reading(ints="channel_id timestamp", reals="avg_bw"),
    may_be_absent=True,
)
_LOOP_GROUPS = ParserTable(
    Origin.HOST,
    "ccu_add_info.db",
    "CCUGroupInfo",
    reading(
        ints="stream_id task_id instr_id die_id data_size",
        texts="reduce_op_type input_data_type output_data_type",
    ),
    may_be_absent=True,
)
_WAITS = ParserTable(
    Origin.HOST,
    "ccu_add_info.db",
    "CCUWaitSignalInfo",
    reading(ints="stream_id task_id instr_id die_id mask channel_id"),
    may_be_absent=True,
)


def _events(
    context: Context, missions: pa.RecordBatch, instruction: str, start: str, end: str
) -> pa.RecordBatch:
    """One row for each execution of an instruction: of the rows that share a start, the last to end."""
    ends = np.maximum(arrays.ints(missions[start]), arrays.ints(missions[end]))
    events = arrays.with_columns(missions, instr_id=missions[instruction], start=missions[start], end=ends)
    events = events.sort_by("end")
    key = key_of(events, (*_INSTRUCTION, "start"))
    events = context.drop(events, Index(key).last(key) != np.arange(len(events)), reasons.DUPLICATE)
    events = fill(context, events, start_ns=device_counter("start"), end_ns=device_end("start", end="end"))
    return drop_before_start(context, events, Early.DROP)


def _described(context: Context, events: pa.RecordBatch, descriptions: pa.RecordBatch) -> pa.RecordBatch:
    found = Index(key_of(descriptions, _INSTRUCTION)).first(key_of(events, _INSTRUCTION))
    context.flag(found < 0, reasons.NO_DESCRIPTION)
    return arrays.batch_of(**arrays.columns_of(arrays.take(descriptions, found)) | arrays.columns_of(events))


def _with_longest_delay(
    events: pa.RecordBatch, waits: pa.RecordBatch, samples: pa.RecordBatch
) -> pa.RecordBatch:
    """The channel with the largest delay sampled during each wait."""
    # The official tool also searches before the wait, and collapses repeated executions.
    event_rows, wait_rows = Index(key_of(waits, _INSTRUCTION)).all(key_of(events, _INSTRUCTION))
    channels = arrays.ints(waits["channel_id"])[wait_rows]
    delay, slowest = np.zeros(len(events)), np.full(len(events), -1)
    for channel in np.unique(channels):
        own = arrays.filter(samples, arrays.ints(samples["channel_id"]) == channel).sort_by("timestamp")
        waiting = event_rows[channels == channel]
        times = np.stack([arrays.ints(events[name])[waiting] for name in ("start", "end")], axis=1)
        bounds = np.searchsorted(arrays.ints(own["timestamp"]), times)
        largest = np.fmax.reduceat(np.append(arrays.floats(own["avg_bw"]), 0), bounds.ravel())[::2]
        longer = (bounds[:, 0] < bounds[:, 1]) & (largest > delay[waiting])
        delay[waiting[longer]], slowest[waiting[longer]] = largest[longer], channel
    return arrays.with_columns(
        events, slowest_channel_id=slowest, channel_delay=arrays.from_numpy(delay, slowest < 0)
    )


def _mission_rows(context: Context) -> Iterator[pa.RecordBatch]:
    missions = context.load(_MISSIONS)
    is_wait = arrays.ints(missions["setckebit_start_time"], fill=0) != 0
    others = arrays.filter(missions, ~is_wait)
    others = context.drop(others, arrays.ints(others["lp_start_time"], fill=0) == 0, reasons.NO_START)

    loops = _events(context, others, "lp_instr_id", "lp_start_time", "lp_end_time")
    loops = _described(context, loops, context.labels(_LOOP_GROUPS))
    no_reduce = arrays.is_any(loops["reduce_op_type"], "RESERVED")
    reduce = {
        n: arrays.null_where(loops[n], no_reduce)
        for n in ("reduce_op_type", "input_data_type", "output_data_type")
    }
    loops = arrays.with_columns(loops, **reduce, size_bytes=loops["data_size"])

    signals = context.labels(_WAITS)
    waits = _events(
        context,
        arrays.filter(missions, is_wait),
        "setckebit_instr_id",
        "setckebit_start_time",
        "rel_end_time",
    )
    waits = _with_longest_delay(_described(context, waits, signals), signals, context.load(_CHANNELS))
    waits = arrays.with_columns(waits, notifying_rank=waits["rel_id"])

    for kind, events in (("LoopGroup", loops), ("Wait", waits)):
        events = arrays.with_columns(events, instruction_id=events["instr_id"])
        yield rest_as_null(context, fill(context, events, kind=constant(kind)))


RECIPES = [
    Recipe(CCU_MISSIONS, [_MISSIONS], _mission_rows),
    plain(
        CCU_CHANNELS,
        rows(_CHANNELS, "channel_id max_bw min_bw avg_bw", timestamp_ns=device_counter("timestamp")),
        early=Early.KEEP,
    ),
]
