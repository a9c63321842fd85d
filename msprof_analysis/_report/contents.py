"""The sections of the page, in order. Each is a function that yields blocks, or none to be left out."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Any, TypeVar

from .._base.version import __version__
from .._storage.display import facts
from .._storage.reader import Inventory
from .._summary.evidence import Evidence
from . import cluster, overview, samples, tables, timeline
from .blocks import Block, text
from .budget import Budget
from .subjects import Device, Run

Subject = TypeVar("Subject")
Sections = Mapping[str, Callable[[Subject], Iterable[Block]]]

RUN_SECTIONS: Sections[Run] = {
    "Findings": overview.main_findings,
    "Problems": overview.problems,
    "Stragglers": cluster.stragglers,
    "Outliers": cluster.outliers,
    "Slow links": cluster.slow_links,
    "Devices": overview.by_device,
    "Steps": overview.by_step,
    "Ranks by step": cluster.heat_maps,
}
DEVICE_SECTIONS: Sections[Device] = {
    "Timeline": timeline.timeline,
    "Kernels": tables.kernels,
    "Collectives": tables.collectives,
    "Operators": tables.launchers,
    "Idle time": tables.gaps,
    "Queue depth": samples.queue_depth,
    "Host calls": tables.host_calls,
    "Memory": samples.memory,
    "Bandwidth": samples.bandwidth,
}


def contents(inventory: Inventory, evidence: Evidence, budget: Budget) -> dict[str, Any]:
    run = Run(inventory, evidence, budget)
    devices = [
        {
            "label": run.label(device.rows.identity),
            "is_default": device.key == run.detailed_devices[0],
            "sections": sections,
        }
        for device in run.devices()
        if (sections := _filled(DEVICE_SECTIONS, device))
    ]
    detailed, count = len(run.detailed_devices), len(run.all_devices)
    return {
        "title": text(PurePath(inventory._manifest.input).name),
        "facts": text(facts(inventory._manifest)),
        "version": __version__,
        "sections": _filled(RUN_SECTIONS, run),
        "devices": devices,
        "devices_cut": (
            f"{detailed} of {count:,} devices have details: the latest stragglers, those with the most "
            "compute, the most free time, the most and the least exposed communication, and the first others."
        )
        * (detailed < count),
    }


def _filled(sections: Sections[Subject], subject: Subject) -> list[dict[str, Any]]:
    return [
        {"title": title, "blocks": blocks}
        for title, section in sections.items()
        if (blocks := list(section(subject)))
    ]
