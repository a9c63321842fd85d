"""The sections of the page, in order. Each is a function that yields blocks, or none to be left out."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timezone
from pathlib import PurePath
from typing import Any, TypeVar

from .._advice import RunAdvice
from .._base.version import __version__
from .._base.wording import listed
from .._summary import Evidence, run_facts
from .._view import RunProblem, View, has_start_times
from . import advice, cluster, kernels, launches, overview, samples, tables, timeline, tree, waiting
from .blocks import Block, text
from .budget import Budget
from .details import details
from .subjects import DeviceSubject, RunSubject

Subject = TypeVar("Subject")
Sections = Mapping[str, Callable[[Subject], Iterable[Block]]]

RUN_SECTIONS: Sections[RunSubject] = {
    "Findings": overview.main_findings,
    "Advice": advice.advice,
    "Problems": overview.problems,
    "Stragglers": cluster.stragglers,
    "Who waits": waiting.who_waits,
    "Pipeline": waiting.pipeline,
    "Outliers": cluster.outliers,
    "Slow links": cluster.slow_links,
    "Devices": overview.by_device,
    "Steps": overview.by_step,
    "Ranks by step": cluster.heat_maps,
    "Roofline": advice.roofline,
}
SUITE_SECTIONS: Sections[list[RunSubject]] = {
    "Advice": advice.advice_of_runs,
    "Runs": overview.by_run,
    "Problems": overview.problems_of_runs,
}
"""In place of those, if there are several runs."""
DEVICE_SECTIONS: Sections[DeviceSubject] = {
    "Time tree": tree.time_tree,
    "Kernels": kernels.kernels,
    "Blocks": launches.blocks,
    "Operators": kernels.launchers,
    "Launches": kernels.launches,
    "Layers": tables.layers,
    "Collectives": tables.collectives,
    "Idle time": tables.gaps,
    "Queue depth": samples.queue_depth,
    "Host calls": tables.host_calls,
    "Memory": samples.memory,
    "Bandwidth": samples.bandwidth,
}
"""They follow the timeline."""


def contents(
    view: View, evidence: list[Evidence], advised: list[RunAdvice], problems: list[RunProblem], budget: Budget
) -> dict[str, Any]:
    is_single = len(evidence) == 1
    runs = [
        RunSubject(*own, problems, budget, None if is_single else number)
        for number, own in enumerate(zip(evidence, advised, strict=True))
    ]
    names = [PurePath(inventory.manifest.input).name for inventory in view.inventories]
    return {
        "title": text(listed(names if len(set(names)) == len(names) else (run.label for run in view.runs))),
        "subtitle": _subtitle(view, runs[0]),
        "facts": text(run_facts(view, evidence)),
        "version": __version__,
        "sections": _filled(RUN_SECTIONS, runs[0]) if is_single else _filled(SUITE_SECTIONS, runs),
        **details(runs, _of_device, budget),
    }


def _subtitle(view: View, run: RunSubject) -> str:
    """What tells it from the report of another input of the same name."""
    is_told = view.selection.ranks is not None or view.selection.devices is not None or run.number is not None
    parts = [run.label(run.all_devices[0])] if len(run.all_devices) == 1 and not is_told else []
    if has_start_times(run.evidence.run) and (zero := run.evidence.run.zero_ns) > 0:
        parts.insert(0, f"{datetime.fromtimestamp(zero // 10**9, timezone.utc):%Y-%m-%d %H:%M:%S} UTC")
    return text(", ".join([*parts, *([] if view.is_whole else [str(view.selection)])]))


def _of_device(subject: DeviceSubject) -> list[dict[str, Any]]:
    others = _filled(DEVICE_SECTIONS, subject)
    return [*_filled({"Timeline": timeline.timeline}, subject), *others]


def _filled(sections: Sections[Subject], subject: Subject) -> list[dict[str, Any]]:
    return [
        {"title": title, "blocks": blocks}
        for title, section in sections.items()
        if (blocks := list(section(subject)))
    ]
