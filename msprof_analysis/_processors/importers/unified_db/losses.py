"""What the host's calls show to be missing from TASK. The db itself keeps no record of it."""

import numpy as np

from ...._base import arrays
from ...._base.arrays import Ints, ints
from ...._base.problems import empty_steps, missing_kernels
from ...._sources.unified_db import PART_KEY, in_db
from ...context import Context
from ...db_fields import texts
from ...lost_launches import lost_launches
from .tasks import TASK, in_our_names

_NODE, _MODEL = 10000, 15000
_CALLS = in_db("CANN_API", optional="startNs endNs name connectionId").where("type", _NODE, _MODEL)
_COLLECTIVES = in_db("COMMUNICATION_OP", optional="connectionId")
_STEPS = in_db("STEP_TIME", optional="id startNs endNs")


def report_losses(context: Context) -> None:
    keys = context.labels(in_db("META_DATA", texts="name"))["name"]
    if not context.has(TASK) or arrays.is_any(keys, PART_KEY).any():
        return
    tasks = context.labels(TASK.only("startNs", "connectionId"))
    calls = context.labels(_CALLS)
    names, starts = texts(context, calls["name"]), ints(calls["startNs"])
    is_launch = arrays.is_any(names, "launch")
    answered = np.append(ints(tasks["connectionId"]), ints(context.labels(_COLLECTIVES)["connectionId"]))
    lost = lost_launches(in_our_names(calls), names, answered)
    if lost and "connectionid" in (context.column_names(TASK) or ()):
        context.ledger.problems.append(missing_kernels(context.path(TASK), lost))
    _report_empty_steps(context, np.append(starts[is_launch], ints(tasks["startNs"])))


def _report_empty_steps(context: Context, instants: Ints) -> None:
    """Those in which nothing was launched and nothing began to run."""
    steps = context.labels(_STEPS).sort_by("startNs")
    if len(steps) > 2:
        first, last = np.searchsorted(np.sort(instants), [ints(steps["startNs"]), ints(steps["endNs"])])
        if len(ids := ints(steps["id"])[arrays.holes(last > first)]):
            context.ledger.problems.append(empty_steps(context.path(TASK), len(ids), ids.tolist()))
