"""The stages of a pipeline, which wait for each other."""

from statistics import fmean

import numpy as np

from ..._analysis import imbalance_of
from ..._base.index import NO_ROW
from ..._base.wording import counted, percent
from ..._replay import Kind
from ..._summary import stage_name
from ..needs import PEERS
from ..rule import Hit, rule
from ..subject import Subject

_LARGE_BUBBLE = 0.15
_BORNE_OUT = 0.6


def _even_split(subject: Subject, loads: list[int]) -> list[int] | None:
    """The layers of each stage, after moving one at a time while that helps. None if none can be moved."""
    members = {own.stage: own for own in subject.everyone}
    stages = [members[own["stage"]] for own in subject.stages if own["stage"] in members]
    before = [int(own.device.layers.numbers.max(initial=-1)) + 1 for own in stages]
    if len(stages) < len(loads) or not all(before):
        return None
    in_layers = (
        own.durations[own.device.layers.of_kernel != NO_ROW].sum() / own.durations.sum() for own in stages
    )
    layer_ns = [load * share / count for load, share, count in zip(loads, in_layers, before, strict=True)]
    layers, times = list(before), np.array(loads, np.float64)
    while layers[heavy := times.argmax()] > 1 and 0 < layer_ns[heavy] < times[heavy] - times.min():
        light = times.argmin()
        layers[heavy], layers[light] = layers[heavy] - 1, layers[light] + 1
        times[[heavy, light]] += -layer_ns[heavy], layer_ns[heavy]
    return None if layers == before else layers


@rule(
    PEERS,
    fix="# Give the slowest stage fewer layers. Those of each stage, in MindSpeed-LLM:\n--num-layer-list 7,5",
    risk="the other stages need more memory, and layers move only whole",
    is_of_job=True,
)
def pipeline_imbalance(subject: Subject) -> Hit | None:
    """A stage that the others wait for. Every stage is replayed with the mean load."""
    if subject.stage is None or not (found := imbalance_of(subject.stages)):
        return None
    factors = {
        own["stage"]: fmean(found.loads) / max(ns, 1)
        for own, ns in zip(subject.stages, found.loads, strict=True)
    }
    edit = subject.timeline.kinds_scaled(factors[subject.stage], Kind.KERNEL, Kind.HOST, Kind.IDLE)
    text = (
        f"Pipeline {stage_name(found.heavy)} computes {found.ratio:.2f} times as long as the lighter stages"
    )
    share = percent(1 - factors[found.heavy["stage"]])
    layers = ",".join(
        map(str, split) if (split := _even_split(subject, found.loads)) else "N" * len(found.loads)
    )
    fix = f"# Move {share} of its work to them. The layers of each stage, in MindSpeed-LLM:\n"
    fix += f"--num-layer-list {layers}"
    return Hit(f"{text}, which wait for it", 1, edit, fix=fix, is_bound=True)


@rule(
    PEERS,
    fix="# Halve the micro-batch, or give each rank two virtual stages. In Megatron:\n"
    "--micro-batch-size N  # or: --num-layers-per-virtual-pipeline-stage M",
    risk="smaller micro-batches use the cores less well",
    is_of_job=True,
)
def pipeline_bubble(subject: Subject) -> Hit | None:
    """p stages with m micro-batches idle for (p - 1) / (m + p - 1) of the step, and that is 15% or more.

    The gain is by this formula, for twice as many micro-batches, and not by replay.
    """
    stages, depth = subject.stages, len(subject.stages)
    if depth < 2 or subject.stage != stages[0]["stage"] or any(own["is_cut"] for own in stages):
        return None
    first, busiest = stages[0], max(stages, key=lambda own: own["compute_ns"])
    batches = max(round(first["sends_and_receives"] / max(first["steps"], 1) / (1 + subject.trains)), 1)
    bubble, wanted = (depth - 1) / (batches + depth - 1), 2 * batches
    # A call may send and receive at once, and steps may be miscounted. The waiting has to bear it out.
    seen = (busiest["waiting_ns"] + max(first["window_ns"] - busiest["window_ns"], 0)) / first["window_ns"]
    if bubble < _LARGE_BUBBLE or seen < _BORNE_OUT * bubble:
        return None
    text = f"With {counted(batches, 'micro-batch')} in {depth} stages, the pipeline fills and drains for "
    text += f"{percent(bubble)} of the step; with {wanted}, for {percent((depth - 1) / (wanted + depth - 1))}"
    return Hit(text, batches, is_bound=True, share=min(bubble, seen) / 2)
