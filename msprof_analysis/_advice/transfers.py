"""A device's collectives as the rules see them: without the waiting."""

import numpy as np

from .._base import arrays
from .._base.arrays import MISSING, Floats, Ints, Mask, ints, span
from .._base.groups import Groups
from .._base.index import NO_ROW
from .._replay import Edit
from .subject import Subject

_HARDLY = 0.05


class Transfers:
    """The analysed collectives whose transfer is known, in order of their start."""

    def __init__(self, subject: Subject) -> None:
        self._subject, timeline = subject, subject.timeline
        rows = timeline.tasks.collective_rows[timeline.meetings.places]
        self.meetings = np.flatnonzero((rows != NO_ROW) & timeline.meetings.is_split)
        self.places = timeline.meetings.places[self.meetings]
        self.rows = arrays.take(subject.device.collectives, rows[self.meetings])
        self.starts, self.ends = span(self.rows)
        self.transfers = timeline.meetings.transfers[self.meetings]
        self.nodes = timeline.task_nodes[self.places]

    def like(self, *columns: str) -> Groups:
        kinds = arrays.map_text(self.rows["op_name"], lambda name: name.partition("__")[0])
        return Groups(arrays.with_columns(self.rows, kind=kinds), ["kind", "group_name", *columns])

    @property
    def is_blocking(self) -> Mask:
        """Whether no kernel runs beside it, and none that was launched after it has begun before its end."""
        device = self._subject.device
        launched = np.maximum.accumulate(np.append(MISSING, device.kernel_launches.ends))
        begun = np.searchsorted(ints(device.kernels["start_ns"]), self.ends)
        found: Mask = launched[begun] <= self._subject.timeline.tasks.launch_ends[self.places]
        found &= device.whole.compute.covered(self.starts, self.ends) < _HARDLY * (self.ends - self.starts)
        return found

    def with_transfers(self, wanted: Ints | Mask, ns: Floats | Ints) -> Edit:
        return self._subject.timeline.with_costs(self.nodes[wanted], ns)
