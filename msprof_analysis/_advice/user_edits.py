"""`what_if`: the time of a step after an edit of the user's own."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from .._analysis import device_rows
from .._api import Source, opened, with_warning
from .._base import arrays
from .._base.arguments import several
from .._base.arrays import Ints, Mask, ints, span
from .._base.index import NO_ROW
from .._base.records import Record, frame_of
from .._base.wording import listed
from .._replay import Edit, Kind, combined
from ..errors import CaptureWarning, InputError, UsageError
from .job import Job
from .notes import miss_of
from .subject import Subject

if TYPE_CHECKING:
    import pandas as pd

Factors = float | Mapping[str, float]
_MOST_FACTOR = 1000
_TIMES = ("steps", "measured_ns", "edited_ns", "step_ns", "gain_ns")


def what_if(
    source: Source,
    *,
    kernels: Factors = 1.0,
    host: Factors = 1.0,
    collectives: Factors = 1.0,
    remove: str | Iterable[str] = (),
) -> "pd.DataFrame":
    """Estimate the time of the steps if some work took more or less time. There is a row for each device.

    A factor multiplies a duration: 0.5 is twice as fast. It is one number for all such work, or a dict from
    patterns to numbers, such as `{"MatMul*": 0.5}`. The edit is made on every rank.

    Args:
        source: An inventory or a selection of one, its path, or anything that `export` takes.
        kernels: By the kernels' names or types.
        host: The host's costs; by the names of CANN's calls or of PyTorch's operators.
        collectives: Their transfers, by their names. Waiting follows from the replay.
        remove: Patterns of kernels or collectives that go, with their launches.

    Raises:
        UsageError: A factor is wrong, or a pattern matches nothing.
        InputError: No device has kernels with start times.
    """
    edits = _Edits(kernels, host, collectives, remove)
    rows = [row for run in with_warning(opened(source)).runs for row in _rows(Job(run, None), edits)]
    if not rows:
        raise InputError("no device has kernels with start times, so nothing can be replayed")
    if edits.unused:
        raise UsageError(f"nothing matches {listed(map(repr, sorted(edits.unused)))}")
    return frame_of([device_rows(rows, **dict.fromkeys(_TIMES, pa.int64()), gain_share=pa.float64())])


def _rows(job: Job, edits: "_Edits") -> Iterator[Record]:
    if not job.replay:
        return
    made = {own.timeline: combined(edits.of(own)) for own in job.subjects}
    gains = job.replay.gains(made).tolist() if job.replay.holds else None
    for note in [*job.notes, *([] if gains else [f"No estimate: {miss_of(job.replay, job.subjects)}."])]:
        warnings.warn(note, CaptureWarning, stacklevel=4)
    for number, subject in enumerate(job.subjects):
        row = subject.device.identity._asdict() | {
            "steps": len(subject.steps),
            "measured_ns": subject.measured_ns,
        }
        if gains:
            edited = subject.measured_ns - gains[number]
            row |= {
                "edited_ns": edited,
                "step_ns": edited // len(subject.steps) if len(subject.steps) else None,
            }
            row |= {"gain_ns": gains[number], "gain_share": gains[number] / subject.measured_ns}
        if subject.is_selected:
            yield row


class _Edits:
    def __init__(
        self, kernels: Factors, host: Factors, collectives: Factors, remove: str | Iterable[str]
    ) -> None:
        self._kernels, self._host = _checked("kernels", kernels), _checked("host", host)
        self._collectives = _checked("collectives", collectives)
        self._removed = several("remove", remove, str, 'a pattern such as "Cast"')
        self.unused = {*self._kernels, *self._host, *self._collectives, *self._removed} - {"*"}

    def of(self, subject: Subject) -> Iterator[Edit]:
        timeline = subject.timeline
        yield timeline.unchanged()
        for pattern, factor in self._kernels.items():
            yield timeline.scaled(timeline.task_nodes[self._kernel_tasks(subject, pattern)], factor)
        for pattern, factor in self._collectives.items():
            yield timeline.scaled(timeline.task_nodes[self._collective_tasks(subject, pattern)], factor)
        for pattern in self._removed:
            yield timeline.without(
                np.append(self._kernel_tasks(subject, pattern), self._collective_tasks(subject, pattern))
            )
        for pattern, factor in self._host.items():
            if factor != 1 and not timeline.knows_host:
                raise UsageError("host takes a capture with host calls; a CSV has none")
            if pattern == "*":
                yield timeline.kinds_scaled(factor, Kind.HOST)
                continue
            calls = subject.calls("")
            calls = arrays.filter(calls, self._named(calls, pattern, "name"))
            yield timeline.calls_scaled(ints(calls["thread_id"]), *span(calls), factor)

    def _kernel_tasks(self, subject: Subject, pattern: str) -> Ints:
        places = subject.timeline.tasks.of_kernels[
            self._named(subject.kernels, pattern, "op_name", "op_type")
        ]
        return np.setdiff1d(places, NO_ROW)

    def _collective_tasks(self, subject: Subject, pattern: str) -> Ints:
        is_named = self._named(subject.device.collectives, pattern, "op_name", "op_type")
        places = subject.timeline.tasks.of_collectives[is_named]
        return np.setdiff1d(places, NO_ROW)

    def _named(self, rows: pa.RecordBatch, pattern: str, *columns: str) -> Mask:
        def fits(name: str) -> bool:
            return name == pattern or fnmatchcase(name.lower(), pattern.lower())

        found: Mask = np.any([ints(arrays.text_numbers(rows[own], fits)) == 1 for own in columns], axis=0)
        self.unused -= {pattern} if found.any() else set()
        return found


def _checked(name: str, factors: Factors) -> dict[str, float]:
    given = dict(factors) if isinstance(factors, Mapping) else {"*": factors}
    for pattern, factor in given.items():
        is_number = isinstance(factor, Real) and not isinstance(factor, bool) and not math.isnan(factor)
        if not isinstance(pattern, str) or not is_number or not 0 <= factor <= _MOST_FACTOR:
            wanted = f"a factor from 0 to {_MOST_FACTOR:,}, or a dict of them by pattern"
            raise UsageError(f"{name} takes {wanted}, not {factors!r}")
    return given
