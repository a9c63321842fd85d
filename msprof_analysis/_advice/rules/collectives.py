"""Transfers that nothing hides, or that are slow. Waiting for a rank is no part of them."""

import numpy as np

from ..._base import arrays
from ..._base.arrays import MISSING, Floats, Ints, Mask, ints, matches, span
from ..._base.groups import Groups
from ..._base.index import NO_ROW, previous_in_group
from ..._base.intervals import Intervals
from ..._base.wording import counted, duration
from ..._replay import Edit, combined
from ..._view import is_transfer, waits_for_ranks
from ..needs import SHAPES, TRANSFERS
from ..rule import Hit, rule
from ..subject import Subject

_REDUCTIONS = "(?i)allreduce|reducescatter"
_FEWEST = 4
_BUCKETS = 8
_SMALL_ELEMENTS, _SMALL_NS = 2**18, 200_000
_ALIGNMENT_BYTES = 512
_CLEARLY_SLOWER = 1.25
_TIMEOUT_NS = 10**9


class _Collectives:
    """The analysed ones whose transfer is known, in order of their start."""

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

    def runs(self, wanted: Mask) -> Ints:
        """A number shared by wanted ones of a kind that follow each other with no cube kernel between."""
        subject, places = self._subject, np.flatnonzero(wanted)
        is_cube = subject.sequence.has("MatMul", "BatchMatMul", "Attention", "Backward")
        begun = np.searchsorted(ints(subject.kernels["start_ns"])[is_cube], self.starts[places])
        keys = arrays.batch_of(
            kind=self.like("data_type").of_row[places],
            begun=begun,
            step=subject.device.step_rows(arrays.take(self.rows, places)),
        )
        return Groups(keys, keys.schema.names).of_row

    def with_transfers(self, wanted: Ints | Mask, ns: Floats | Ints) -> Edit:
        return self._subject.timeline.with_costs(self.nodes[wanted], ns)


@rule(
    TRANSFERS,
    fix="model = DistributedDataParallel(model, bucket_cap_mb=100)  # reduces during the backward pass\n"
    "# In Megatron: --overlap-grad-reduce",
    risk="transfers and kernels then share the memory's bandwidth",
)
def overlap_collectives(subject: Subject) -> Hit | None:
    """Gradients are reduced only after the backward pass, in at most two bursts a step.

    All but the last bucket can hide behind two thirds of the compute. A single one is taken to be split in 8.
    """
    own, device = _Collectives(subject), subject.device
    launched = np.maximum.accumulate(np.append(MISSING, device.kernel_launches.ends))
    begun = np.searchsorted(ints(subject.kernels["start_ns"]), own.ends)
    # One that overlaps already has kernels beside it, or before it, that were launched after it.
    is_blocking = launched[begun] <= subject.timeline.tasks.launch_ends[own.places]
    is_blocking &= 20 * device.whole.compute.covered(own.starts, own.ends) < own.ends - own.starts
    is_last = _follows_the_backward_pass(subject, own)
    wanted = matches(own.rows["op_name"], _REDUCTIONS) & is_last & (own.transfers > _SMALL_NS)
    if not subject.trains or not wanted.any() or not is_blocking[wanted].all():
        return None
    runs, transfers = own.runs(wanted), own.transfers[wanted]
    counts, totals, last = np.bincount(runs), np.bincount(runs, transfers), np.zeros(runs.max() + 1)
    last[runs] = transfers
    hidden = totals - np.where(counts > 1, last, totals / _BUCKETS)
    hidden = np.minimum(hidden, 2 / 3 * device.own_compute.length / len(counts))
    text = f"Gradients are reduced only after the backward pass: {duration(totals.sum())} of transfer in "
    text += f"{counted(len(runs), 'collective')}, with no kernel beside them"
    return Hit(
        text, len(runs), own.with_transfers(wanted, transfers * (1 - hidden / totals)[runs]), is_bound=True
    )


def _follows_the_backward_pass(subject: Subject, own: _Collectives) -> Mask:
    """Whether it begins after the last cube kernel of its step, in a group that has none before that."""
    is_cube = subject.sequence.has("MatMul", "BatchMatMul", "Attention", "Backward") & subject.is_analysed
    steps, last = subject.device.kernel_step_rows + 1, np.zeros(len(subject.device.marks) + 1, np.int64)
    np.maximum.at(last, steps[is_cube], ints(subject.kernels["start_ns"])[is_cube])
    last = last[subject.device.step_rows(own.rows) + 1]
    is_after, groups = (own.starts > last) & (last > 0), own.like().of_row
    found: Mask = is_after & ~np.isin(groups, groups[~is_after & (own.transfers > _SMALL_NS)])
    return found


@rule(
    TRANSFERS,
    fix="flat = torch.cat([tensor.view(-1) for tensor in tensors])\n"
    "torch.distributed.all_reduce(flat)  # one call for all; for DDP, raise bucket_cap_mb",
    risk="only if none of them needs the result of another",
)
def merge_collectives(subject: Subject) -> Hit | None:
    """Four or more small collectives in a row. Each but the last saves the shortest transfer seen."""
    own = _Collectives(subject)
    counts = ints(own.rows["element_count"])
    wanted = (own.transfers < _SMALL_NS) & (counts < _SMALL_ELEMENTS)
    wanted &= ~matches(own.rows["op_name"], "(?i)send|rec")
    runs, places = own.runs(wanted), np.flatnonzero(wanted)
    is_long = np.bincount(runs)[runs] >= _FEWEST
    if not is_long.any():
        return None
    earlier = previous_in_group(runs)[is_long]
    merged, timeline = places[earlier[earlier != NO_ROW]], subject.timeline
    edit = timeline.without(own.places[merged])
    excess = own.transfers[merged] - own.transfers[places[is_long]].min()
    edit[own.nodes[merged]] = excess / own.transfers[merged].clip(min=1)
    text = f"{counted(int(is_long.sum()), 'small collective')} follow each other in "
    text += f"{counted(len(np.unique(runs[is_long])), 'run')}, and each costs its latency"
    return Hit(text, int(is_long.sum()), edit)


@rule(
    TRANSFERS,
    fix="size = -(-size // (512 * world_size)) * 512 * world_size  # pad the buffer, in bytes",
    risk="the padding must be cut off again",
)
def align_collectives(subject: Subject) -> Hit | None:
    """SDMA steps whose size is no multiple of 512 bytes, if they are much slower than aligned ones."""
    steps, own = subject.device.collective_steps, _Collectives(subject)
    steps = arrays.filter(steps, is_transfer(steps) & matches(steps["transport_type"], "SDMA"))
    sizes, (starts, ends) = ints(steps["size_bytes"]), span(steps)
    like = Groups(
        arrays.with_columns(steps, scale=np.rint(np.log2(sizes) / 2)), ["step_type", "link_type", "scale"]
    )
    is_aligned = sizes % _ALIGNMENT_BYTES == 0
    aligned_ns, aligned_bytes = (like.sums(np.where(is_aligned, part, 0)) for part in (ends - starts, sizes))
    usual = (sizes * arrays.share_of(aligned_ns, aligned_bytes)[like.of_row]).astype(np.int64)
    slower = like.sums(np.where(is_aligned, 0, ends - starts)) > _CLEARLY_SLOWER * like.sums(
        np.where(is_aligned, 0, usual)
    )
    if not (is_slow := ~is_aligned & (usual > 0) & slower[like.of_row]).any():
        return None
    before, after = (Intervals.of(starts, until) for until in (ends, np.where(is_slow, starts + usual, ends)))
    saved = (before.covered(own.starts, own.ends) - after.covered(own.starts, own.ends)).clip(
        0, own.transfers
    )
    ratio = (ends - starts)[is_slow].sum() / usual[is_slow].sum()
    text = f"{counted(int(is_slow.sum()), 'transfer')} of no multiple of 512 bytes take "
    text += f"{ratio:.1f} times as long"
    return Hit(
        f"{text} as aligned ones",
        int(is_slow.sum()),
        own.with_transfers(saved > 0, (own.transfers - saved)[saved > 0]),
    )


def _medians(groups: Groups, values: Ints, wanted: Mask, fewest: int) -> Floats:
    """For each row, the median of its group's wanted values; NaN if they are too few."""
    own = Groups(arrays.batch_of(number=groups.of_row[wanted]), ["number"])
    medians = np.full(len(groups.counts), np.nan)
    medians[ints(own.keys["number"])] = np.where(
        own.counts >= fewest, own.quantile(own.sorted(values[wanted]), 0.5), np.nan
    )
    return medians[groups.of_row]


def _when_alone(groups: Groups, durations: Ints, shared_ns: Ints) -> Floats:
    """For those that ran beside other work, and clearly slower for it, the usual duration; else NaN."""
    is_beside = 2 * shared_ns > durations
    alone, beside = (_medians(groups, durations, own, _FEWEST) for own in (shared_ns == 0, is_beside))
    return np.where((shared_ns > 0) & (beside > _CLEARLY_SLOWER * alone) & (durations > alone), alone, np.nan)


@rule(
    TRANSFERS,
    SHAPES,
    fix="model = DistributedDataParallel(model, bucket_cap_mb=200)  # try other sizes, to move the\n"
    "# transfers beside kernels that need less memory bandwidth",
    risk="the overlap usually still gains more than it costs",
)
def bandwidth_contention(subject: Subject) -> Hit | None:
    """Kernels of one shape are much slower beside a transfer than alone; or transfers beside kernels."""
    own, kernels = _Collectives(subject), subject.kernels
    if not len(own.rows):
        return None
    moving = Intervals.of(own.ends - own.transfers, own.ends).covered(*span(kernels))
    usual = _when_alone(Groups(kernels, ["op_name", "input_shapes"]), subject.durations, moving)
    rows = (
        ~np.isnan(usual)
        & subject.is_analysed
        & ~waits_for_ranks(kernels)
        & ~arrays.is_null(kernels["input_shapes"])
    )
    computing = subject.device.whole.compute.covered(own.ends - own.transfers, own.ends)
    transfers = _when_alone(own.like("element_count"), own.transfers, computing)
    slowed = ~np.isnan(transfers) & ~arrays.is_null(own.rows["element_count"])
    if not rows.any() and not slowed.any():
        return None
    parts = [
        counted(int(mask.sum()), noun)
        for mask, noun in ((rows, "kernel"), (slowed, "transfer"))
        if mask.any()
    ]
    lost = (subject.durations - usual)[rows].sum() + (own.transfers - transfers)[slowed].sum()
    text = (
        f"Where kernels and transfers overlap, {' and '.join(parts)} take {duration(lost)} longer than alone"
    )
    edit = combined(
        [subject.with_durations(rows, usual[rows]), own.with_transfers(slowed, transfers[slowed])]
    )
    return Hit(text, int(rows.sum() + slowed.sum()), edit, rows, is_bound=True)


def _retried(subject: Subject) -> Ints:
    """The meetings that were retried, or had an RDMA transfer of seconds."""
    own, steps = _Collectives(subject), subject.device.collective_steps
    steps = arrays.filter(steps, is_transfer(steps) & matches(steps["transport_type"], "RDMA|ROCE"))
    has_rdma = Intervals.of(ints(steps["start_ns"]), ints(steps["end_ns"]) + 1).overlaps(own.starts, own.ends)
    is_retried = arrays.bools(own.rows["retried"]) | (has_rdma & (own.transfers > _TIMEOUT_NS))
    return subject.timeline.meetings.numbers[own.meetings[is_retried]]


@rule(
    TRANSFERS,
    fix="hccn_tool -i 0 -stat -g  # on each node: retried packets and errors of a device's link\n"
    "# HCCL_RDMA_TC and HCCL_RDMA_SL must match the switches' flow control.",
    risk="a rare timeout weighs more in a short capture than in the job",
)
def retransmission(subject: Subject) -> Hit | None:
    """A collective was retried, or has an RDMA transfer of seconds, and took far longer than its like."""
    own = _Collectives(subject)
    if not (own.transfers > _SMALL_NS).any():
        return None
    numbers = subject.timeline.meetings.numbers[own.meetings]
    wanted = np.isin(numbers, np.concatenate([_retried(peer) for peer in subject.everyone]))
    usual = _medians(own.like("element_count"), own.transfers, ~wanted, 1)
    if not (wanted := wanted & (own.transfers > 3 * usual)).any():
        return None
    text = f"Data was sent again in {counted(int(wanted.sum()), 'collective')}: the transfer took "
    text += f"{duration(own.transfers[wanted].sum())} in place of {duration(usual[wanted].sum())}"
    return Hit(text, int(wanted.sum()), own.with_transfers(wanted, usual[wanted]))
