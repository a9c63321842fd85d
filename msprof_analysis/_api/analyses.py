"""Each analysis as a function from a source to a DataFrame. `msprof_analysis.analysis` offers them."""

import warnings
from collections.abc import Callable
from numbers import Integral

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import _analysis as analysis
from .._analysis import Queues, labelled
from .._base.records import frame_of
from .._view import (
    LACKS_COLLECTIVES,
    Device,
    DeviceCheck,
    Profile,
    Run,
    View,
    all_problems,
    check_device,
    lacks_collectives,
    problem_rows,
)
from ..errors import CaptureWarning, InputError, UsageError
from .opening import Source, opened, with_warning


def completeness(source: Source) -> pd.DataFrame:
    """What the capture lacks, the worst first. It has no rows if nothing is missing."""
    view = opened(source)
    checks = [check for run in view.runs for own in run.map(_checks) for check in own]
    return frame_of([problem_rows(all_problems(view, checks))])


def time_by_device(source: Source) -> pd.DataFrame:
    """Compute, exposed and hidden communication, and free time, from the first kernel to the last."""
    return _by_device(source, analysis.time_by_device, is_about_free_time=True)


def time_by_step(source: Source) -> pd.DataFrame:
    """The same for each step of each device. Steps that nothing marks are inferred."""
    return _by_device(source, analysis.time_by_step, is_about_free_time=True)


def time_by_layer(source: Source) -> pd.DataFrame:
    """Kernel time of each layer, forward and backward, and whether it stands out among its like."""
    return _by_device(source, analysis.time_by_layer)


def layer_kernels(source: Source) -> pd.DataFrame:
    """The kernels of a typical layer in order, with their median durations."""
    return _by_device(source, analysis.layer_kernels)


def time_by_module(source: Source) -> pd.DataFrame:
    """Kernel time as a tree of modules and operators. Backward kernels go to their forward module."""
    return _by_device(source, analysis.time_by_module)


def kernel_stats(source: Source, by: str = "name") -> pd.DataFrame:
    """Count, total, share and spread of the kernels, by "type", "kernel", "name" or "shape"."""
    _check_grouping(by)
    return _by_device(source, lambda device: analysis.kernel_stats(device, by))


def host_call_stats(source: Source) -> pd.DataFrame:
    """The same of the host's calls, by level and name."""
    return _by_run(with_warning(opened(source)), lambda run: run.map(_host_call_stats))


def collective_stats(source: Source) -> pd.DataFrame:
    """The same of the collectives, by type and group, with their bytes and bandwidth where known."""
    return _by_device(source, analysis.collective_stats)


def idle_time(source: Source) -> pd.DataFrame:
    """Each device's free time by cause: a late host, waiting for another stream, other tasks, or unknown."""
    return _by_device(source, lambda device: Queues(device).idle_time(), is_about_free_time=True)


def longest_gaps(source: Source, count: int = 10) -> pd.DataFrame:
    """Each device's longest idle stretches, with the work around them and the host call during them."""
    if not isinstance(count, Integral) or count < 0:
        raise UsageError(f"count takes a whole number that is not negative, not {count!r}")
    return _by_device(source, lambda device: Queues(device).longest_gaps(count), is_about_free_time=True)


def stream_gaps(source: Source) -> pd.DataFrame:
    """Every gap between the tasks of every stream, with its cause."""
    return _by_device(source, lambda device: Queues(device).stream_gaps())


def launch_latency(source: Source) -> pd.DataFrame:
    """For each stream, how long tasks take from their launch to their start, and the mean queue depth."""
    return _by_device(source, lambda device: Queues(device).launch_latency())


def queue_depth(source: Source) -> pd.DataFrame:
    """For each stream over time, the number of tasks that are launched and not yet started."""
    return _by_device(source, lambda device: Queues(device).queue_depth())


def kernel_limits(source: Source, by: str = "shape") -> pd.DataFrame:
    """Whether cube, vector, scalar or memory transfer limits each kernel, with the ratios that say so."""
    _check_grouping(by)
    return _by_device(source, lambda device: analysis.kernel_limits(device, by))


def block_balance(source: Source) -> pd.DataFrame:
    """For a result of `msprof op`, how evenly the blocks of each kernel share its work."""
    return _by_device(source, analysis.block_balance)


def roofline(source: Source, chip: str | None = None) -> pd.DataFrame:
    """FLOPs and bytes by shape against the peaks, the most wasteful first. `chip` is such as "910B2"."""
    analysis.check_chip(chip)
    return _by_device(
        source, lambda device: analysis.Roofline(device, chip).shapes(np.ones(len(device.kernels), np.bool_))
    )


def time_by_operator(source: Source) -> pd.DataFrame:
    """Kernel time by PyTorch operator. The row without an operator is what could not be attributed."""
    return _by_device(source, analysis.time_by_operator)


def time_by_range(source: Source) -> pd.DataFrame:
    """Kernel time by innermost mstx range. The row without a range is what could not be attributed."""
    return _by_device(source, analysis.time_by_range)


def memory_peaks(source: Source) -> pd.DataFrame:
    """The highest value of each measure of memory that was collected, and when it was first reached."""
    return _by_device(source, analysis.memory_peaks)


def memory_holders(source: Source) -> pd.DataFrame:
    """Which operators or modules held the memory at those peaks."""
    return _by_device(source, analysis.memory_holders)


def stragglers(source: Source) -> pd.DataFrame:
    """The ranks that hold the others up, the latest first. `attrs` has the `verdict` and its `reason`."""
    view = _with_ranks(source)
    verdicts = {run.label: analysis.judge(run, analysis.Matching.of(run)) for run in view.runs}
    frame = frame_of([verdict.stragglers for verdict in verdicts.values()])
    frame.attrs.update(analysis.overall(verdicts).items())
    return frame


def pipeline_stages(source: Source) -> pd.DataFrame:
    """The stage of each device that is in a pipeline, and how long it computes and waits."""

    def of_run(run: Run) -> list[pa.RecordBatch]:
        matching = analysis.Matching.of(run)
        return [analysis.only_selected(run, analysis.device_stages(matching.stages, matching.sends))]

    return _by_run(_measured(source), of_run)


def collective_waits(source: Source) -> pd.DataFrame:
    """Every collective, split into waiting for other ranks and transfer where its steps or its peers tell."""
    return _by_run(_with_ranks(source), analysis.collective_waits)


def clock_offsets(source: Source) -> pd.DataFrame:
    """For each profile, how far its host's clock is ahead, by the ends of matched collectives."""
    return _by_run(_with_ranks(source), lambda run: [analysis.clock_offsets(run)])


def slow_links(source: Source) -> pd.DataFrame:
    """The links between ranks that have less than half the bandwidth of others of their type."""

    def of_run(run: Run) -> list[pa.RecordBatch]:
        links = analysis.map_participants(run, analysis.links_of)
        return [analysis.only_selected(run, analysis.slow_links(links))]

    return _by_run(_with_ranks(source), of_run)


def _check_grouping(by: str) -> None:
    if by not in list(analysis.KERNEL_KEYS):
        raise UsageError(f"cannot group by {by!r}; the choices are: {', '.join(analysis.KERNEL_KEYS)}")


def _checks(profile: Profile) -> list[DeviceCheck]:
    return [check_device(device) for device in profile.devices()]


def _host_call_stats(profile: Profile) -> pa.RecordBatch:
    return labelled(profile.identity, analysis.host_call_stats(profile)).drop_columns("device_id")


def _with_ranks(source: Source) -> View:
    """A rank takes part by its collectives, with or without kernels."""
    view = with_warning(opened(source))
    has_any = any(any(own.participants()) for run in view.runs for own in run.profiles())
    return view if has_any else _with_kernels(view)


def _measured(source: Source) -> View:
    return _with_kernels(with_warning(opened(source)))


def _with_kernels(view: View) -> View:
    if not any(device.is_measured for run in view.runs for own in run.profiles() for device in own.devices()):
        inputs = ", ".join(str(inventory.input or inventory.path) for inventory in view.inventories)
        raise InputError(f"{inputs}: no device has a table of kernels (ops) to analyse")
    return view


def _by_device(
    source: Source, analyse: Callable[[Device], pa.RecordBatch], is_about_free_time: bool = False
) -> pd.DataFrame:
    view = _measured(source)
    if is_about_free_time and any(lacks_collectives(own) for run in view.runs for own in run.selected):
        warnings.warn(LACKS_COLLECTIVES, CaptureWarning, stacklevel=3)
    return _by_run(
        view, lambda run: analysis.map_devices(run, lambda own: labelled(own.identity, analyse(own)))
    )


def _by_run(view: View, analyse: Callable[[Run], list[pa.RecordBatch]]) -> pd.DataFrame:
    return frame_of([rows for run in view.runs for rows in analyse(run)])
