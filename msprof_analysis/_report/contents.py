"""The sections of the page, in order. Each is a function that yields blocks, or none to be left out."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timezone
from pathlib import PurePath
from typing import Any, TypeVar

from .._advice import RunAdvice
from .._base.version import __version__
from .._base.wording import listed
from .._summary import Evidence, run_facts
from .._view import Identity, RunProblem, View, has_start_times
from . import advice, cluster, kernels, launches, overview, samples, tables, timeline, tree, waiting
from .blocks import Block, text
from .budget import MOST_DEVICES, MOST_LINKED_DEVICES, Budget
from .subjects import DeviceSubject, RunSubject
from .trails import Stop, Trail, device_of_stage, trails, trails_of_waits
from .windows import TRAIL_CLAIM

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
_CHOSEN_IN_A_RUN = (
    "those that the findings and the advice lead to, those that stand out, and the first others"
)


def contents(
    view: View, evidence: list[Evidence], advised: list[RunAdvice], problems: list[RunProblem], budget: Budget
) -> dict[str, Any]:
    is_single = len(evidence) == 1
    runs = [
        RunSubject(*own, problems, budget, None if is_single else number)
        for number, own in enumerate(zip(evidence, advised, strict=True))
    ]
    plans = [
        (run, own, _chosen(run, own, len(runs))) for run in runs[:MOST_DEVICES] for own in [[*trails(run)]]
    ]
    detailed, count = sum(len(wanted) for *_, wanted in plans), sum(len(run.all_devices) for run in runs)
    devices: list[dict[str, Any]] = []
    stored_trails: dict[str, Any] = {}
    for run, own, wanted in plans:
        own += trails_of_waits(run) if is_single else ()
        found: dict[Stop, dict[str, Any]] = {}
        for subject in run.devices(wanted, budget.divided(detailed)):
            found |= _stops_on(subject, run, own)
            if sections := _of_device(subject):
                is_default = subject.device.identity == plans[0][2][0]
                label = run.key(subject.device.identity)
                devices.append({"label": label, "is_default": is_default, "sections": sections})
        stored_trails |= {trail.id: _stored(trail, found) for trail in own}
    which = _CHOSEN_IN_A_RUN if is_single else "the most notable of the first runs"
    return {
        "title": text(listed(PurePath(inventory.manifest.input).name for inventory in view.inventories)),
        "subtitle": _subtitle(view, runs[0]),
        "facts": text(run_facts(view, evidence)),
        "version": __version__,
        "sections": _filled(RUN_SECTIONS, runs[0]) if is_single else _filled(SUITE_SECTIONS, runs),
        "trails": stored_trails,
        "devices": devices,
        "other_devices": _others(runs, {own["label"] for own in devices}) if detailed < count else [],
        "devices_cut": f"{detailed} of {count:,} devices have details: {which}." if detailed < count else "",
    }


def _subtitle(view: View, run: RunSubject) -> str:
    """What tells it from the report of another input of the same name."""
    parts = [run.label(run.all_devices[0])] if len(run.all_devices) == 1 and run.number is None else []
    if has_start_times(run.evidence.run) and (zero := run.evidence.run.zero_ns) > 0:
        parts.insert(0, f"{datetime.fromtimestamp(zero // 10**9, timezone.utc):%Y-%m-%d %H:%M:%S} UTC")
    return text(", ".join([*parts, *([] if view.is_whole else [str(view.selection)])]))


def _chosen(run: RunSubject, own: list[Trail], runs: int) -> list[Identity]:
    """The devices that get details, the default first."""
    selected, notable = set(run.all_devices), run.notable_devices
    linked = [stop.device for trail in own for stop in trail.stops]
    if runs > 1:
        wanted = dict.fromkeys(device for device in [*linked[:1], *notable] if device in selected)
        return list(wanted)[: max(MOST_DEVICES // runs, 1)]
    main = [Identity.of(run.advice.main)] if run.advice.main else []
    named = [finding.device for finding in run.findings if finding.device]
    needed = dict.fromkeys(device for device in [*notable[:1], *linked, *named, *main] if device in selected)
    stages = filter(None, (device_of_stage(run, stage) for stage in run.evidence.stages[: MOST_DEVICES // 2]))
    wanted = dict.fromkeys([*needed, *notable[: MOST_DEVICES // 2], *stages, *notable])
    return list(wanted)[: min(max(len(needed), MOST_DEVICES), MOST_LINKED_DEVICES)]


def _stops_on(subject: DeviceSubject, run: RunSubject, own: list[Trail]) -> dict[Stop, dict[str, Any]]:
    found = {}
    for trail in own if subject.has_timeline else ():
        for stop in trail.stops:
            if stop.device == subject.device.identity and (instance := stop.find(subject)):
                link = subject.to_place(instance.place, TRAIL_CLAIM if trail.tables else 1)
                words = {"title": stop.title, "caption": text(instance.caption)}
                found[stop] = words | {"device": run.key(stop.device), "mark": link and link["mark"]}
    return found


def _stored(trail: Trail, found: dict[Stop, dict[str, Any]]) -> dict[str, Any]:
    stops = [found[stop] for stop in trail.stops if stop in found]
    return {"text": text(trail.text), "stops": stops, "tables": trail.tables}


def _of_device(subject: DeviceSubject) -> list[dict[str, Any]]:
    others = _filled(DEVICE_SECTIONS, subject)
    return [*_filled({"Timeline": timeline.timeline}, subject), *others]


def _others(runs: list[RunSubject], detailed: set[str]) -> list[dict[str, str]]:
    """The devices without details, each with the options that would select it."""

    def options(run: RunSubject, device: Identity) -> str:
        number = {"--rank": device.rank} if device.rank is not None else {"--device": device.device_id}
        chosen = ({} if run.number is None else {"--run": shlex.quote(device.run)}) | number
        return text(" ".join(f"{name} {value}" for name, value in chosen.items() if value is not None))

    return [
        {"label": label, "options": options(run, device)}
        for run in runs
        for device in run.all_devices
        if (label := run.key(device)) not in detailed
    ]


def _filled(sections: Sections[Subject], subject: Subject) -> list[dict[str, Any]]:
    return [
        {"title": title, "blocks": blocks}
        for title, section in sections.items()
        if (blocks := list(section(subject)))
    ]
