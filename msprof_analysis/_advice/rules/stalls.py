"""What holds the host up for long enough to let the device run dry."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Mask, matches, span
from ..._base.intervals import Intervals
from ..._base.wording import counted, duration
from ..._replay import ACLOP, ALLOCATIONS, combined, garbage_collections
from ..._view import FETCHES
from ..needs import COLLECTIONS, HOST_CALLS, OPERATORS, TWO_STEPS
from ..rule import Hit, rule
from ..subject import Subject
from .syncs import input_copies

_PLAIN_CALL_NS = 20_000
_ALIKE = 1.5
_NO_JIT = "torch.npu.set_compile_mode(jit_compile=False)"


def _stall(subject: Subject, calls: pa.RecordBatch, text: str, keeping_ns: int = 0) -> Hit | None:
    """`text` has places for the `count` of the calls and their `time`."""
    time = Intervals.of(*span(calls))
    if not len(time):
        return None
    text = text.format(count=counted(len(time), "time"), time=duration(time.length))
    return Hit(text, len(time), subject.without_time(calls, keeping_ns), calls=calls)


def _after_first_step(subject: Subject, calls: pa.RecordBatch) -> pa.RecordBatch:
    whole = subject.device.whole
    steps, launches = whole.kernel_step_rows, whole.kernel_launches.ends
    first = steps[steps >= 0].min(initial=len(whole.marks))
    return arrays.filter(calls, span(calls)[0] > launches[steps == first].max(initial=0))


@rule(
    HOST_CALLS,
    OPERATORS,
    TWO_STEPS,
    fix="loader = DataLoader(data, batch_size, num_workers=8, pin_memory=True, prefetch_factor=4)\n"
    'x = x.to("npu", non_blocking=True)',
    risk="workers take cores and memory; they cannot mend slow storage",
)
def data_loader(subject: Subject) -> Hit | None:
    """The fetches of a `DataLoader` after the first step, and the blocking copies of what they give."""
    fetches = _after_first_step(subject, subject.calls(FETCHES))
    workers = "with" if matches(fetches["name"], "MultiProcessing").any() else "without"
    text = f"The data loader, {workers} workers, holds the host up {{count}}, for {{time}}"
    if not (hit := _stall(subject, fetches, text, _PLAIN_CALL_NS)) or hit.edit is None:
        return None
    copies = subject.timeline.host.syncs.nodes[input_copies(subject)]
    text = hit.text + (", and the copies of its batches block" if len(copies) else "")
    return hit._replace(text=text, edit=combined([hit.edit, subject.timeline.scaled(copies, 0.0)]))


@rule(
    HOST_CALLS,
    COLLECTIONS,
    fix="gc.freeze(); gc.disable()  # after the set-up\n"
    "if step % 1000 == 0: gc.collect()  # at the same step on every rank",
    risk="cyclic garbage, and the tensors in it, stay until the next collection",
)
def garbage_collection(subject: Subject) -> Hit | None:
    """The pauses of Python's garbage collector. In a job, that of any rank holds up all."""
    pauses = subject.on_host(garbage_collections(subject.device))
    return _stall(subject, pauses, "Python's garbage collector stops the host {count}, for {time}")


@rule(
    HOST_CALLS,
    TWO_STEPS,
    fix="export PYTORCH_NPU_ALLOC_CONF=expandable_segments:True\n# and do not call empty_cache() in the loop",
    risk="if the memory is nearly full, only a smaller batch helps",
)
def allocation_churn(subject: Subject) -> Hit | None:
    """Calls that allocate or free memory, if they go on after the first step."""
    if not len(subject.steps):
        return None
    calls = subject.calls(ALLOCATIONS)
    later = _after_first_step(subject, calls)
    # The first step allocates anyway. It counts only if it does no more of that than the others.
    later_ns, all_ns = (Intervals.of(*span(own)).length for own in (later, calls))
    calls = calls if (all_ns - later_ns) * max(len(subject.steps) - 1, 1) <= _ALIKE * later_ns else later
    hit = _stall(subject, calls, "Memory is allocated or freed in the loop, {count}, for {time}")
    if hit and not subject.is_pytorch:
        return hit._replace(fix="# Allocate the buffers once, before the loop, and use them again.")
    if hit and "expandable_segments:true" in subject.setting("PYTORCH_NPU_ALLOC_CONF").lower().replace(
        " ", ""
    ):
        return hit._replace(
            fix="# Do not call torch.npu.empty_cache() in the loop. Otherwise:\nbatch_size //= 2"
        )
    return hit


def _slow_launches(subject: Subject, calls: pa.RecordBatch, text: str) -> Hit | None:
    """The queue's thread makes them, so only their kernels lead to a place in the program."""
    launches = subject.device.kernel_launches
    kernels = Intervals.of(*span(calls)).overlaps(launches.starts, launches.ends) & subject.is_analysed
    hit = _stall(subject, calls, text, _PLAIN_CALL_NS)
    return hit and hit._replace(kernels=kernels)


def _compiles(subject: Subject, calls: pa.RecordBatch) -> Mask:
    starts, ends = span(calls)
    found: Mask = 2 * Intervals.of(*span(subject.calls("^opCompile"))).covered(starts, ends) > ends - starts
    return found


@rule(
    HOST_CALLS,
    fix=f"{_NO_JIT}\n# and pad the inputs to a few sizes",
    risk="a kernel that was compiled for its shape can be faster",
)
def online_compilation(subject: Subject) -> Hit | None:
    """`aclopCompileAndExecute` calls that are mostly `opCompile`."""
    calls = subject.calls(ACLOP)
    text = "Operators are compiled while the step runs, {count}, for {time}"
    return _slow_launches(subject, arrays.filter(calls, _compiles(subject, calls)), text)


@rule(
    HOST_CALLS,
    fix=f"{_NO_JIT}\ntorch.npu.config.allow_internal_format = False",
    risk="convolutions may then convert their tensors in every call",
)
def aclop_path(subject: Subject) -> Hit | None:
    """PyTorch's other `aclopCompileAndExecute` calls. They compile nothing, but are slow."""
    calls = subject.calls(ACLOP)
    calls = arrays.filter(calls, ~_compiles(subject, calls) & np.bool_(subject.is_pytorch))
    return _slow_launches(subject, calls, "Operators take the slow aclop path {count}, for {time}")
