"""Ranks that have more to do than the others, who then wait for them."""

import shlex
from statistics import fmean

import numpy as np

from ..._analysis import imbalance_of, rank_label
from ..._base import arrays
from ..._base.arrays import Ints, Mask, matches
from ..._base.groups import Groups
from ..._base.records import Record, records
from ..._base.wording import counted, duration, percent, ranges
from ..._replay import Edit, Kind, combined
from ..._summary import DOING, capitalized
from ..._view import ATTENTION, Identity, common_names, waits_for_ranks
from ..needs import PEERS
from ..rule import Hit, rule
from ..subject import Subject

_UNEVEN = 1.1
_LARGE_BUBBLE, _BATCHES_PER_STAGE = 0.15, 8


def _peers(subject: Subject) -> list[Subject]:
    """Those of its stage that it meets, itself included."""
    numbers = subject.timeline.meetings.numbers
    same_stage = (own for own in subject.everyone if own.stage == subject.stage)
    return [
        own for own in same_stage if own is subject or np.isin(own.timeline.meetings.numbers, numbers).any()
    ]


def _own_work(subject: Subject) -> Mask:
    found: Mask = subject.is_analysed & ~waits_for_ranks(subject.kernels)
    return found


def _as_fast_as(subject: Subject, peer: Subject) -> Edit:
    """No kernel takes longer in all than on the peer, and neither does the host."""
    names = [
        arrays.filter(arrays.batch_of(name=common_names(own.kernels)), _own_work(own))
        for own in (subject, peer)
    ]
    groups, rows = Groups(arrays.concat(names), ["name"]), np.flatnonzero(_own_work(subject))
    own, theirs = (
        np.bincount(numbers, side.durations[_own_work(side)], len(groups.counts))
        for numbers, side in zip(np.split(groups.of_row, [len(rows)]), (subject, peer), strict=True)
    )
    timeline, ratios = subject.timeline, np.minimum(theirs / own.clip(min=1), 1)
    edits = [timeline.scaled(subject.nodes(rows), ratios[groups.of_row[: len(rows)]])]
    for nodes, their_nodes in zip(_off_device(subject), _off_device(peer), strict=True):
        edits.append(
            timeline.with_costs(nodes, _capped(timeline.costs[nodes], peer.timeline.costs[their_nodes].sum()))
        )
    return combined(edits)


def _off_device(subject: Subject) -> tuple[Ints, Ints, Ints]:
    host = subject.timeline.host
    return host.program.nodes, host.launching.nodes, np.flatnonzero(subject.timeline.kinds == Kind.IDLE)


def _capped(costs: Ints, total: int) -> Ints:
    """The greatest are cut until all add up to the total, since a stall is the likeliest excess."""
    rising = np.sort(costs)
    caps = (total - (np.cumsum(rising) - rising)) // np.arange(len(costs), 0, -1)
    return costs.clip(max=caps[caps < rising][:1].min(initial=costs.max(initial=0)))


def _lateness(subject: Subject, rank: Record) -> str:
    return (
        f"is {duration(rank['late_ns'])} late, at {rank['times_last']:,} of "
        f"{counted(rank['collectives'], 'collective')}"
    )


@rule(
    PEERS,
    fix="msprof-analyze advise PATH --rank N  # what the late rank does meanwhile",
    risk="a slow chip or link needs another node",
    is_of_job=True,
)
def late_rank(subject: Subject) -> Hit | None:
    """The [straggler](stragglers.md), replayed as fast as a typical peer.

    For one that is not in the input, the waits for it are taken out.
    """
    stragglers, timeline = records(subject.verdict.stragglers), subject.timeline
    late = {Identity.of(own): own for own in stragglers if own["in_input"]}
    if rank := late.get(subject.device.identity):
        peers = sorted(
            (own for own in _peers(subject) if own.device.identity not in late),
            key=lambda own: own.device.own_compute.length,
        )
        if peers:
            peer = peers[len(peers) // 2]
            text = f"{capitalized(subject.label)} {_lateness(subject, rank)}; before, it was {DOING[rank['cause']]}"
            fix = "# What does it do that a peer does not? Give diff the folders of the two:\n"
            fix += f"msprof-analyze diff {_folder(peer)} {_folder(subject)}"
            return Hit(text, rank["times_last"], _as_fast_as(subject, peer), fix=fix)
    if not len(timeline.late_arrivals):
        return None
    rank = next(own for own in stragglers if not own["in_input"])
    label = rank_label(subject.run, rank)
    text = f"{capitalized(label)}, which is not in the input, {_lateness(subject, rank)}"
    fix = f"# Profile {label} too, to see what it does meanwhile. Then:\nmsprof-analyze advise PATH"
    edit, risk = timeline.scaled(timeline.late_arrivals, 0.0), "it may itself wait for another rank"
    return Hit(text, rank["times_last"], edit, fix=fix, risk=risk, is_bound=True, absent_rank=(rank["rank"],))


def _folder(subject: Subject) -> str:
    return shlex.quote(f"INPUT/{subject.device.reader.entry.path}")


@rule(
    PEERS,
    fix="# Give the slowest stage fewer layers; in MindSpeed-LLM, the layers of each stage:\n--num-layer-list 7,5",
    risk="the other stages need more memory, and layers move only whole",
    is_of_job=True,
)
def pipeline_imbalance(subject: Subject) -> Hit | None:
    """A stage that the others wait for. Every stage is replayed with the mean load."""
    if subject.stage is None or not (found := imbalance_of(subject.stages)):
        return None
    heavy, loads = (
        found.heavy,
        {own["stage"]: ns for own, ns in zip(subject.stages, found.loads, strict=True)},
    )
    timeline, ranks = subject.timeline, heavy["ranks"]
    edit = timeline.kinds_scaled(
        fmean(found.loads) / max(loads[subject.stage], 1), Kind.KERNEL, Kind.HOST, Kind.IDLE
    )
    text = f"Pipeline stage {heavy['stage']}" + (
        f" (rank{'s' * (len(ranks) > 1)} {ranges(ranks)})" if ranks else ""
    )
    text += f" computes {found.ratio:.2f} times as long as the lighter ones, which wait for it"
    changes = ", ".join(f"{fmean(found.loads) / max(ns, 1) - 1:+.0%}" for ns in found.loads[:16])
    fix = f"# Move layers, so that the stages' work changes by {changes}. In Megatron, with\n"
    fix += "--decoder-first-pipeline-num-layers N --decoder-last-pipeline-num-layers M"
    return Hit(text, 1, edit, fix=fix, is_bound=True)


@rule(
    PEERS,
    fix="--micro-batch-size 1 --num-layers-per-virtual-pipeline-stage 1",
    risk="smaller micro-batches use the cores less well",
    is_of_job=True,
)
def pipeline_bubble(subject: Subject) -> Hit | None:
    """p stages with m micro-batches idle for (p - 1) / (m + p - 1), and that is 15% or more.

    The gain is by this formula, for eight micro-batches a stage, and not by replay.
    """
    stages = subject.stages
    if subject.stage is None or len(stages) < 2 or any(own["is_cut"] for own in stages):
        return None
    first, depth, busiest = stages[0], len(stages), max(stages, key=lambda own: own["compute_ns"])
    batches = round(first["sends_and_receives"] / max(first["steps"], 1) / (1 + subject.trains))
    bubble, wanted = (depth - 1) / (batches + depth - 1), _BATCHES_PER_STAGE * depth
    # Each call may send and receive at once, and steps may be miscounted. The waiting has to bear it out.
    seen = (busiest["waiting_ns"] + busiest["free_ns"]) / busiest["window_ns"]
    if not batches or bubble < _LARGE_BUBBLE or seen < 0.6 * bubble or subject.stage != busiest["stage"]:
        return None
    text = f"With {counted(batches, 'micro-batch')} in {depth} stages, the pipeline fills and drains for "
    fix = f"# Split the same batch into {wanted} micro-batches, or interleave the stages:\n"
    fix += "--micro-batch-size N --num-layers-per-virtual-pipeline-stage M"
    share = 1 - (1 - min(bubble, seen)) * (wanted + depth - 1) / wanted
    return Hit(text + f"{percent(bubble)} of the step", batches, fix=fix, is_bound=True, share=share)


def _evened(subject: Subject, types: str, peers: list[Subject], what: str) -> Hit | None:
    """Each call of such kernels at its mean over the peers, after allowing for the speed of each chip."""
    rows = {own: np.flatnonzero(own.typed(types) & _own_work(own)) for own in peers}
    peers = [own for own in peers if len(rows[own]) == len(rows[subject])]
    if len(peers) < 2 or not len(rows[subject]):
        return None
    rest = np.array([max(own.durations[_own_work(own) & ~own.typed(types)].sum(), 1) for own in peers])
    speeds = (rest / np.median(rest))[:, None]
    durations = np.array([own.durations[rows[own]] for own in peers]) / speeds
    means, longest = durations.mean(axis=0), durations.max(axis=0)
    if longest.sum() < _UNEVEN * means.sum():
        return None
    text = (
        f"{what} takes {longest.sum() / means.sum():.2f} times the mean of {len(peers)} ranks on the busiest"
    )
    edit = subject.with_durations(rows[subject], means * speeds[peers.index(subject)])
    return Hit(f"{text}, call by call", len(means), edit, rows[subject], is_bound=True)


@rule(
    PEERS,
    fix="--moe-router-load-balancing-type aux_loss --moe-aux-loss-coeff 0.01\n"
    "# In serving, copy or move the hot experts.",
    risk="a balancing loss changes what the model learns",
)
def expert_imbalance(subject: Subject) -> Hit | None:
    """The same `GroupedMatmul` takes much longer on one rank of an expert group than on average."""
    tasks, meetings = subject.timeline.tasks, subject.timeline.meetings
    is_exchange = np.append(matches(subject.device.collectives["op_name"], "(?i)alltoall"), True)
    first = meetings.numbers[is_exchange[tasks.collective_rows[meetings.places]]][:1]
    peers = [own for own in subject.everyone if np.isin(first, own.timeline.meetings.numbers).any()]
    return _evened(subject, "(?i)grouped_?matmul", peers, "The experts' work") if peers else None


@rule(
    PEERS,
    fix="cost = sum(length**2 for length in lengths)  # pack the batches so that this is even",
    risk="the order of the samples changes",
)
def sequence_imbalance(subject: Subject) -> Hit | None:
    """The same attention takes much longer on one rank than on average, as with uneven sequence lengths.

    Only the time between two collectives counts, since ranks wait for each other only there.
    """
    return _evened(subject, ATTENTION, _peers(subject), "Attention")
