"""Transfers that take longer than their like."""

import numpy as np

from ..._base import arrays
from ..._base.arrays import Floats, Ints, Mask, ints, matches, span
from ..._base.groups import Groups
from ..._base.intervals import Intervals
from ..._base.wording import counted, duration
from ..._replay import combined
from ..._view import is_transfer, waits_for_ranks
from ..needs import SHAPES, TRANSFERS
from ..rule import Hit, rule
from ..subject import Subject
from ..transfers import Transfers

_ALIGNMENT_BYTES = 512
_FEWEST, _CLEARLY_SLOWER = 4, 1.25
_TIMEOUT_NS = 10**9


@rule(
    TRANSFERS,
    fix="size = -(-size // (512 * world_size)) * 512 * world_size  # pad the buffer, in bytes",
    risk="the padding must be cut off again",
)
def align_collectives(subject: Subject) -> Hit | None:
    """SDMA steps whose size is no multiple of 512 bytes, if they are much slower than aligned ones."""
    steps, own = subject.device.collective_steps, Transfers(subject)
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
    own, kernels = Transfers(subject), subject.kernels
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
    own, steps = Transfers(subject), subject.device.collective_steps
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
    own = Transfers(subject)
    if not len(own.rows):
        return None
    numbers = subject.timeline.meetings.numbers[own.meetings]
    wanted = np.isin(numbers, np.concatenate([peer.once(_retried) for peer in subject.everyone]))
    usual = _medians(own.like("element_count"), own.transfers, ~wanted, 1)
    if not (wanted := wanted & (own.transfers > 3 * usual)).any():
        return None
    text = f"Data was sent again in {counted(int(wanted.sum()), 'collective')}: the transfer took "
    text += f"{duration(own.transfers[wanted].sum())} in place of {duration(usual[wanted].sum())}"
    return Hit(text, int(wanted.sum()), own.with_transfers(wanted, usual[wanted]))
