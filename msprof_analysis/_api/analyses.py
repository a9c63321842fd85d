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
    """What the capture lacks, the worst first. It has no rows if nothing is missing.

    - `severity`, `kind`, `message`: the problem.
    - `run`, `profile_id`, `rank`, `device_id`, `file`, `count`: where it is and how much it concerns, if that
      applies.
    """
    view = opened(source)
    checks = [check for run in view.runs for own in run.map(_checks) for check in own]
    return frame_of([problem_rows(all_problems(view, checks))])


def time_by_device(source: Source) -> pd.DataFrame:
    """Compute, exposed and hidden communication, and free time, from the first kernel to the last.

    - `start_ns`, `end_ns`, `window_ns`: the window, from the first kernel or collective to the last.
    - `compute_ns`, `communication_ns`: the time in which any kernel runs, and any collective.
    - `exposed_communication_ns`, `hidden_communication_ns`: communication without and with a kernel beside
      it.
    - `free_ns`: the time in which neither runs. It adds up to the window with compute and exposed
      communication.
    """
    return _by_device(source, analysis.time_by_device, is_about_free_time=True)


def time_by_step(source: Source) -> pd.DataFrame:
    """The split of `time_by_device` for each step of each device. Steps that nothing marks are inferred.

    Windows do not overlap, and time between steps is in none. A device's first work opens its window itself.

    - `origin`: `framework` (the table `steps`); `mstx` (the outermost ranges named like `step 3`,
      `train_step` or `iteration`, of the thread that launches the most); `step_trace` (the iterations of the
      graph that runs longest); or `inferred`.
    - `kind`: `step`; `repetition` for a stretch that merely repeats, such as a benchmark's call; `prefill` or
      `decode`; or `kind-1`, `kind-2` and so on for inferred steps that differ otherwise, the most frequent
      first.
    - `period_ns`: from the start of its window to that of the next step; null for the last. Only this has the
      pause after an inferred step.
    - `host_window_ns`: the step as the host passed it. It includes a data loader that precedes the first
      kernel.
    """
    return _by_device(source, analysis.time_by_step, is_about_free_time=True)


def time_by_layer(source: Source) -> pd.DataFrame:
    """Kernel time of each layer, forward and backward, and whether it stands out among its like.

    There is a row for each layer, `direction` and `kind` of step.

    - `layer`: counts from 0 in each pass, so layer 0 of a `backward` pass is the model's last.
    - `block`: the same for layers with the same kernels.
    - `count`, `kernels`: its executions, and the kernels of one.
    - `total_ns`, `share`, `median_ns`: their kernel time, its share of all, and that of one execution.
    - `usual_ns`: the median of the layers with the same block.
    - `stands_out`: whether it exceeds that by a fifth and by 6 median absolute deviations, leaving out
      kernels that wait for other ranks.
    """
    return _by_device(source, analysis.time_by_layer)


def layer_kernels(source: Source) -> pd.DataFrame:
    """The kernels of a typical layer in order, with their median durations.

    There is a row for each `position` in each `block` of `time_by_layer`. `median_ns` is over the layers that
    have lost no kernel.
    """
    return _by_device(source, analysis.layer_kernels)


def time_by_module(source: Source) -> pd.DataFrame:
    """Kernel time as a tree of modules and operators. Backward kernels go to their forward module.

    Rows are depth first, the largest first, and include those below them. Without recorded operators there
    are none.

    - `path`, `name`, `depth`: its place in the tree. A module goes by class and instance, such as `Conv2d_0`.
    - `kind`: `module`; `operator` for a leaf; or `phase` outside any module, such as
      `Optimizer.step#SGD.step`.
    - `count`, `total_ns`, `share`, `forward_ns`, `backward_ns`: of its kernels.
    - `source_line`: the innermost Python frame outside PyTorch and the standard library, for most of their
      time.
    """
    return _by_device(source, analysis.time_by_module)


def kernel_stats(source: Source, by: str = "name") -> pd.DataFrame:
    """Count, total, share and spread of the kernels, by "type", "kernel", "name" or "shape".

    "type" is the operator's and the core's type. "kernel" is the name, but the nodes of a graph, such as
    `/block.0/Gelu` or `MatMul104`, go by their type. "shape" is the name with the shapes, data types and
    formats of the inputs. Kernels that are `on_ai_cpu` have their own rows.

    `total_ns` is the sum of durations, and `share` its part of the device's. `median_ns` and `p95_ns` are
    interpolated linearly.

    A kernel without a name goes by its binary or its task type. Level 0 records no types, so there
    `task_type` is the one that the host submitted, and `op_type` comes from the name: `Transpose` from
    `aclnnCat_TransposeAiCore_Transpose`, `Mul` from the binary `Mul_<hash>_high_performance_210000000`, and
    else the whole name.

    Unlike msprof's `op_statistic`, this counts kernels that straddle the collection's start or have no
    description, and not the AI CPU part of a fused collective.
    """
    _check_grouping(by)
    return _by_device(source, lambda device: analysis.kernel_stats(device, by))


def host_call_stats(source: Source) -> pd.DataFrame:
    """Count, total, share and spread of the host's calls, by level and name.

    The levels nest, so `share` is of the call's own `level`.
    """
    return _by_run(with_warning(opened(source)), lambda run: run.map(_host_call_stats))


def collective_stats(source: Source) -> pd.DataFrame:
    """Count, total, share and spread of the collectives by type and group, with their bytes and bandwidth.

    - `exposed_ns`: the part of their durations in which no kernel runs.
    - `waiting_ns`, `transfer_ns`: as in `collective_waits`, but null without the collectives' steps.
    - `size_bytes`, `bandwidth_bytes_per_s`: elements times element size, and that over the transfer alone.
    - `link_bytes_per_s`: the bytes of the steps that move data over their durations, RDMA apart. It is the
      speed of one link, of which a collective uses several at once.
    """
    return _by_device(source, analysis.collective_stats)


def idle_time(source: Source) -> pd.DataFrame:
    """Each device's free time by cause: a late host, waiting for another stream, other tasks, or unknown.

    `free_ns` is the sum of `host_ns`, `wait_ns` and `unknown_ns`, as in `stream_gaps`, and of
    `other_tasks_ns`, in which copies and the like run. `profiler_ns` is a part of `unknown_ns`.
    """
    return _by_device(source, lambda device: Queues(device).idle_time(), is_about_free_time=True)


def longest_gaps(source: Source, count: int = 10) -> pd.DataFrame:
    """Each device's longest idle stretches, with the work around them and the host call during them.

    No work runs on any stream in these. Beside the columns of `stream_gaps` there are:

    - `before`, `after`: the work on either side.
    - `host_call`, `host_call_ns`: the call that covers the most of the gap, and how much.
    """
    if not isinstance(count, Integral) or count < 0:
        raise UsageError(f"count takes a whole number that is not negative, not {count!r}")
    return _by_device(source, lambda device: Queues(device).longest_gaps(count), is_about_free_time=True)


def stream_gaps(source: Source) -> pd.DataFrame:
    """Every gap between the tasks of every stream, with its cause.

    Waits and bookkeeping, such as event records, are no work and end no gap.

    - `wait_ns`: a wait for an event or a notification runs on the stream.
    - `host_ns`: of the rest, if the next launch ended after the gap began, the time until 100 µs after it.
    - `unknown_ns`: what is left. It includes `profiler_ns`, the profiler's own pause, which is taken off
      first.
    - `cause`: the largest of `host`, `wait` and `unknown`.
    """
    return _by_device(source, lambda device: Queues(device).stream_gaps())


def launch_latency(source: Source) -> pd.DataFrame:
    """For each stream, how long tasks take from their launch to their start, and the mean queue depth.

    Times count from the start of the host's call; without one, from the host's record of the task; for a task
    of a graph, from the launch of the graph's latest execution. `mean_depth` is their sum over the stream's
    lifetime.
    """
    return _by_device(source, lambda device: Queues(device).launch_latency())


def queue_depth(source: Source) -> pd.DataFrame:
    """For each stream over time, the number of tasks that are launched and not yet started.

    There is a row for each `timestamp_ns` at which the `depth` changes.
    """
    return _by_device(source, lambda device: Queues(device).queue_depth())


def kernel_limits(source: Source, by: str = "shape") -> pd.DataFrame:
    """Whether cube, vector, scalar or memory transfer limits each kernel, with the ratios that say so.

    `by` is as in `kernel_stats`. The figures are null without the counters of pipe utilisation.

    - `mac_ratio` and the others: the share of cycles in which that pipe was busy, weighted by duration. A MIX
      kernel has the higher of its two kinds of cores. A kind that runs for under 80% of both the other's time
      and the duration counts by that share: 95% busy for a tenth of the time gives 9.5%.
    - `limit`, `limit_ratio`: the busiest, and its share. It is `cube` (`mac`), `vector` (`vec`), `scalar` or
      `memory`: `mte2` (loads), `mte3` and `fixpipe` (stores), and `mte1` (within the core).
      `cube_utilization_percent` plays no part, since it can be high without any multiplication.
    - `counted_ns`: the time of the executions that have counters. Counters are left out as impossible if
      their core time exceeds three times the duration by 5 µs.
    - `waits_for_ranks`: such a kernel only polls, and has no limit.
    """
    _check_grouping(by)
    return _by_device(source, lambda device: analysis.kernel_limits(device, by))


def block_balance(source: Source) -> pd.DataFrame:
    """For a result of `msprof op`, how evenly the blocks of each kernel share its work.

    There is a row for each kernel, `block_num` and kind of `core`, from the launch of median duration.

    - `launches`, `total_ns`: of all launches. `task_id` and `duration_ns` are of that one.
    - `blocks`, `min_ns`, `median_ns`, `mean_ns`, `max_ns`, `longest_block_id`: of its blocks.
    - `balance_ratio`: the mean block over the longest.
    - `idle_blocks`: those that take under 5% of the longest.
    """
    return _by_device(source, analysis.block_balance)


def roofline(source: Source, chip: str | None = None) -> pd.DataFrame:
    """FLOPs and bytes by shape against the peaks, the most wasteful first. `chip` is such as "910B2".

    `chip` may be in any case, with or without "Ascend"; the error for an unknown one lists all. It sets the
    bandwidth, and the cores and frequency where the capture lacks them. The view `kernels` knows no `chip`,
    so it can keep FLOPs that this one disproves. Sums and rates are of the calls for which they are known.

    - `count`, `total_ns`: all calls of that type and inputs.
    - `flops`, `bytes`, `flops_per_s`, `bytes_per_s`, `flops_per_byte`: their work, and its quotients.
      `bytes_per_s` can exceed the memory's bandwidth, since L2 serves recent tensors.
    - `peak_flops_per_s`, `peak_share`: the peak for the first operand's type, and the share of it that is
      reached. Where HF32 is not recorded, convolutions are taken to use it and matmuls not.
    - `bound`: `memory` if the bytes at the bandwidth take longer than the FLOPs at the peak, or if the kernel
      does not use the cube; else `compute`.
    - `wasted_ns`: the duration beyond the longest of the FLOPs at 85% of the peak, the bytes at 75% of the
      bandwidth, and 1 µs. It is null for kernels that wait for other ranks or run on the DSA.
    """
    analysis.check_chip(chip)
    return _by_device(
        source, lambda device: analysis.Roofline(device, chip).shapes(np.ones(len(device.kernels), np.bool_))
    )


def time_by_operator(source: Source) -> pd.DataFrame:
    """Kernel time by PyTorch operator. The row without an operator is what could not be attributed.

    The `operator` is the innermost with a namespace, such as `aten::mm`, around the launch.
    """
    return _by_device(source, analysis.time_by_operator)


def time_by_range(source: Source) -> pd.DataFrame:
    """Kernel time by innermost mstx range. The row without a range is what could not be attributed.

    A range that was timed on the kernel's stream counts first. Otherwise it is the one that holds the
    operator or the launch, on the same thread if that has ranges.
    """
    return _by_device(source, analysis.time_by_range)


def memory_peaks(source: Source) -> pd.DataFrame:
    """The highest value of each measure of memory that was collected, and when it was first reached.

    - `allocated`, `reserved`: held by tensors in the pools of PyTorch and the graph engine, and reserved by
      those.
    - `process`, `device`: samples of the profiled process, and of all. A peak between two samples is missed.
    - `graph_engine`: allocated in the graph engine's pool.
    """
    return _by_device(source, analysis.memory_peaks)


def memory_holders(source: Source) -> pd.DataFrame:
    """Which operators or modules held the memory at its peaks.

    For `allocated` and `graph_engine`, a `holder` is an operator whose blocks were live. For `process` it is
    a module, by its nearest sample. The row without one is what no record explains, such as weights from
    before the collection.
    """
    return _by_device(source, analysis.memory_holders)


def stragglers(source: Source) -> pd.DataFrame:
    """The ranks that hold the others up, the latest first. `attrs` has the `verdict` and its `reason`.

    Each run is judged alone, with all its ranks; of several, `attrs` has the gravest verdict.

    - `in_input`: false for a rank that is only known from the others' waits. It has no device, parts or
      cause. If its `rank` in the job is unknown, `group_name` and `remote_rank` say who it is.
    - `late_ns`, `longest_ns`: the sum and the largest of its `late_ns` in `collective_waits`. Delay that
      holds up two groups counts in both.
    - `times_last`, `collectives`: at how many of its matched collectives it was late, and their number.
    - `inherited_ns`, `computing_ns`, `idle_ns`: the parts of `late_ns` that it spent in other communication,
      computing, and neither. Each is since the group's previous collective, and beyond the others' median.
    - `cause`: `computing` if that exceeds `idle_ns`; else `host` if late launches are most of its free time,
      and `idle` if not. It is `unknown`, and both parts are null, if it or all the others lack their kernels.
    - `window_ns`: as in `time_by_device`.
    """
    view = _with_ranks(source)
    verdicts = {run.label: analysis.judge(run, analysis.Matching.of(run)) for run in view.runs}
    frame = frame_of([verdict.stragglers for verdict in verdicts.values()])
    frame.attrs.update(analysis.overall(verdicts).items())
    return frame


def pipeline_stages(source: Source) -> pd.DataFrame:
    """The stage of each device that is in a pipeline, and how long it computes and waits.

    Ranks that all send and receive in the same order are a ring, as in context parallelism, and no pipeline.

    - `stage`: its place in the recorded group `pp`, if `is_declared`. Otherwise that among the ranks that
      sends and receives connect, if those are exposed for 2% of a window; a missing stage then shifts the
      numbers.
    - `compute_ns`: without the kernels that wait for other ranks.
    - `waiting_ns`: the bubble, which is the sends and receives that compute does not hide.
    - `window_ns`, `exposed_communication_ns`, `free_ns`: as in `time_by_device`.
    - `steps`, `step_compute_ns`: its steps, and the kernel time of the median one.
    - `sends_and_receives`, `is_cut`: their number, and whether they or the selected time show a cut in a
      step.
    """

    def of_run(run: Run) -> list[pa.RecordBatch]:
        matching = analysis.Matching.of(run)
        return [analysis.only_selected(run, analysis.device_stages(matching.stages, matching.sends))]

    return _by_run(_measured(source), of_run)


def collective_waits(source: Source) -> pd.DataFrame:
    """Every collective, split into waiting for other ranks and transfer where its steps or its peers tell.

    - `transfer_ns`: the time in which its steps move data, with pauses of up to 100 µs. An RDMA step only
      starts its transfer, so it counts until the end. Without steps, as at level 0 and in a CSV, it is the
      shortest duration among the matched ranks, which includes waiting for ranks outside the input.
    - `waiting_ns`: the rest of `duration_ns`.
    - `remote_rank`: the rank within the group that its longest wait was for.
    - `matched_ranks`: on how many ranks it was found, its own included; null if on no other.
    - `late_ns`: for the rank with the shortest duration, the median of the others' durations less its own,
      unless it then waited for a rank outside the input; else 0.
    - `is_point_to_point`: sends and receives are never matched, since a long one may as well be a bubble.
    """
    return _by_run(_with_ranks(source), analysis.collective_waits)


def clock_offsets(source: Source) -> pd.DataFrame:
    """For each profile, how far its host's clock is ahead, by the ends of matched collectives.

    `offset_ns` is the median lead of `host` over `reference`, the host with the lowest rank among those that
    collectives connect it with; null without any. It ignores drift, and is no better than collectives end
    together: some tens of microseconds on the reference captures. Stored times stay as captured.
    """
    return _by_run(_with_ranks(source), lambda run: [analysis.clock_offsets(run)])


def slow_links(source: Source) -> pd.DataFrame:
    """The links between ranks that have less than half the bandwidth of others of their type.

    A link is 3 or more transfers of at least 1 MiB with one peer, group and `link_type`, and it takes 3 links
    of a type to compare. A rank without `comm_steps` has its links from `comm_links`, where 2 collectives
    will do. Those have no times, so a selection by time leaves them out.

    - `remote_rank`, `peer_rank`: the other side's rank within the group; and in the job, if it is in the
      input.
    - `count`, `size_bytes`: the transfers, and their total size.
    - `bandwidth_bytes_per_s`: the median of their recorded bandwidths, or else, except for RDMA, of size over
      duration.
    - `usual_bytes_per_s`, `bandwidth_ratio`: the median of the other links of that type, and this one's over
      that.
    """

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
