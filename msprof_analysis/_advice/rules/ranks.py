"""Ranks that have more to do than the others, who then wait for them."""

from collections.abc import Callable

import numpy as np

from ..._analysis import rank_label
from ..._base import arrays
from ..._base.arrays import Ints, Mask, matches
from ..._base.groups import Groups
from ..._base.records import Record, records
from ..._base.wording import counted, duration, listed
from ..._replay import Edit, Kind, combined
from ..._summary import DOING, capitalized, extra_compute, extra_compute_line
from ..._view import ATTENTION, Identity, common_names, waits_for_ranks
from ..needs import PEERS
from ..rule import Hit, rule
from ..subject import Subject

_UNEVEN = 1.1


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


def _lateness(rank: Record) -> str:
    return (
        f"is {duration(rank['late_ns'])} late, at {rank['times_last']:,} of "
        f"{counted(rank['collectives'], 'collective')}"
    )


@rule(
    PEERS,
    fix="msprof-analyze summary PATH --rank N  # what the late rank does meanwhile",
    risk="a slow chip or link needs another node",
    is_of_job=True,
)
def late_rank(subject: Subject) -> Hit | None:
    """The stragglers, and ranks a tenth slower than their fast peers, replayed like those.

    For one that is not in the input, the waits for it are taken out.
    """
    stragglers = records(subject.verdict.stragglers)
    late = {Identity.of(own): own for own in stragglers if own["in_input"]}
    slow = {*late, *subject.slow_ranks}
    if subject.device.identity in slow and (
        peers := [own for own in _peers(subject) if own.device.identity not in slow]
    ):
        peers.sort(key=lambda own: own.device.own_compute.length)
        return _late(subject, late.get(subject.device.identity), slow, peers[len(peers) // 2])
    if not len(arrivals := subject.timeline.late_arrivals):
        return None
    rank = next(own for own in stragglers if not own["in_input"])
    label = rank_label(subject.run, rank)
    return Hit(
        f"{capitalized(label)}, which is not in the input, {_lateness(rank)}",
        rank["times_last"],
        subject.timeline.scaled(arrivals, 0.0),
        fix=f"msprof-analyze advise PATH  # again, after you have profiled {label} too",
        risk="it may itself wait for another rank",
        is_bound=True,
        absent_rank=(rank["rank"],),
    )


def _late(subject: Subject, rank: Record | None, slow: set[Identity], peer: Subject) -> Hit:
    identity, text = subject.device.identity, capitalized(subject.label)
    if rank:
        text += f" {_lateness(rank)}; before, it was {DOING[rank['cause']]}"
    else:
        text += (
            f" takes {subject.slow_ranks[identity]:.2f} times as long between collectives as its fast peers"
        )
    if (not rank or rank["cause"] == "computing") and (extra := extra_compute(subject.device, peer.device)):
        text += f"; {extra_compute_line(subject.run, extra)}"
    if others := sorted(slow - {identity}, key=lambda own: own.rank or 0):
        text += f". The gain needs these mended too: {listed(map(subject.run.label_of, others), 8)}"
    option = f"--rank {identity.rank}" if identity.rank is not None else f"--device {identity.device_id or 0}"
    fix = f"msprof-analyze summary PATH {option}  # what it does meanwhile"
    count = rank["times_last"] if rank else len(subject.timeline.meetings.places)
    return Hit(text, count, _as_fast_as(subject, peer), fix=fix)


def _evened(subject: Subject, find: Callable[[Subject], Mask], peers: list[Subject], what: str) -> Hit | None:
    """Each call of such kernels at its mean over the peers, after allowing for the speed of each chip."""
    rows = {own: np.flatnonzero(find(own) & _own_work(own)) for own in peers}
    peers = [own for own in peers if len(rows[own]) == len(rows[subject])]
    if len(peers) < 2 or not len(rows[subject]):
        return None
    rest = np.array([max(own.durations[_own_work(own) & ~find(own)].sum(), 1) for own in peers])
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


def _experts(subject: Subject) -> Mask:
    """With the activation between two of their matmuls."""
    grouped = subject.typed("(?i)grouped_?matmul")
    found: Mask = grouped | (np.roll(grouped, 1) & np.roll(grouped, -1))
    return found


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
    return _evened(subject, _experts, peers, "The experts' work") if peers else None


@rule(
    PEERS,
    fix="cost = sum(length**2 for length in lengths)  # pack the batches so that this is even",
    risk="the order of the samples changes",
)
def sequence_imbalance(subject: Subject) -> Hit | None:
    """The same attention takes much longer on one rank than on average, as with uneven sequence lengths."""
    return _evened(subject, lambda own: own.typed(ATTENTION), _peers(subject), "Attention")
