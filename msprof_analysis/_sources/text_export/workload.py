"""The CSV files of tasks, steps and operators."""

from ..._tables.bandwidth import L2_CACHE
from ..._tables.markers import STEP_TRACE
from ..._tables.totals import OPERATOR_TIMES, STEP_TIMES
from ..._tables.workload import TASKS
from ..csv_export import Column, Form, Holds, Sheet
from .store import DEVICE_ID, TextStore

_TASK = {
    "device_id": DEVICE_ID,
    "stream_id": Column(Holds.INTEGER, "Stream Id", is_required=True),
    "task_id": Column(Holds.INTEGER, "Task Id", is_required=True),
}


class TaskTimeStore(TextStore):
    form = Form(
        "not a task_time file",
        TASKS.name,
        {
            **_TASK,
            "name": Column(Holds.TEXT, "kernel_name"),
            "task_type": Column(Holds.TEXT, "kernel_type", is_required=True),
            "start_ns": Column(Holds.INSTANT, "task_start(us)", is_required=True),
            "duration_ns": Column(Holds.DURATION, "task_time(us)", is_required=True),
        },
        ignored="task_stop",
    )

    def _check(self, sheets: list[Sheet]) -> None:
        if not len(sheets[0].first_rows):
            raise sheets[0].as_empty("a start and a duration")


class L2CacheStore(TextStore):
    form = Form(
        "not an l2_cache file",
        L2_CACHE.name,
        {
            **_TASK,
            "hit_ratio": Column(Holds.REAL, "Hit Rate", is_required=True),
            "victim_ratio": Column(Holds.REAL, "Victim Rate"),
        },
        ignored="Op Name",
    )


class StepTraceStore(TextStore):
    form = Form(
        "not a step_trace file",
        STEP_TRACE.name,
        {
            "device_id": DEVICE_ID,
            "model_id": Column(Holds.INTEGER, "Model ID"),
            "iteration_id": Column(Holds.INTEGER, "Iteration ID", is_required=True),
            "end_ns": Column(Holds.INSTANT, "Iteration End(us)", is_required=True, unit="us"),
            "duration_ns": Column(Holds.DURATION, "Iteration Time(us)", is_required=True),
            "forward_start_ns": Column(Holds.INSTANT, "FP Start(us)", unit="us"),
            "backward_end_ns": Column(Holds.INSTANT, "BP End(us)", unit="us"),
            "forward_backward_ns": Column(Holds.DURATION, "FP to BP Time(us)"),
            "refresh_ns": Column(Holds.DURATION, "Iteration Refresh(us)"),
            "data_wait_ns": Column(Holds.DURATION, "Data Aug Bound(us)"),
            "reduce_start": Column(Holds.INSTANT, "Reduce Start(us)", unit="us", repeats=True),
            "reduce_duration": Column(Holds.DURATION, "Reduce Duration(us)", repeats=True, wraps=True),
        },
    )


def _microseconds(headers: str, is_required: bool = False) -> Column:
    return Column(Holds.DURATION, headers, is_required, unit="us")


class StepTimeStore(TextStore):
    form = Form(
        "not a step_trace_time file",
        STEP_TIMES.name,
        {
            "device_id": DEVICE_ID,
            "step_id": Column(Holds.INTEGER, "Step", is_required=True),
            "compute_ns": _microseconds("Computing", is_required=True),
            "communication_ns": _microseconds("Communication"),
            "exposed_communication_ns": _microseconds("Communication(Not Overlapped)"),
            "hidden_communication_ns": _microseconds("Overlapped"),
            "exposed_without_receive_ns": _microseconds("Communication(Not Overlapped and Exclude Receive)"),
            "free_ns": _microseconds("Free"),
            "stage_ns": _microseconds("Stage"),
            "bubble_ns": _microseconds("Bubble"),
            "preparing_ns": _microseconds("Preparing"),
        },
    )


class OperatorStore(TextStore):
    form = Form(
        "not an operator_details file",
        OPERATOR_TIMES.name,
        {
            "name": Column(Holds.TEXT, "Name", is_required=True),
            "input_shapes": Column(Holds.TEXT, "Input Shapes"),
            "call_stack": Column(Holds.TEXT, "Call Stack"),
            "host_self_ns": Column(Holds.DURATION, "Host Self Duration(us)"),
            "host_total_ns": Column(Holds.DURATION, "Host Total Duration(us)", is_required=True),
            "device_self_ns": Column(Holds.DURATION, "Device Self Duration(us)"),
            "device_total_ns": Column(Holds.DURATION, "Device Total Duration(us)"),
            "core_self_ns": Column(Holds.DURATION, "Device Self Duration With AICore(us)"),
            "core_total_ns": Column(Holds.DURATION, "Device Total Duration With AICore(us)"),
        },
    )
