"""Where in the program a fault is: the operators, modules and source lines with the most of it."""

import re

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Ints, span
from .._base.groups import Groups
from .._base.records import Record
from .._view import Callers, Launchers
from .rule import Hit
from .subject import Subject


def place_of(subject: Subject, hit: Hit) -> Record:
    """Each is None unless the profiler recorded it."""
    rows = hit.calls
    if hit.kernels is not None:
        rows = arrays.take(subject.kernels, np.arange(len(subject.kernels))[hit.kernels])
    if rows is None or not len(rows) or not len(subject.device.reader.operators):
        return dict.fromkeys(["operator", "module", "source_line"])
    launchers = (Callers if hit.kernels is None else Launchers)(subject.device.reader, rows)
    starts, ends = span(rows)
    # The same module of every layer has one fix.
    modules = arrays.map_text(launchers.modules, lambda name: re.sub("_[0-9]+$", "", name))
    names = {"operator": launchers.operators, "module": modules, "source_line": launchers.source_lines}
    return {key: _heaviest(own, ends - starts) for key, own in names.items()}


def _heaviest(names: pa.Array, weights: Ints) -> str | None:
    groups = Groups(arrays.batch_of(name=names), ["name"])
    name: str | None = groups.keys["name"][int(groups.sums(weights).argmax())].as_py()
    return name
