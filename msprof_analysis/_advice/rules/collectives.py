"""Transfers that nothing hides. Waiting for a rank is no part of them."""

import numpy as np

from ..._base.arrays import Ints, Mask, ints, matches
from ..._base.wording import counted, duration
from ..._view import waits_for_ranks
from ..needs import TRANSFERS
from ..rule import Hit, rule
from ..subject import Subject
from ..transfers import Transfers

_REDUCTIONS = "(?i)allreduce|reducescatter"
_FEWEST = 4
_BUCKETS, _TILES = 8, 4
_SMALL_ELEMENTS, _SMALL_NS = 2**18, 200_000
_LITTLE_WORK_NS = 20_000


@rule(
    TRANSFERS,
    fix="model = DistributedDataParallel(model, bucket_cap_mb=100)  # reduces during the backward pass\n"
    "# In Megatron: --overlap-grad-reduce",
    risk="transfers and kernels then share the memory's bandwidth",
)
def overlap_collectives(subject: Subject) -> Hit | None:
    """Gradients are reduced only after the backward pass.

    All but the last bucket can hide behind two thirds of the compute. A single one is taken to be split in 8.
    """
    own = Transfers(subject)
    wanted = matches(own.rows["op_name"], _REDUCTIONS) & (own.transfers > _SMALL_NS)
    if not wanted.any() or not subject.trains:
        return None
    steps = subject.device.step_rows(own.rows) + 1
    wanted &= _follows_the_backward_pass(subject, own, steps)
    if not wanted.any() or not own.is_blocking[wanted].all():
        return None
    (_, steps), transfers = np.unique(steps[wanted], return_inverse=True), own.transfers[wanted]
    counts, totals, last = np.bincount(steps), np.bincount(steps, transfers), np.zeros(steps.max() + 1)
    last[steps] = transfers
    hidden = totals - np.where(counts > 1, last, totals / _BUCKETS)
    hidden = np.minimum(hidden, 2 / 3 * subject.device.own_compute.length / len(counts))
    text = f"Gradients are reduced only after the backward pass: {duration(totals.sum())} of transfer in "
    text += f"{counted(len(steps), 'collective')}, with no kernel beside them"
    edit = own.with_transfers(wanted, transfers * (1 - hidden / totals)[steps])
    return Hit(text, len(steps), edit, is_bound=True)


def _follows_the_backward_pass(subject: Subject, own: Transfers, steps: Ints) -> Mask:
    """Whether it begins after the last cube kernel of its step, in a group that has none before that."""
    is_cube = subject.sequence.has("MatMul", "BatchMatMul", "Attention", "Backward") & subject.is_analysed
    last = np.zeros(len(subject.device.marks) + 1, np.int64)
    np.maximum.at(
        last, subject.device.kernel_step_rows[is_cube] + 1, ints(subject.kernels["start_ns"])[is_cube]
    )
    is_after, groups = (own.starts > last[steps]) & (last[steps] > 0), own.like().of_row
    found: Mask = is_after & ~np.isin(groups, groups[~is_after & (own.transfers > _SMALL_NS)])
    return found


@rule(
    TRANSFERS,
    fix='hcom = group._get_backend(torch.device("npu")).get_hccl_comm_name(rank)\n'
    "y = torch_npu.npu_mm_all_reduce_base(x, weight.t(), hcom)  # in MindSpeed: --use-ascend-mc2",
    risk="only for the ranks of one server; small matmuls get slower",
)
def fuse_matmul_collective(subject: Subject) -> Hit | None:
    """A long reduction follows a matmul at once, with no kernel beside it, as in tensor parallelism.

    Fused, they are taken to work on four tiles, so that three quarters of the shorter one are hidden.
    """
    own, kernels = Transfers(subject), subject.kernels
    wanted = matches(own.rows["op_name"], _REDUCTIONS) & (own.transfers > _SMALL_NS)
    if not wanted.any():
        return None
    before, groups = np.searchsorted(ints(kernels["start_ns"]), own.starts) - 1, own.like().of_row
    is_matmul = np.append(subject.typed("(?i)^matmul") & ~waits_for_ranks(kernels), False)[before]
    steps = subject.device.step_rows(own.rows) + 1
    # A group in which some overlap has been seen to. One whose calls all come last reduces gradients.
    wanted &= (
        ~np.isin(groups, groups[wanted & ~own.is_blocking]) & is_matmul & (np.diff(before, prepend=-1) > 0)
    )
    if not (wanted := wanted & ~(_follows_the_backward_pass(subject, own, steps) & subject.trains)).any():
        return None
    transfers, rows = own.transfers[wanted], before[wanted]
    hidden = np.minimum(transfers, subject.durations[rows]) * (1 - 1 / _TILES)
    text = f"A matmul is followed by its reduction, with nothing beside either, {counted(len(rows), 'time')}"
    edit = own.with_transfers(wanted, transfers - hidden)
    return Hit(f"{text} ({duration(transfers.sum())} of transfer)", len(rows), edit, rows, is_bound=True)


@rule(
    TRANSFERS,
    fix="flat = torch.cat([tensor.view(-1) for tensor in tensors])\n"
    "torch.distributed.all_reduce(flat)  # one call for all; for DDP, raise bucket_cap_mb",
    risk="only if none of them needs the result of another",
)
def merge_collectives(subject: Subject) -> Hit | None:
    """Four or more small collectives of a kind, with hardly any kernel between.

    Each but the last saves the shortest transfer seen.
    """
    own = Transfers(subject)
    wanted = (own.transfers < _SMALL_NS) & (ints(own.rows["element_count"]) < _SMALL_ELEMENTS)
    rows = np.flatnonzero(wanted & ~matches(own.rows["op_name"], "(?i)send|rec"))
    kinds = own.like("data_type").of_row
    rows = rows[np.argsort(kinds[rows], kind="stable")]
    between = subject.device.whole.compute.covered(own.starts[rows[:-1]], own.starts[rows[1:]])
    ends_run = np.append((np.diff(kinds[rows]) != 0) | (between > _LITTLE_WORK_NS), True)[: len(rows)]
    runs = np.cumsum(ends_run) - ends_run
    if not (is_long := np.bincount(runs)[runs] >= _FEWEST).any():
        return None
    merged = rows[is_long & ~ends_run]
    edit = subject.timeline.without(own.places[merged])
    edit[own.nodes[merged]] = 1 - own.transfers[rows[is_long]].min() / own.transfers[merged].clip(min=1)
    text = f"{counted(int(is_long.sum()), 'small collective')} follow each other in "
    text += f"{counted(int((is_long & ends_run).sum()), 'run')}, and each costs its latency"
    return Hit(text, int(is_long.sum()), edit)
