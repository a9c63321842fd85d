"""The block of kernels that repeats within a step."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._base.arrays import MISSING, Floats, Ints, Mask, take_ints
from ..._base.index import NO_ROW, Index, previous_in_group
from ..._base.intervals import Intervals
from ..kernels import ATTENTION
from .sequence import BACKWARD, Sequence, counts_of, likeness

FEWEST_KERNELS = FEWEST_LAYERS = 3
_PERIODS_TRIED = 12
_SAMPLE = 30_000
_MOST_LOST_IN_A_ROW = 3
_CLOSE, _SAME = 0.8, 0.93


class Layers(NamedTuple):
    """A place for each execution of a layer, in order."""

    starts: Ints
    stops: Ints
    """Both are places in the sequence."""
    numbers: Ints
    """From 0 in each pass."""
    blocks: Ints
    """Which of `templates` it is. The odd layers beside those of each have a further number."""
    templates: list[Ints]
    is_backward: Mask
    """By block."""


def find_layers(sequence: Sequence, spans: Intervals, samples: list[tuple[int, int]], breaks: Ints) -> Layers:
    """The layers within `spans` of the sequence, by the blocks that repeat in some `samples` of those.

    A pass ends at each of the `breaks`, which are places.
    """
    templates = _templates(sequence, samples)
    is_backward = np.array([sequence.matching(BACKWARD)[own].any() for own in templates] * 2, np.bool_)
    if not any(sequence.embeds[own].any() for own in templates):
        breaks = np.sort(np.append(breaks, np.flatnonzero(sequence.embeds[sequence.symbols])))
    layers = _with_holes_filled(_best_matches(sequence.symbols, templates, spans), breaks)
    for _ in range(FEWEST_LAYERS - 1):
        layers = _with_odd_layers(sequence, templates, layers, breaks)
    starts, stops, blocks = layers
    stops[:-1] = np.minimum(stops[:-1], starts[1:])
    begins = _begins_a_pass(starts, stops, breaks)
    begins[1:] |= is_backward[blocks[1:]] != is_backward[blocks[:-1]]
    places, passes = np.arange(len(starts)), np.cumsum(begins)
    numbers = places - np.maximum.accumulate(np.where(begins, places, 0))
    kept = np.bincount(passes)[passes] >= FEWEST_LAYERS
    kept &= _is_much(sequence, Intervals.of(starts[kept], stops[kept]), spans)
    return Layers(starts[kept], stops[kept], numbers[kept], blocks[kept], templates, is_backward)


def _best_matches(symbols: Ints, templates: list[Ints], spans: Intervals) -> Ints:
    """Rows of starts, stops and templates. Close matches go first, and among those long templates."""
    found, free = [np.empty((3, 0), np.int64)], spans
    matches = [_located(symbols, own, spans.starts[0], spans.ends[-1]) for own in templates]
    for least in (_CLOSE, 0):
        for block, (starts, stops, closeness) in enumerate(matches):
            own = (closeness >= least) & (2 * free.covered(starts, stops) > stops - starts)
            found.append(np.array([starts[own], stops[own], np.full(own.sum(), block)]))
            free -= Intervals.of(starts[own], stops[own])
    layers = np.concatenate(found, axis=1)
    return layers[:, np.argsort(layers[0])]


def _with_holes_filled(layers: Ints, breaks: Ints) -> Ints:
    """What lies between two layers of one kind, and is as long as they are, is a layer that lost too much."""
    starts, stops, blocks = layers
    lengths, holes = (stops - starts)[:-1], starts[1:] - stops[:-1]
    is_layer = (blocks[1:] == blocks[:-1]) & (4 * np.abs(holes - lengths) <= lengths)
    is_layer &= np.searchsorted(breaks, stops[:-1]) == np.searchsorted(breaks, starts[1:], "right")
    before = np.flatnonzero(is_layer)
    return np.insert(layers, before + 1, [stops[before], starts[before + 1], blocks[before]], axis=1)


def _with_odd_layers(sequence: Sequence, templates: list[Ints], layers: Ints, breaks: Ints) -> Ints:
    """Attention just before or after the layers is in one more, such as a dense one before the experts."""
    (starts, stops, blocks), attends = layers, sequence.matching(ATTENTION)
    places = np.flatnonzero(attends[sequence.symbols])
    if not len(starts) or not len(places := places[~Intervals.of(starts, stops).overlaps(places, places)]):
        return layers
    found, claimed = [layers], np.zeros(len(places), np.bool_)
    ahead = np.array([attends[own].argmax() if attends[own].sum() == 1 else MISSING for own in templates] * 2)
    periods = np.array([len(own) for own in templates] * 2)
    for is_before in (True, False):
        later = np.searchsorted(starts, places)
        near = (later - (not is_before)).clip(0, len(starts) - 1)
        first, period = places - ahead[blocks[near]], periods[blocks[near]]
        start, stop = (first, starts[near]) if is_before else (stops[near], first + period)
        start = np.maximum(start, np.append(0, stops)[later])
        stop = np.minimum(stop, np.append(starts, len(sequence))[later])
        is_layer = (
            (start <= places)
            & (places < stop)
            & (stop - start < 1.5 * period)
            & (ahead[blocks[near]] != MISSING)
        )
        bounds = (places, stop) if is_before else (start - 1, places)
        is_layer &= (np.diff(np.searchsorted(breaks, bounds, "right"), axis=0)[0] == 0) & ~claimed
        # Of several, the nearest.
        is_layer &= np.diff(later, append=MISSING) != 0 if is_before else np.diff(later, prepend=MISSING) != 0
        found.append(np.array([start, stop, blocks[near] % len(templates) + len(templates)])[:, is_layer])
        claimed |= is_layer
    layers = np.concatenate(found, axis=1)
    return layers[:, np.argsort(layers[0])]


def layers_in(sequence: Sequence, start: int, stop: int) -> Layers:
    """Those of one stretch."""
    return find_layers(sequence, Intervals.between(start, stop), [(start, stop)], np.empty(0, np.int64))


def _is_much(sequence: Sequence, layers: Intervals, spans: Intervals) -> bool:
    """A few blocks of a convolutional network look alike by name, but they are little of its time."""
    if not len(layers):
        return False
    elapsed = np.append(0, np.cumsum(sequence.durations))
    inside, whole = ((elapsed[own.ends] - elapsed[own.starts]).sum() for own in (layers, spans))
    is_typical = sequence.marks_a_layer[sequence.symbols[layers.starts[0] : layers.ends[0]]].any()
    return bool((is_typical and 3 * inside >= whole) or 3 * layers.length >= 2 * spans.length)


def _begins_a_pass(starts: Ints, stops: Ints, breaks: Ints) -> Mask:
    begins = np.ones(len(starts), np.bool_)
    begins[1:] = 2 * (starts[1:] - stops[:-1]) > (stops - starts)[:-1]
    begins[1:] |= np.diff(np.searchsorted(breaks, (starts + stops) // 2, "right")) > 0
    return begins


def _templates(sequence: Sequence, samples: list[tuple[int, int]]) -> list[Ints]:
    """The longest first. Of those that differ only by their phase or by lost kernels, the best fit stays."""
    samples = [(start, min(stop, start + _SAMPLE)) for start, stop in samples]
    blocks = {own.tobytes(): own for sample in samples for own in _repeated_blocks(sequence, *sample)}
    candidates = [own for own in blocks.values() if sequence.marks_a_layer[own].any()] or [*blocks.values()]

    def fit(template: Ints) -> float:
        return sum(_located(sequence.symbols, template, *own)[2].sum() for own in samples) * len(template)

    distinct: list[Ints] = []
    for block in sorted(candidates, key=fit, reverse=True):
        if all(likeness(counts_of(block, sequence), counts_of(own, sequence)) < _SAME for own in distinct):
            distinct.append(block)
    # A micro-batch repeats too, and so does a pair of layers.
    smallest = [own for own in distinct if not any(_is_made_of(own, other) for other in distinct)]
    return sorted(smallest, key=len, reverse=True)


def _is_made_of(block: Ints, part: Ints) -> bool:
    if len(block) < 1.9 * len(part):
        return False
    starts, stops, closeness = _located(np.tile(block, 2), part, 0, 2 * len(block))
    return bool((closeness >= _CLOSE).sum() > 2 and (stops - starts).sum() > len(block) * 2 / 3)


def _repeated_blocks(sequence: Sequence, start: int, stop: int) -> Iterator[Ints]:
    symbols, shapes = sequence.symbols[start:stop], sequence.shapes[start:stop]
    if len(symbols) < FEWEST_KERNELS * FEWEST_LAYERS:
        return
    earlier = previous_in_group(_pairs(_pairs(symbols, len(sequence.names)), len(sequence.names) ** 2))
    distances = np.bincount((np.arange(len(earlier)) - earlier)[earlier != NO_ROW], minlength=1)
    distances[:FEWEST_KERNELS] = distances[len(symbols) // FEWEST_LAYERS + 2 :] = 0
    for period in np.argsort(-distances, kind="stable")[: min(_PERIODS_TRIED, np.count_nonzero(distances))]:
        # Lost kernels may leave no three equal blocks. But each loss makes two that are one short.
        edges = np.flatnonzero(np.diff(symbols[:-period] == symbols[period:], prepend=False, append=False))
        firsts, seen = edges[::2][np.diff(edges)[::2] > 1.25 * period], set()
        for first in firsts[:_PERIODS_TRIED]:
            block = symbols[first : first + period]
            cubes = first + np.flatnonzero(sequence.multiplies[block])
            has_equal_shapes = len(cubes) and 2 * (shapes[cubes] == shapes[cubes + period]).sum() > len(cubes)
            if has_equal_shapes and len(set(block)) > 1 and (key := np.sort(block).tobytes()) not in seen:
                seen.add(key)
                yield np.roll(block, _run_up(symbols[:first], block))


def _run_up(before: Ints, block: Ints) -> int:
    """How many of the block's kernels its run has before the first whole one, lost kernels included."""
    seen, cycle, place, count = before[::-1].tolist(), block[::-1].tolist(), 0, 0

    def fits(skipped: int, lost: int, length: int) -> bool:
        expected = [cycle[(count + lost + ahead) % len(cycle)] for ahead in range(length)]
        return bool(seen[place + skipped : place + skipped + length] == expected)

    # After a loss it takes several kernels in a row to be sure of the place. Another loss may come between.
    most = min(_MOST_LOST_IN_A_ROW, len(cycle) // 8)
    ways = [
        (0, 0, 1),
        *((skipped, skipped + lost, 3) for skipped in range(most) for lost in range(1, most + 1)),
    ]
    while way := next((own for own in ways if fits(*own)), None):
        place, count = place + way[0] + 1, count + way[1] + 1
    return count


def _pairs(symbols: Ints, count: int) -> Ints:
    return symbols[:-1] * count + symbols[1:]


def _located(symbols: Ints, template: Ints, start: int, stop: int) -> tuple[Ints, Ints, Floats]:
    """The starts and stops of the template between two places, and the share of its votes that each got.

    Each symbol or pair of symbols that the template has once votes for a start. Half of them make a match.
    """
    symbols, period, voters, votes = symbols[start:stop], len(template), 0, []
    count, cycle = int(max(symbols.max(), template.max())) + 1, np.append(template, template[0])
    # The last pair is of two layers.
    for tokens, own, usable in (
        (symbols, template, period),
        (_pairs(symbols, count), _pairs(cycle, count), period - 1),
    ):
        index = Index([own])
        offsets = np.flatnonzero((index.first([own]) == index.last([own]))[:usable])
        found = take_ints(offsets, Index([own[offsets]]).first([tokens]))
        places = np.flatnonzero(found != MISSING)
        votes.append(places - found[places])
        voters += len(offsets)
    starts = np.sort(np.concatenate(votes))
    # Each lost kernel moves the later votes back by one.
    firsts = np.flatnonzero(np.diff(starts, prepend=-2 * period) > max(period // 8, 1))
    counts = np.diff(firsts, append=len(starts))
    firsts, counts = firsts[2 * counts > voters], counts[2 * counts > voters]
    stops = np.minimum(starts[firsts] + period, len(symbols))
    starts = np.maximum(starts[firsts + counts - 1], np.append(0, stops)[:-1])
    return start + starts, start + stops, (counts / max(voters, 1)).clip(max=1)
