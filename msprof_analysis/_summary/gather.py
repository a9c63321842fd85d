"""Runs the analyses that a summary needs, a device at a time."""

import pandas as pd

from .._analysis import attribution as _attribution
from .._analysis import limits as _limits
from .._analysis import memory as _memory
from .._analysis import stats as _stats
from .._analysis import time as _time
from .._analysis.frames import labelled, stacked
from .._analysis.idle import Queues
from .._analysis.ranks.links import Links
from .._analysis.ranks.stragglers import judge
from .._analysis.ranks.waits import Matching
from .._api import Source, opened
from .._storage.reader import Inventory
from .._view.device import DeviceRows, devices_of
from .._view.problems import Checklist
from .cluster import outliers
from .evidence import Details, Evidence
from .result import Summary

_MOST_ROWS = 10


def summary(source: Source) -> Summary:
    """Say why a run takes as long as it does. Print the result, or take its data with `to_dict`.

    Args:
        source: An inventory, its path, or anything that `export` takes.
    """
    inventory = opened(source)  # The summary itself names what is missing.
    return Summary(inventory._manifest, gather(inventory))


def gather(inventory: Inventory) -> Evidence:
    checklist, devices, steps = Checklist(inventory), [], []
    matching, links = Matching(), Links()
    busiest: tuple[DeviceRows, Queues] | None = None
    for device in devices_of(inventory):
        checklist.add(device)
        if device.is_measured:
            matching.add(device)
            links.add(device)
            queues = Queues(device)
            causes = queues.idle_time().drop(columns="free_ns").add_prefix("free_")
            times = _time.time_by_device(device).assign(kernels=len(device.kernels))
            devices.append(labelled(device.identity, times.join(causes)))
            steps.append(labelled(device.identity, _time.time_by_step(device)))
            if not busiest or device.compute.length > busiest[0].compute.length:
                busiest = device, queues
    by_device, by_step = (stacked(frames) if frames else pd.DataFrame() for frames in (devices, steps))
    return Evidence(
        devices=by_device,
        steps=by_step,
        problems=checklist.frame(),
        details=_details(*busiest) if busiest else None,
        verdict=judge(inventory, matching),
        outliers=outliers(by_device),
        slow_links=links.slow(),
    )


def _details(device: DeviceRows, queues: Queues) -> Details:
    kernels, limits = _stats.kernel_stats(device, "name"), _limits.kernel_limits(device, "name")
    return Details(
        identity=device.identity,
        kernels=kernels.join(limits.drop(columns=kernels.columns, errors="ignore")),  # Both have one order.
        collectives=_stats.collective_stats(device),
        gaps=queues.longest_gaps(_MOST_ROWS),
        operators=_attribution.time_by_operator(device),
        ranges=_attribution.time_by_range(device),
        memory_peaks=_memory.memory_peaks(device),
        memory_holders=_memory.memory_holders(device),
    )
