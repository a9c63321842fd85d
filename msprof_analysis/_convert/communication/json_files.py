"""`communication.json` and `communication_matrix.json`."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from .digests import Steps, total_link
from .model import MEGA, Collective, Link, Links, Matrix, Times, Traffic, ratio

TIMES_FILE, MATRIX_FILE = "communication.json", "communication_matrix.json"
_TRANSPORTS = ("RDMA", "HCCS", "PCIE", "SDMA", "SIO")
_TIME_INFO, _BANDWIDTH_INFO = "Communication Time Info", "Communication Bandwidth Info"
Json = dict[str, Any]


def write_flat(folder: Path, collectives: list[Collective], matrix: Matrix) -> None:
    """As msprof writes them, with every collective's links."""
    total, uses = "Total HCCL Operators", defaultdict(list)
    for links in matrix.values():
        for ranks, link in links.items():
            uses[ranks].append(link)
    if collectives:
        (folder / TIMES_FILE).write_text(json.dumps(_entries(collectives, total)))
    if matrix:
        totals = _links({ranks: total_link(links) for ranks, links in uses.items()})
        (folder / MATRIX_FILE).write_text(json.dumps(_matrix(matrix) | {total: totals}))


def write_by_step(folder: Path, steps: Steps) -> list[str]:
    """As torch_npu writes them, with a digest of the links. Returns the files that would be empty."""
    times = {
        step: {kind: _entries(own.collectives, "Total Op Info") for kind, own in sections.items()}
        for step, sections in steps.items()
    }
    matrix = {
        step: {kind: _matrix(own.digest) for kind, own in sections.items()}
        for step, sections in steps.items()
        if any(sections.values())
    }
    empty = []
    for name, content in ((TIMES_FILE, times), (MATRIX_FILE, matrix)):
        if any(own for sections in content.values() for own in sections.values()):
            (folder / name).write_text(json.dumps(content))
        else:
            empty.append(name)
    return empty


def _matrix(matrix: Matrix) -> Json:
    return {"@".join(key): _links(links) for key, links in matrix.items()}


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
