"""Steps that nothing marks: the stretches between the calls of a kernel that runs once in each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._base.arrays import MISSING, Ints, Mask, span
from ..._base.intervals import Intervals
from ..kernels import ATTENTION
from .layers import FEWEST_KERNELS, FEWEST_LAYERS, Layers, layers_in
from .sequence import BACKWARD, Sequence, counts_of, likeness

_ALIKE, _AKIN = 0.9, 0.6
"""Of two pieces: the share of their kernels that they have in common. Prefill and decode are only akin."""
_LEAST_COVER = 0.8
_SAMPLE = 32
_MOST_LOST = 3
_MOST_LAYERS = 256
_LONGEST_STEP = 100_000
_OPTIMIZER = "(?i)adam|sgd|lamb([^d]|$)|momentum|rmsprop|adagrad|optimi[sz]er"
_UPDATE = "(?i)foreach(add|mul|lerp|sub)|lerp|addcdiv"
"""What an optimiser without a kernel of its own is made of."""
_AT_A_MODELS_ENDS = "(?i)gather|argmax|multinomial"


class Pieces(NamedTuple):
    """Places in the sequence. Each piece stops where the next starts."""

    bounds: Ints
    are_steps: bool
    """If not, they are only known to repeat."""


class _Cut(NamedTuple):
    """The sequence, cut before each call of one kernel."""

    anchors: Ints
    template: tuple[int, int]
    """A typical piece."""
    layers: Layers
    """Of that piece."""
    are_steps: bool
    is_uniform: bool


def infer_steps(sequence: Sequence) -> Pieces | None:
    """None if nothing repeats but layers, or the micro-batches of one step."""
    if len(sequence) < 2:
        return None
    if len(ends := _optimizer_ends(sequence)):
        return _between_optimizers(sequence, ends)
    best = None
    for anchors in _candidates(sequence):
        if best and len(sequence) < FEWEST_KERNELS * FEWEST_LAYERS * len(anchors):
            break
        fewest = 1.5 * len(best.anchors) if best else 0
        cut = _cut(sequence, anchors) if len(anchors) >= fewest else None
        # What happens every few steps repeats too, so the finest cut that still has layers is taken.
        if cut and (not best or (cut.are_steps and cut.is_uniform and len(cut.anchors) >= fewest)):
            best = cut
    if not best or (not best.are_steps and _are_layers(sequence, best)):
        return None
    bounds = _whole_pieces(sequence, _starts(sequence, best), sequence.symbols[slice(*best.template)])
    return Pieces(bounds, best.are_steps) if len(bounds) > 1 else None


def _optimizer_ends(sequence: Sequence) -> Ints:
    """The place after each run of the optimiser. There is none in a benchmark of the optimiser itself."""
    updates, gradients = sequence.matching(_OPTIMIZER), sequence.matching(BACKWARD)
    if not updates.any() and gradients.any():
        updates = sequence.matching(_UPDATE)
    # Some optimisers multiply matrices themselves, so it is the gradients that part two runs.
    between = (gradients if gradients.any() else sequence.multiplies) & ~updates
    places, passed = np.flatnonzero(updates[sequence.symbols]), np.cumsum(between[sequence.symbols])
    if not passed[-1]:
        return places[:0]
    ends: Ints = places[np.diff(passed[places], append=passed[-1] + 1) > 0] + 1
    return ends


def _between_optimizers(sequence: Sequence, ends: Ints) -> Pieces | None:
    """Micro-batches repeat like steps. Only the optimiser tells them apart."""
    if len(ends) < 2:
        return None
    symbols = sequence.symbols
    # If the capture ends with a step, what follows the last optimiser is what follows each.
    if not sequence.multiplies[rest := symbols[ends[-1] :]].any():
        ends = ends + min(_common_length(rest, symbols[own:]) for own in ends[:_SAMPLE])
    typical = _typical(sequence, ends)
    counts = counts_of(symbols[slice(*typical)], sequence)
    lengths = np.diff(ends)
    is_usual = np.abs(lengths - counts.sum()) <= (1 - _AKIN) * counts.sum()
    if np.median(_likenesses(sequence, ends, counts)) < _ALIKE or lengths[
        is_usual
    ].sum() + 2 * counts.sum() < _LEAST_COVER * len(symbols):
        return None
    first = max(ends[0] - (typical[1] - typical[0]) * 21 // 20, 0)  # Set-up is no part of the first step.
    is_whole = _likenesses(sequence, np.array([first, ends[0]]), counts)[0] >= (1 + _ALIKE) / 2
    first = first and max(ends[0] - (typical[1] - typical[0]), 0)
    return Pieces(np.append(first, ends) if is_whole else ends, True)


def _candidates(sequence: Sequence) -> Iterator[Ints]:
    """The places of one symbol for each number of calls, the rarest first."""
    counts, order = counts_of(sequence.symbols, sequence), np.argsort(sequence.symbols, kind="stable")
    stops = np.cumsum(counts)
    firsts, reaches, tried = order[stops - counts], order[stops - 1] - order[stops - counts], 0
    for count in np.unique(counts[counts > 1]):
        if count >= 1.02 * tried:
            # Set-up can call something as often as there are steps, but not as far apart.
            own = np.flatnonzero((counts == count) & (reaches >= 0.9 * reaches[counts == count].max()))
            symbol, tried = own[firsts[own].argmin()], count
            yield order[stops[symbol] - count : stops[symbol]]


def _typical(sequence: Sequence, bounds: Ints) -> tuple[int, int]:
    """Of the pieces of the usual length, the one that has lost the least. Tiny ones hardly count."""
    lengths = np.diff(bounds)
    order = np.argsort(lengths, kind="stable")
    usual = lengths[order[np.searchsorted(np.cumsum(lengths[order]), lengths.sum() / 3)]]
    is_common = 2 * np.count_nonzero(lengths == usual) > len(lengths)
    near = np.flatnonzero(np.abs(lengths - usual) <= (0 if is_common else 0.03 * usual))[:_SAMPLE]
    pieces = (sequence.symbols[bounds[own] : bounds[own + 1]] for own in near)
    *_, piece = max(
        (sequence.embeds[own].any(), len(own), place) for own, place in zip(pieces, near, strict=True)
    )
    return int(bounds[piece]), int(bounds[piece + 1])


def _likenesses(sequence: Sequence, bounds: Ints, counts: Ints) -> np.ndarray:
    """For a sample of the pieces: twice the kernels that it shares with these counts, over those of both."""
    pieces = np.unique(np.linspace(0, len(bounds) - 2, _SAMPLE).astype(np.int64))
    own = (counts_of(sequence.symbols[bounds[piece] : bounds[piece + 1]], sequence) for piece in pieces)
    return np.array([likeness(piece, counts) for piece in own])


def _cut(sequence: Sequence, anchors: Ints) -> _Cut | None:
    symbols, (start, stop) = sequence.symbols, _typical(sequence, anchors)
    if stop - start > _LONGEST_STEP:
        return None
    # A kernel may run at both ends of a step.
    anchors = anchors[np.append(2 * np.diff(anchors) >= stop - start, True)]
    start, stop = _typical(sequence, anchors)
    counts = counts_of(symbols[start:stop], sequence)
    cut_ends = [
        int(np.minimum(counts_of(own, sequence), counts).sum())
        for own in (symbols[: anchors[0]], symbols[anchors[-1] :])
    ]
    if anchors[-1] - anchors[0] + sum(cut_ends) < _LEAST_COVER * len(symbols):
        return None
    alike = _likenesses(sequence, anchors, counts)
    if np.mean(alike >= _AKIN) < 2 / 3 and len(alike) > 2:
        return None
    layers = layers_in(sequence, start, stop)
    # Layers can hold a loop of their own, but no embedding.
    once = sequence.embeds if sequence.embeds.any() else sequence.matching(_AT_A_MODELS_ENDS)
    if once.any():
        is_whole_model = 2 * once[symbols[anchors[0] : anchors[-1]]].sum() >= len(anchors) - 1
    else:  # Attention beside the layers is in a layer of another kind, and in no model's head or tail.
        attentions = start + np.flatnonzero(sequence.matching(ATTENTION)[symbols[start:stop]])
        is_usual = layers.blocks < len(layers.templates)
        is_whole_model = (
            Intervals.of(layers.starts[is_usual], layers.stops[is_usual])
            .overlaps(attentions, attentions)
            .all()
        )
    are_steps = bool(len(layers.starts) and is_whole_model)
    if len(anchors) == 2:  # Only the two ends can show that the one piece repeats.
        repeats = sum(cut_ends) >= (stop - start) * (1 / 4 if are_steps else _ALIKE)
    else:
        repeats = (alike >= (_AKIN if are_steps else _ALIKE)).sum() >= max(2, len(alike) / 2)
    is_uniform = np.mean(alike >= _ALIKE) > 0.6 or once[symbols[start]]
    return _Cut(anchors, (start, stop), layers, are_steps, bool(is_uniform)) if repeats else None


def _are_layers(sequence: Sequence, cut: _Cut) -> bool:
    """A model has something before or after its layers. A benchmark's loop may have nothing."""
    symbols, block = sequence.symbols, sequence.symbols[slice(*cut.template)]
    if len(block) < FEWEST_KERNELS or len(cut.anchors) > _MOST_LAYERS or not sequence.multiplies[block].any():
        return False
    is_foreign = counts_of(block, sequence)[symbols] == 0
    has_head, has_tail = (
        is_foreign[: cut.anchors[0] + len(block) // 2].any(),
        is_foreign[cut.anchors[-1] :].any(),
    )
    has_rest = (len(symbols) - is_foreign.sum()) % len(block) > 0
    if sequence.marks_a_layer[block].any() and sequence.multiplies[block].sum() > 1:
        embeds = (sequence.embeds | sequence.matching(_AT_A_MODELS_ENDS))[symbols[: cut.anchors[0]]].any()
        return bool(embeds or has_tail or has_rest)
    return bool(has_head and (has_tail or has_rest))


def _starts(sequence: Sequence, cut: _Cut) -> Ints:
    """Kernels that run once in a step come in the same order in each, so any of them can be lost."""
    symbols, (start, stop) = sequence.symbols, cut.template
    template = np.roll(symbols[start:stop], _kernels_before_anchor(sequence, cut))
    is_once = counts_of(template, sequence) == 1
    is_once &= counts_of(symbols, sequence) <= 1.1 * len(cut.anchors) + 2
    offsets = np.full(len(is_once), MISSING)
    offsets[template] = np.where(is_once[template], np.arange(len(template)), MISSING)
    if is_once[symbols[start]]:
        places = np.flatnonzero(is_once[symbols])
        offsets = offsets[symbols[places]]
        # One kernel out of its order is no new step.
        begins = np.diff(offsets, prepend=len(template)) <= 0
        begins[1:] &= 2 * np.diff(places - offsets) >= len(template)
        places, offsets = places[begins], offsets[begins]
    else:
        places = cut.anchors
        offsets = np.full(len(places), _kernels_before_anchor(sequence, cut))
    starts: Ints = places - offsets
    # If a kernel before the first of them was lost, this reaches into the step before.
    first_places = np.full(len(is_once), len(template))
    np.minimum.at(first_places, template, np.arange(len(template)))
    is_cut = starts < -(len(template) // 50)
    starts, places, offsets = starts[~is_cut].clip(min=0), places[~is_cut], offsets[~is_cut]
    while (early := (starts < places) & (first_places[symbols[starts]] >= offsets)).any():
        starts[early] += 1
    return starts[np.diff(np.maximum.accumulate(starts), prepend=MISSING) > 0]


def _kernels_before_anchor(sequence: Sequence, cut: _Cut) -> int:
    """A step begins where the capture does, if that is outside the layers; else with the longest pause."""
    symbols, (start, stop), first = sequence.symbols, cut.template, cut.anchors[0]
    outside = symbols[cut.layers.stops[-1] if cut.are_steps else start + 1 : stop]
    if first <= len(outside) or not cut.are_steps:
        # The first step may have lost the kernels that begin the others.
        embeddings = np.flatnonzero(sequence.embeds[outside[::-1][: first + _MOST_LOST]]) + 1
        return int(embeddings.max(initial=_common_length(symbols[:first][::-1], outside[::-1])))
    backwards = np.arange(start - cut.layers.starts[0], len(outside) + 1)
    places = (cut.anchors[:_SAMPLE, None] - backwards).clip(1, len(symbols) - 1)
    starts, ends = span(sequence.kernels)
    pauses = np.median(starts[sequence.rows[places]] - ends[sequence.rows[places - 1]], axis=0)
    embeds: Mask = sequence.embeds[symbols[places[-1]]]
    if pauses.max() > 1.2 * pauses[backwards == 0][0] and not embeds.any():
        return int(backwards[pauses.argmax()])
    return int(backwards[embeds][-1]) if embeds.any() else 0


def _whole_pieces(sequence: Sequence, starts: Ints, template: Ints) -> Ints:
    """The bounds, without a last piece that the capture cuts, and without what follows the last."""
    if not len(starts):
        return starts
    last = sequence.symbols[starts[-1] :]
    if len(last) > len(template):
        is_new = counts_of(sequence.symbols[starts[0] : starts[-1]], sequence)[last[len(template) :]] == 0
        # A longer step of another kind ends as the others do.
        is_other_kind = len(starts) > 1 and last[-1] == sequence.symbols[starts[-1] - 1] and not is_new.all()
        last = last if is_other_kind else last[: len(template)]
    ends_alike = len(starts) > 1 and last[-1] == sequence.symbols[starts[-1] - 1]
    is_whole = len(last) >= len(template) * (
        0.5 if ends_alike and _is_rare(sequence, last[-1], starts) else 0.97
    )
    return np.append(starts, starts[-1] + len(last)) if is_whole else starts


def _is_rare(sequence: Sequence, symbol: int, starts: Ints) -> bool:
    return bool(np.count_nonzero(sequence.symbols == symbol) <= len(starts) + 1)


def _common_length(one: Ints, other: Ints) -> int:
    """Of their equal beginnings."""
    length = min(len(one), len(other))
    return int(np.append(one[:length] != other[:length], True).argmax())
