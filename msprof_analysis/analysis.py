"""Answers about a run, as DataFrames. docs/analysis.md defines every figure.

Each function takes an inventory, its path, or anything that `export` takes. Rows begin with `profile_id`,
`rank` and, but for host calls and clocks, `device_id`. A device whose kernels are unknown has no rows;
`completeness` says why.
"""

import pandas as pd

from ._analysis import attribution as _attribution
from ._analysis import frames as _frames
from ._analysis import limits as _limits
from ._analysis import memory as _memory
from ._analysis import stats as _stats
from ._analysis import time as _time
from ._analysis.frames import for_each_device as _each
from ._analysis.idle import Queues as _Queues
from ._analysis.ranks import clocks as _clocks
from ._analysis.ranks import links as _links
from ._analysis.ranks import stragglers as _stragglers
from ._analysis.ranks import waits as _waits
from ._api import Source as _Source
from ._api import opened as _opened
from ._api import opened_for_analysis as _open
from ._view import device as _device
from ._view import problems as _completeness
from ._view import profile as _rows
from .errors import UsageError as _UsageError

__all__ = [
    "clock_offsets",
    "collective_stats",
    "collective_waits",
    "completeness",
    "host_call_stats",
    "idle_time",
    "kernel_limits",
    "kernel_stats",
    "launch_latency",
    "longest_gaps",
    "memory_holders",
    "memory_peaks",
    "queue_depth",
    "slow_links",
    "stragglers",
    "stream_gaps",
    "time_by_device",
    "time_by_operator",
    "time_by_range",
    "time_by_step",
]


def completeness(source: _Source) -> pd.DataFrame:
    """What the capture lacks, the worst first. It has no rows if nothing is missing."""
    inventory = _opened(source)
    checklist = _completeness.Checklist(inventory)
    for device in _device.devices_of(inventory):
        checklist.add(device)
    return checklist.frame()


def time_by_device(source: _Source) -> pd.DataFrame:
    """Compute, exposed and hidden communication, and free time, from the first kernel to the last."""
    return _frames.for_each_timeline(_open(source), _time.time_by_device)


def time_by_step(source: _Source) -> pd.DataFrame:
    """The same for each step of each device. It has no rows if no steps were marked."""
    return _frames.for_each_timeline(_open(source), _time.time_by_step)


def kernel_stats(source: _Source, by: str = "name") -> pd.DataFrame:
    """Count, total, share, min, median, p95 and max of the kernels, by "type", "name" or "shape"."""
    _check_grouping(by)
    return _each(_open(source), lambda device: _stats.kernel_stats(device, by))


def host_call_stats(source: _Source) -> pd.DataFrame:
    """The same of the host's calls, by level and name."""
    profiles = _rows.profiles_of(_open(source))
    return _frames.stacked(_frames.labelled(p.identity, _stats.host_call_stats(p)) for p in profiles)


def collective_stats(source: _Source) -> pd.DataFrame:
    """The same of the collectives, by type and group, with their bytes and bandwidth where known."""
    return _each(_open(source), _stats.collective_stats)


def idle_time(source: _Source) -> pd.DataFrame:
    """Each device's free time by cause: a late host, waiting for another stream, other tasks, or unknown."""
    return _frames.for_each_timeline(_open(source), lambda device: _Queues(device).idle_time())


def longest_gaps(source: _Source, count: int = 10) -> pd.DataFrame:
    """Each device's longest idle stretches, with the work around them and the host call during them."""
    return _frames.for_each_timeline(_open(source), lambda device: _Queues(device).longest_gaps(count))


def stream_gaps(source: _Source) -> pd.DataFrame:
    """Every gap between the tasks of every stream, with its cause."""
    return _each(_open(source), lambda device: _Queues(device).stream_gaps())


def launch_latency(source: _Source) -> pd.DataFrame:
    """For each stream, how long tasks take from their launch to their start, and the mean queue depth."""
    return _each(_open(source), lambda device: _Queues(device).launch_latency())


def queue_depth(source: _Source) -> pd.DataFrame:
    """For each stream over time, the number of tasks that are launched and not yet started."""
    return _each(_open(source), lambda device: _Queues(device).queue_depth())


def kernel_limits(source: _Source, by: str = "shape") -> pd.DataFrame:
    """Whether cube, vector, scalar or memory transfer limits each kernel, with the ratios that say so."""
    _check_grouping(by)
    return _each(_open(source), lambda device: _limits.kernel_limits(device, by))


def time_by_operator(source: _Source) -> pd.DataFrame:
    """Kernel time by PyTorch operator. The row without an operator is what could not be attributed."""
    return _each(_open(source), _attribution.time_by_operator)


def time_by_range(source: _Source) -> pd.DataFrame:
    """Kernel time by innermost mstx range. The row without a range is what could not be attributed."""
    return _each(_open(source), _attribution.time_by_range)


def memory_peaks(source: _Source) -> pd.DataFrame:
    """The highest value of each measure of memory that was collected, and when it was first reached."""
    return _each(_open(source), _memory.memory_peaks)


def memory_holders(source: _Source) -> pd.DataFrame:
    """Which operators or modules held the memory at those peaks."""
    return _each(_open(source), _memory.memory_holders)


def stragglers(source: _Source) -> pd.DataFrame:
    """The ranks that hold the others up, the latest first. `attrs` has the `verdict` and its `reason`."""
    inventory = _open(source)
    verdict = _stragglers.judge(inventory, _waits.Matching.of(inventory))
    verdict.stragglers.attrs = {"verdict": verdict.outcome, "reason": verdict.reason}
    return verdict.stragglers


def collective_waits(source: _Source) -> pd.DataFrame:
    """Every collective, split into waiting for other ranks and transfer where it could be matched."""
    return _waits.collective_waits(_open(source))


def clock_offsets(source: _Source) -> pd.DataFrame:
    """For each profile, how far its host's clock is ahead, by the ends of matched collectives."""
    inventory = _open(source)
    return _clocks.clock_offsets(inventory, _waits.Matching.of(inventory))


def slow_links(source: _Source) -> pd.DataFrame:
    """The links between ranks that have less than half the bandwidth of others of their type."""
    links = _links.Links()
    for device in _frames.measured_devices(_open(source)):
        links.add(device)
    return links.slow()


def _check_grouping(by: str) -> None:
    if by not in _stats.KERNEL_KEYS:
        raise _UsageError(f"cannot group by {by!r}; the choices are: {', '.join(_stats.KERNEL_KEYS)}")
