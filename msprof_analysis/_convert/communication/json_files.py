"""`communication.json` and `communication_matrix.json`."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from .model import MEGA, Collective, Link, Links, Steps, Times, Traffic, digest, ratio, total_link

_TRANSPORTS = ("RDMA", "HCCS", "PCIE", "SDMA", "SIO")
_TIME_INFO, _BANDWIDTH_INFO = "Communication Time Info", "Communication Bandwidth Info"
Json = dict[str, Any]


def write_flat(folder: Path, collectives: list[Collective]) -> None:
    """As msprof writes them, with every collective's links."""
    total, uses = "Total HCCL Operators", defaultdict(list)
    for own in collectives:
        for ranks, link in own.links.items():
            uses[ranks].append(link)
    matrix = {own.key: _links(own.links) for own in collectives}
    matrix[total] = _links({ranks: total_link(links) for ranks, links in uses.items()})
    _write(folder, _entries(collectives, total), matrix)


def write_by_step(folder: Path, steps: Steps) -> None:
    """As torch_npu writes them, with a digest of the links."""
    times = {
        step: {kind: _entries(own, "Total Op Info") for kind, own in kinds.items()}
        for step, kinds in steps.items()
    }
    matrix = {
        step: {
            kind: {"@".join(key): _links(links) for key, links in digest(own).items()}
            for kind, own in kinds.items()
        }
        for step, kinds in steps.items()
        if any(kinds.values())
    }
    _write(folder, times, matrix)


def _write(folder: Path, times: Json, matrix: Json) -> None:
    (folder / "communication.json").write_text(json.dumps(times))
    (folder / "communication_matrix.json").write_text(json.dumps(matrix))


def _entries(collectives: list[Collective], total_name: str) -> Json:
    entries = {own.key: _entry(own) for own in collectives}
    return entries | {total_name: _total(collectives)} if collectives else entries


def _entry(collective: Collective) -> Json:
    return {
        _TIME_INFO: {"Start Timestamp(us)": collective.start_ns / 1000, **_times(collective.times)},
        _BANDWIDTH_INFO: {
            transport: _traffic(own)
            | {
                "Bandwidth(GB/s)": ratio(own.size_bytes, own.ns),
                "Large Packet Ratio": own.large_share(transport),
            }
            for transport, own in (dict.fromkeys(_TRANSPORTS, Traffic()) | collective.traffic).items()
        },
    }


def _total(collectives: list[Collective]) -> Json:
    traffic = defaultdict(Traffic, {transport: Traffic() for transport in _TRANSPORTS})
    for collective in collectives:
        for transport, own in collective.traffic.items():
            traffic[transport].add(own)
    return {
        _TIME_INFO: _times(Times(*map(sum, zip(*(own.times for own in collectives), strict=True)))),
        _BANDWIDTH_INFO: {transport: _traffic(own) for transport, own in traffic.items()},
    }


def _times(times: Times) -> Json:
    return {
        "Elapse Time(ms)": times.elapsed / MEGA,
        "Transit Time(ms)": times.transit / MEGA,
        "Wait Time(ms)": times.wait / MEGA,
        "Synchronization Time(ms)": times.synchronization / MEGA,
        "Idle Time(ms)": times.idle / MEGA,
        "Wait Time Ratio": ratio(times.wait, times.wait + times.transit),
        "Synchronization Time Ratio": ratio(times.synchronization, times.synchronization + times.transit),
    }


def _traffic(traffic: Traffic) -> Json:
    return {
        "Transit Size(MB)": traffic.size_bytes / MEGA,
        "Transit Time(ms)": traffic.ns / MEGA,
        "Size Distribution": {
            size / MEGA: [count, ns / MEGA] for size, (count, ns) in traffic.packets.items()
        },
    }


def _links(links: Links) -> Json:
    return {f"{source}-{target}": _link(link) for (source, target), link in links.items()}


def _link(link: Link) -> Json:
    return {
        "Transport Type": link.transport,
        "Transit Size(MB)": link.size_bytes / MEGA,
        "Transit Time(ms)": link.ns / MEGA,
        "Bandwidth(GB/s)": link.bandwidth,
    } | ({"Op Name": link.op_name} if link.op_name else {})
