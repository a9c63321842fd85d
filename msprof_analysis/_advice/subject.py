"""What a rule looks at: one replayed device, with the rest of its job at hand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar, cast

import numpy as np
import pyarrow as pa

from .._analysis import Roofline, Verdict
from .._base import arrays
from .._base.arrays import Floats, Ints, Mask, ints, span
from .._base.index import NO_ROW
from .._base.intervals import Intervals
from .._base.records import Record
from .._replay import Edit, Timeline, analysed_steps, calls_named
from .._view import Device, Identity, Run
from .sequences import KernelSequence

T = TypeVar("T")

_MUCH_WAITING = 0.1


@dataclass(eq=False)
class Subject:
    """Kernels are given as rows of `device.kernels`, or as a mask over them."""

    timeline: Timeline
    roofline: Roofline
    stage: int | None
    run: Run
    everyone: list["Subject"]
    """All that are replayed, itself included."""
    verdict: Verdict
    stages: list[Record]
    slow_ranks: dict[Identity, float]
    """Among all of the job: those that are slower than their fast peers, and how many times."""
    _found: dict[object, object] = field(default_factory=dict, init=False)

    @property
    def device(self) -> Device:
        return self.timeline.device

    @property
    def kernels(self) -> pa.RecordBatch:
        return self.device.kernels

    @property
    def label(self) -> str:
        return self.run.label_of(self.device.identity)

    @property
    def is_selected(self) -> bool:
        return self.run.is_selected(self.device.identity)

    @property
    def measured_ns(self) -> int:
        return self.timeline.tasks.time.length

    @cached_property
    def steps(self) -> pa.RecordBatch:
        return analysed_steps(self.device)

    @cached_property
    def is_analysed(self) -> Mask:
        return np.not_equal(self.timeline.tasks.of_kernels, NO_ROW)

    @cached_property
    def durations(self) -> Ints:
        return ints(self.kernels["duration_ns"])

    @cached_property
    def sequence(self) -> KernelSequence:
        return KernelSequence(self.device, self.is_analysed)

    @cached_property
    def is_pytorch(self) -> bool:
        reader = self.device.reader
        return "torch_npu" in reader.entry.versions or len(reader.operators) > 0

    @cached_property
    def trains(self) -> bool:
        has_gradients = arrays.matches(self.kernels["op_name"], "Grad|Backward|Backprop|Apply(Adam|Momentum)")
        return bool(has_gradients.any() or len(self.calls(r"^Optimizer\.|^autograd::")))

    @cached_property
    def unseen_waiting_share(self) -> float:
        """Of its time, what may be waiting for ranks that are not in the input, and are no stragglers."""
        meetings, tasks = self.timeline.meetings, self.timeline.tasks
        is_unseen = (meetings.is_for_absent | ~meetings.is_split) & ~meetings.is_with_late_rank
        ends = (tasks.ends + tasks.skipped)[meetings.places]
        starts = ends - meetings.transfers - meetings.waits
        ends = np.where(meetings.is_split, starts + meetings.waits, ends)
        waiting = Intervals.of(starts[is_unseen], ends[is_unseen]) - self.device.whole.own_compute
        return waiting.length / self.measured_ns

    @property
    def may_wait_unseen(self) -> bool:
        return self.unseen_waiting_share >= _MUCH_WAITING

    def setting(self, variable: str) -> str:
        """From the environment that the profiler recorded; empty if it was unset, or not recorded."""
        return self.device.reader.entry.setup.environment.get(variable, "").strip()

    def typed(self, pattern: str) -> Mask:
        """The analysed kernels whose type holds the regular expression."""
        found: Mask = arrays.matches(self.kernels["op_type"], pattern) & self.is_analysed
        return found

    def calls(self, pattern: str) -> pa.RecordBatch:
        """The host's calls and operators of such a name."""
        return self.on_host(calls_named(self.device, pattern))

    def on_host(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Those that reach into the time in which the host launched the analysed work."""
        return arrays.filter(rows, self.timeline.host.time.overlaps(*span(rows)))

    def once(self, find: Callable[["Subject"], T]) -> T:
        """For what several rules, or all peers, ask of it."""
        if find not in self._found:
            self._found[find] = find(self)
        return cast(T, self._found[find])

    def nodes(self, kernels: Ints | Mask) -> Ints:
        return self.timeline.task_nodes[self.timeline.tasks.of_kernels[kernels]]

    def with_durations(self, kernels: Ints | Mask, ns: Floats | Ints | float) -> Edit:
        return self.timeline.scaled(self.nodes(kernels), ns / self.durations[kernels].clip(min=1))

    def without(self, kernels: Ints | Mask, launched: Ints | Mask | None = None) -> Edit:
        """See `Timeline.without`."""
        places = self.timeline.tasks.of_kernels
        return self.timeline.without(places[kernels], None if launched is None else places[launched])

    def without_time(self, calls: pa.RecordBatch, keeping_ns: int = 0) -> Edit:
        starts, ends = span(calls)
        return self.timeline.calls_scaled(ints(calls["thread_id"]), starts, ends - keeping_ns)
