"""The sections of the page, in order. Each is a function that yields blocks, or none to be left out."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Any, TypeVar

from .._advice import RunAdvice
from .._base.version import __version__
from .._base.wording import listed
from .._summary import Evidence, run_facts
from .._view import RunProblem, View
from . import advice, cluster, launches, overview, samples, tables, timeline
from .blocks import Block, text
from .budget import MOST_DEVICES, Budget
from .subjects import DeviceSubject, RunSubject

Subject = TypeVar("Subject")
Sections = Mapping[str, Callable[[Subject], Iterable[Block]]]

RUN_SECTIONS: Sections[RunSubject] = {
    "Advice": advice.advice,
    "Findings": overview.main_findings,
    "Problems": overview.problems,
    "Stragglers": cluster.stragglers,
    "Pipeline": cluster.pipeline,
    "Outliers": cluster.outliers,
    "Slow links": cluster.slow_links,
    "Devices": overview.by_device,
    "Steps": overview.by_step,
    "Ranks by step": cluster.heat_maps,
}
SUITE_SECTIONS: Sections[list[RunSubject]] = {
    "Advice": advice.advice_of_runs,
    "Runs": overview.by_run,
    "Problems": overview.problems_of_runs,
}
"""In place of those, if there are several runs."""
DEVICE_SECTIONS: Sections[DeviceSubject] = {
    "Timeline": timeline.timeline,
    "Kernels": tables.kernels,
    "Blocks": launches.blocks,
    "Layers": tables.layers,
    "Collectives": tables.collectives,
    "Operators": tables.launchers,
    "Idle time": tables.gaps,
    "Queue depth": samples.queue_depth,
    "Host calls": tables.host_calls,
    "Memory": samples.memory,
    "Bandwidth": samples.bandwidth,
}
_CHOSEN_IN_A_RUN = (
    "the latest stragglers, those with the most compute, the most free time, the most and the least exposed "
    "communication, and the first others"
)


def contents(
    view: View, evidence: list[Evidence], advised: list[RunAdvice], problems: list[RunProblem], budget: Budget
) -> dict[str, Any]:
    runs = [RunSubject(*own, problems, budget) for own in zip(evidence, advised, strict=True)]
    is_single = len(runs) == 1
    chosen = [run.notable_devices[: max(MOST_DEVICES // len(runs), 1)] for run in runs[:MOST_DEVICES]]
    detailed, count = sum(map(len, chosen)), sum(len(run.all_devices) for run in runs)
    devices = [
        {
            "label": run.label(own) if is_single else text(f"{own.run}: {run.label(own)}"),
            "is_default": own == chosen[0][0],
            "sections": sections,
        }
        for run, wanted in zip(runs, chosen, strict=False)
        for subject in run.devices(wanted, budget.divided(detailed))
        for own in [subject.device.identity]
        if (sections := _filled(DEVICE_SECTIONS, subject))
    ]
    which = _CHOSEN_IN_A_RUN if is_single else "the most notable of the first runs"
    return {
        "title": text(listed(PurePath(inventory.manifest.input).name for inventory in view.inventories)),
        "facts": text(run_facts(view, evidence)),
        "version": __version__,
        "sections": _filled(RUN_SECTIONS, runs[0]) if is_single else _filled(SUITE_SECTIONS, runs),
        "devices": devices,
        "devices_cut": f"{detailed} of {count:,} devices have details: {which}." if detailed < count else "",
    }


def _filled(sections: Sections[Subject], subject: Subject) -> list[dict[str, Any]]:
    return [
        {"title": title, "blocks": blocks}
        for title, section in sections.items()
        if (blocks := list(section(subject)))
    ]
