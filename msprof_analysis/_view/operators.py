"""From a kernel to the PyTorch operator, the module and the line of the user's program that launched it."""

import re
import sys
from functools import cached_property

import numpy as np
import pyarrow as pa

from .._base import arrays
from .._base.arrays import Ints, Mask, ints, span, take_ints
from .._base.groups import rows_by
from .._base.index import NO_ROW, Index
from .._base.intervals import innermost_by, parents
from .._tables.framework import FRAMEWORK_LAUNCHES
from .reader import Reader

_MODULE = "nn.Module: "
_BACKWARD = "^autograd::engine::evaluate_function"
FETCHES = r"^enumerate\(DataLoader\)"
_PHASE = rf"^Optimizer\.|{FETCHES}"
_FRAME = re.compile(r"(?P<file>(?P<package>[^/ (]+?)(?:/[^(]*)?(?:\.py)?)\(-?[0-9]+\): .*")
_LIBRARIES = re.compile(r"torch.*|apex|numpy|typing_extensions|<.*")


class Launchers:
    """What the framework was doing when it launched each of some kernels."""

    def __init__(self, reader: Reader, kernels: pa.RecordBatch) -> None:
        self.rows = reader.operators
        self.of_kernel = self._operator_rows(reader, kernels)
        """For each kernel, its place in `rows`."""

    def _operator_rows(self, reader: Reader, kernels: pa.RecordBatch) -> Ints:
        links = reader.read(FRAMEWORK_LAUNCHES, "op_id connection_id")
        links = arrays.filter(links, ~arrays.is_null(links["connection_id"]))
        link = Index([ints(links["connection_id"])]).first([ints(kernels["connection_id"])])
        return take_ints(Index([ints(self.rows["op_id"])]).first([ints(links["op_id"])]), link)

    def names(self, rows: Ints) -> pa.Array:
        return arrays.take_column(self.rows["name"], rows)

    def _around(self, wanted: Mask, rows: Ints) -> Ints:
        """For each of some rows, the innermost of the wanted ones that holds its start."""
        if not len(known := np.flatnonzero(wanted)):
            return np.full(len(rows), NO_ROW)
        threads, (starts, ends) = ints(self.rows["thread_id"]), span(self.rows)
        places = take_ints(threads, rows), take_ints(starts, rows)
        return take_ints(known, innermost_by(threads[known], starts[known], ends[known], *places))

    def _named(self, pattern: str) -> Mask:
        return arrays.matches(self.rows["name"], pattern)

    @cached_property
    def operators(self) -> pa.Array:
        """The link is at a call such as `aclnnMm`; users know the `aten::mm` around it."""
        around = self._around(self._named("::") & arrays.is_any(self.rows["kind"], "op"), self.of_kernel)
        return self.names(np.where(around == NO_ROW, self.of_kernel, around))

    @cached_property
    def _backward_calls(self) -> Ints:
        return self._around(self._named(_BACKWARD), self.of_kernel)

    @property
    def is_backward(self) -> Mask:
        return np.not_equal(self._backward_calls, NO_ROW)

    @cached_property
    def _origins(self) -> Ints:
        """For each kernel its operator; for a backward kernel, the forward operator that it belongs to."""
        numbers, starts = ints(self.rows["sequence_number"]), ints(self.rows["start_ns"])
        numbered = np.flatnonzero(numbers >= 0)
        numbered = numbered[np.argsort(starts[numbered], kind="stable")]
        is_backward = ints(self.rows["forward_thread_id"])[numbered] > 0
        forward, backward = numbered[~is_backward], numbered[is_backward]
        # The number is on the engine's call or on its first child. `AccumulateGrad` has none.
        child = Index([self._around(self._named(_BACKWARD), backward)]).first([self._backward_calls])
        child = np.where(self.is_backward, take_ints(backward, child), NO_ROW)
        origins = take_ints(forward, Index([numbers[forward]]).last([take_ints(numbers, child)]))
        # Recomputation runs modules within the backward pass.
        module = self._around(self._named(f"^{_MODULE}"), self.of_kernel)
        is_in_module = take_ints(starts, module) > take_ints(starts, self._backward_calls)
        return np.where((origins == NO_ROW) | is_in_module, self.of_kernel, origins)

    @cached_property
    def _module_calls(self) -> Ints:
        return self._around(self._named(f"^{_MODULE}"), self._origins)

    @property
    def modules(self) -> pa.Array:
        """The innermost, such as `Conv2d_0`."""
        return arrays.map_text(
            arrays.compacted(self.names(self._module_calls)), lambda own: own.removeprefix(_MODULE)
        )

    @property
    def module_paths(self) -> pa.Array:
        """The same with the modules around it, such as `AlexNet_0/Sequential_0/Conv2d_0`."""
        calls, (starts, ends) = np.flatnonzero(self._named(f"^{_MODULE}")), span(self.rows)
        outer = np.full(len(self.rows), NO_ROW)
        for _, own in rows_by(ints(self.rows["thread_id"])[calls]):
            own = calls[own][np.lexsort((-ends[calls[own]], starts[calls[own]]))]
            outer[own] = take_ints(own, parents(ends[own]))
        # A module is nearly always called from one place, so one call of each is followed.
        codes = ints(self.names(self._module_calls).indices)
        _, examples, of_kernel = np.unique(codes, return_index=True, return_inverse=True)
        paths: list[str | None] = []
        for call in self._module_calls[examples]:
            parts = []
            while call != NO_ROW:
                parts.append(self.rows["name"][call].as_py().removeprefix(_MODULE))
                call = outer[call]
            paths.append("/".join(parts[::-1]) or None)
        return arrays.text(arrays.strings(paths), arrays.from_numpy(of_kernel))

    @property
    def phases(self) -> pa.Array:
        """What kernels outside any module belong to, such as `Optimizer.step#SGD.step`."""
        phase = self._around(self._named(f"{_PHASE}|{_BACKWARD}"), self.of_kernel)
        return arrays.map_text(arrays.compacted(self.names(phase)), lambda name: name.rpartition(": ")[2])

    @property
    def source_lines(self) -> pa.Array:
        """The innermost Python frame that is not of PyTorch or of Python itself."""
        is_users = ints(arrays.text_numbers(self.rows["name"], _is_users_frame)) == 1
        return self.names(self._around(is_users & arrays.is_any(self.rows["kind"], "trace"), self._origins))


class Callers(Launchers):
    """The same for calls of the host, which lie within their operators."""

    def _operator_rows(self, reader: Reader, kernels: pa.RecordBatch) -> Ints:
        places = ints(kernels["thread_id"]), ints(kernels["start_ns"])
        return innermost_by(ints(self.rows["thread_id"]), *span(self.rows), *places)


def _is_users_frame(name: str) -> bool:
    if not (frame := _FRAME.fullmatch(name)) or not frame["file"].endswith(".py"):
        return False
    return frame["package"] not in sys.stdlib_module_names and not _LIBRARIES.fullmatch(frame["package"])
