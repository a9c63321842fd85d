"""What is replayed: which stretch of time, and of a large job which devices."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from .._analysis import Matching, Participant, Verdict, matched_collectives
from .._base.arrays import MISSING, ints, span
from .._base.records import records
from .._base.wording import counted, duration
from .._replay import analysed_steps
from .._tables.workload import OPS
from .._view import Device, Identity, Run, Selection

MOST_DEVICES = 16
_MOST_KERNELS, _FEWEST_KERNELS = 200_000, 30_000
"""Of all replayed devices; and what each may have in any case."""
_MOST_STRAGGLERS, _MOST_PEERS = 2, 7
_WARM_UP_RATIO = 1.5


def stretch_of(device: Device, run: Run, devices: int) -> tuple[Run, list[str]]:
    """The run without a first step that warms up, cut to what takes seconds to replay; and notes on that."""
    if not len(device.window):
        return run, []
    steps, notes = analysed_steps(device), []
    starts, ends = span(steps)
    start, selection = int(device.window.starts[0]), run.selection
    kinds, lengths = ints(steps["kind"].indices), ends - starts
    like_first = lengths[1:][kinds[1:] == kinds[:1]]
    if run.selection.is_all_time and len(like_first) and lengths[0] > _WARM_UP_RATIO * like_first.max():
        start = int(starts[1])
        selection &= Selection(start_ms=(start - run.zero_ns) / 1e6)
        notes.append(f"The first step, of {duration(lengths[0])}, is left out as warm-up.")
    most = max(_MOST_KERNELS // min(devices, MOST_DEVICES), _FEWEST_KERNELS)
    kernel_starts = ints(device.kernels["start_ns"])
    if len(beyond := kernel_starts[np.searchsorted(kernel_starts, start) + most :]):
        whole_steps = ends[(ends > start) & (ends <= beyond[0])]
        end = int(whole_steps[-1] if len(whole_steps) else beyond[0])
        selection &= Selection(end_ms=(end - run.zero_ns) / 1e6)
        left_out = counted(int((kernel_starts >= end).sum()), "kernel")
        notes.append(f"The last {left_out} are left out, for speed; select them with --step or --start-ms.")
    return (replace(run, selection=selection) if notes else run), notes


def fits_in_memory(run: Run) -> bool:
    """Whether all its devices can be replayed together."""
    devices = sum(len(reader.ranks) for reader in run.readers)
    kernels = sum(reader.row_count(OPS) for reader in run.readers)
    return devices <= 2 or (devices <= MOST_DEVICES and kernels <= 8 * _MOST_KERNELS)


def deciding_devices(run: Run, matching: Matching, verdict: Verdict) -> list[Identity]:
    """The stragglers, or else the busiest; some peers of the first; and the pipelines of all these."""
    everyone = {own.identity: own for own in matching.participants}
    selected = [own for own in everyone.values() if run.is_selected(own.identity)]
    late = records(verdict.stragglers[:_MOST_STRAGGLERS])
    chosen = [everyone[Identity.of(own)] for own in late if own["in_input"]]
    if len(chosen) < len(late):
        chosen.append(_waiting_longest_for_absent(matching))
    if not set(chosen) & set(selected):
        chosen += sorted(selected, key=lambda own: own.compute_ns + own.free_ns)[-1:]
    chosen += _peers(matching, chosen[0], 1 if matching.stages else _MOST_PEERS) if chosen else []
    stages = defaultdict(list)
    for own in sorted(matching.stages, key=lambda own: (own.identity.rank or 0, own.identity.profile_id)):
        stages[matching.stages[own]].append(own)
    # Frameworks give the ranks of a pipeline the same place in each stage.
    places = [stages[matching.stages[own]].index(own) for own in chosen if own in matching.stages]
    chosen += [members[place] for place in places for members in stages.values() if place < len(members)]
    return [own.identity for own in dict.fromkeys(chosen)]


def _waiting_longest_for_absent(matching: Matching) -> Participant:
    """Others may wait as long, but for this one."""
    waits: Counter[Participant] = Counter()
    for team in matching.peer_teams:
        for matched in matched_collectives(team):
            least = np.nanmin(matched.values("waits")[matched.absent_awaited() != MISSING], axis=1)
            waits[team[0].sequence.participant] += int(least.sum())
    return max(waits, key=waits.__getitem__)


def _peers(matching: Matching, participant: Participant, most: int) -> list[Participant]:
    """Of the team in which it meets most often, evenly from the least compute to the most."""
    teams = [
        team for team in matching.peer_teams if any(own.sequence.participant == participant for own in team)
    ]
    team = max(teams, key=lambda own: (len(own) > 1, own[0].sequence.count), default=[])
    peers = [own.sequence.participant for own in team if own.sequence.participant != participant]
    peers.sort(key=lambda own: own.compute_ns)
    count = min(most, len(peers))
    return [peers[(4 * number + 1) * len(peers) // (4 * count)] for number in range(count)]
