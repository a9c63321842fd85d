"""What a summary says of a pipeline: its slowest stage, and its bubble."""

from statistics import fmean

from .._analysis import imbalance_of
from .._base.records import Record
from .._base.wording import duration, listed, percent, ranges
from .gather import Evidence
from .sentences import WORTH_SAYING, Finding


def stage_name(stage: Record) -> str:
    ranks = stage["ranks"]
    return f"stage {stage['stage']}" + (f" (rank{'s' * (len(ranks) > 1)} {ranges(ranks)})" if ranks else "")


def pipeline_line(stages: list[Record]) -> str:
    times = (
        f"{stage_name(own)} {duration(own['compute_ns'])} / {duration(own['waiting_ns'])}" for own in stages
    )
    return f"pipeline, compute / waiting: {listed(times, 4)}"


def imbalance(evidence: Evidence, whole: str) -> Finding | None:
    if not (found := imbalance_of(stages := evidence.stages)):
        return None
    heavy, lighter, victim, _, ratio, saving = found
    window, extra = victim["window_ns"], heavy["compute_ns"] * (1 - 1 / ratio)
    equals = [str(own["stage"]) for own in stages if own is not heavy and own not in lighter]
    text = f"Pipeline {stage_name(heavy)} is the slowest" + (
        f", together with stage {listed(equals)}" if equals else ""
    )
    against = stage_name(lighter[0]) if len(lighter) == 1 else "the median of the others"
    lines = [
        f"stage {victim['stage']} is the victim: it communicates for "
        f"{percent(victim['exposed_communication_ns'] / window)} of {whole} because it waits",
        f"an even split would take {duration(saving)} off its compute, in a window of {duration(window)}",
    ]
    if len(heavy["ranks"]) < 2:
        lines.append("only one of its ranks is in the input, so a slow chip would look the same as more work")
    text += f": it computes {ratio:.2f} times as long as {against}"
    return Finding("pipeline_imbalance", min(extra / window, 1.0), text, lines + _numbering(stages))


def _numbering(stages: list[Record]) -> list[str]:
    ranks = {rank for own in stages for rank in own["ranks"]}
    lacks_a_stage = ranks and max(ranks) + 1 - len(ranks) >= max(len(own["ranks"]) for own in stages)
    is_counted = lacks_a_stage and not stages[0]["is_declared"]
    return ["the stages are numbered among those in the input, which may lack some"] if is_counted else []


def bubble(evidence: Evidence, whole: str, is_explained: bool) -> Finding | None:
    stages = evidence.stages
    if not stages or (share := fmean(own["waiting_ns"] / own["window_ns"] for own in stages)) < WORTH_SAYING:
        return None
    text, lines = (
        f"{percent(share)} of {whole} is the pipeline's bubble: a stage waits in a send or a receive",
        [],
    )
    if absent := evidence.absent_stages:
        lines.append(f"to see which stage is the slowest, collect rank {ranges(absent.values())} too")
    parts = {
        "is idle": [own["free_ns"] for own in stages],
        "is in collectives": [own["exposed_communication_ns"] - own["waiting_ns"] for own in stages],
    }
    for doing, times in () if is_explained or len(stages) < 2 else parts.items():
        shares = [ns / own["window_ns"] for ns, own in zip(times, stages, strict=True)]
        if max(shares) - sorted(shares)[-2] >= 2 * WORTH_SAYING:
            stage = stages[shares.index(max(shares))]
            lines.append(
                f"unlike the others, {stage_name(stage)} {doing} for {percent(max(shares))} of {whole}"
            )
    return Finding("pipeline_bubble", share, text, lines)
