"""Which devices get details, and the reading of those."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._view import Identity
from .blocks import text
from .budget import MOST_DEVICES, MOST_LINKED_DEVICES, Budget
from .subjects import DeviceSubject, RunSubject
from .trails import Stop, Trail, device_of_stage, trails, trails_of_waits
from .windows import TRAIL_CLAIM

_CHOSEN_IN_A_RUN = (
    "those that the findings and the advice lead to, those that stand out, and the first others"
)
_CHOSEN_IN_A_SUITE = "the most notable of the first runs"


@dataclass
class _Plan:
    run: RunSubject
    trails: list[Trail]
    devices: list[Identity]
    found: dict[Stop, dict[str, Any]] = field(default_factory=dict)


def details(
    runs: list[RunSubject], sections_of: Callable[[DeviceSubject], list[dict[str, Any]]], budget: Budget
) -> dict[str, Any]:
    """The page's devices, and the trails with their stops on those."""
    plans = [_plan(run, len(runs)) for run in runs[:MOST_DEVICES]]
    detailed, count = sum(len(own.devices) for own in plans), sum(len(run.all_devices) for run in runs)
    devices: list[dict[str, Any]] = []
    for plan in plans:
        for subject in plan.run.devices(plan.devices, budget.divided(detailed)):
            _find_stops(plan, subject)
            if sections := sections_of(subject):
                own = subject.device.identity
                is_default = own == plans[0].devices[0]
                devices.append({"label": plan.run.key(own), "is_default": is_default, "sections": sections})
    which = _CHOSEN_IN_A_RUN if len(runs) == 1 else _CHOSEN_IN_A_SUITE
    return {
        "trails": {trail.id: _stored(plan, trail) for plan in plans for trail in plan.trails},
        "devices": devices,
        "other_devices": _others(runs, {own for plan in plans for own in plan.devices}),
        "devices_cut": f"{detailed} of {count:,} devices have details: {which}." if detailed < count else "",
    }


def _plan(run: RunSubject, runs: int) -> _Plan:
    """Its first device is the one that the page opens with."""
    own, selected, notable = list(trails(run)), set(run.all_devices), run.notable_devices
    linked = [stop.device for trail in own for stop in trail.stops if stop.device in selected]
    if runs > 1:
        return _Plan(run, own, list(dict.fromkeys([*linked[:1], *notable]))[: max(MOST_DEVICES // runs, 1)])
    named = [*(finding.device for finding in run.findings), run.advice.main and Identity.of(run.advice.main)]
    needed = dict.fromkeys([*notable[:1], *linked, *(device for device in named if device in selected)])
    stages = (device_of_stage(run, stage) for stage in run.evidence.stages)
    wanted = filter(None, dict.fromkeys([*needed, *notable[: MOST_DEVICES // 2], *stages, *notable]))
    most = min(max(len(needed), MOST_DEVICES), MOST_LINKED_DEVICES)
    return _Plan(run, [*own, *trails_of_waits(run)], list(wanted)[:most])


def _find_stops(plan: _Plan, subject: DeviceSubject) -> None:
    for trail in plan.trails if subject.has_timeline else ():
        for stop in trail.stops:
            if stop.device == subject.device.identity and (instance := stop.find(subject)):
                link = subject.to_place(instance.place, 1 if trail.is_minor else TRAIL_CLAIM)
                words = {"title": stop.title, "caption": text(instance.caption)}
                plan.found[stop] = words | {
                    "device": plan.run.key(stop.device),
                    "mark": link and link["mark"],
                }


def _stored(plan: _Plan, trail: Trail) -> dict[str, Any]:
    stops = [plan.found[stop] for stop in trail.stops if stop in plan.found]
    return {"text": text(trail.text), "stops": stops, "tables": trail.tables}


def _others(runs: list[RunSubject], detailed: set[Identity]) -> list[dict[str, str]]:
    return [
        {"label": run.key(device), "options": _options(run, device)}
        for run in runs
        for device in run.all_devices
        if device not in detailed
    ]


def _options(run: RunSubject, device: Identity) -> str:
    """Those that select it."""
    is_among_runs = run.number is not None
    options = {"--run": shlex.quote(device.run) if is_among_runs else None, "--rank": device.rank}
    options |= {"--device": device.device_id} if device.rank is None else {}
    return text(" ".join(f"{name} {value}" for name, value in options.items() if value is not None))
