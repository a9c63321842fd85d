"""The figures that came from the official files. They stand, since each version derives them otherwise."""

from collections import defaultdict

import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import MISSING
from ..._tables import Table
from ..._tables.totals import COMM_LINKS, COMM_PACKETS, COMM_TIMES
from ..._view import Device
from ..totals import recorded_totals
from .derive import derived_collectives
from .model import Collective, Link, Matrix, Times
from .rows import group_hashes, python_rows

_NAME = "op_name group_name"
_LINK = "local_rank remote_rank link_type size_bytes transit_ns"


def collectives_of(device: Device) -> list[Collective]:
    """The selected ones, as recorded or else as derived from their steps."""
    derived, hash_of = derived_collectives(device), group_hashes(device.reader.entry.setup)
    selected = set(device.collectives["op_name"].to_pylist())
    links = {own.key: own.links for own in derived}
    found: dict[tuple[str, str], Collective] = {}
    times = _known(
        device, COMM_TIMES, f"{_NAME} step_id start_ns duration_ns transit_ns wait_ns synchronization_ns"
    )
    for name, group, step_id, start, *parts in python_rows(times.columns):
        if not device.period or name in selected:
            own = Collective(
                name, hash_of(group, name), start, MISSING if step_id is None else step_id, Times(*parts)
            )
            own.links = links.get(own.key, {})
            found.setdefault((name, group), own)
    packets = _known(device, COMM_PACKETS, f"{_NAME} link_type packet_bytes count transit_ns")
    for name, group, *packet in python_rows(packets.columns):
        if (name, group) in found:
            found[name, group].add_packets(*packet)
    rows = _known(device, COMM_LINKS, f"{_NAME} pick {_LINK}")
    for name, group, _, local, remote, *link in python_rows(
        arrays.filter(rows, arrays.is_null(rows["pick"])).columns
    ):
        if (name, group) in found:
            found[name, group].links[local, remote] = Link(*link)
    recorded = {own.key for own in found.values()}
    return [*found.values(), *(own for own in derived if own.key not in recorded)]


def digests_of(device: Device) -> dict[int, Matrix]:
    """By step."""
    rows = recorded_totals(device, COMM_LINKS, f"step_id kind pick {_NAME} {_LINK}")
    rows = _without_nulls(rows, "pick", *_LINK.split())
    hash_of = group_hashes(device.reader.entry.setup)
    found: dict[int, Matrix] = defaultdict(lambda: defaultdict(dict))
    for step_id, kind, pick, name, group, local, remote, transport, size, ns in python_rows(rows.columns):
        matrix = found[MISSING if step_id is None else step_id]
        matrix[f"{kind}-{pick}", hash_of(group, name)][local, remote] = Link(transport, size, ns, name)
    return found


def _known(device: Device, table: Table, columns: str) -> pa.RecordBatch:
    needed = set(columns.split()) - {"group_name", "step_id", "pick"}
    return _without_nulls(device.whole.read(table, columns), *needed)


def _without_nulls(rows: pa.RecordBatch, *columns: str) -> pa.RecordBatch:
    for name in columns:
        rows = arrays.filter(rows, ~arrays.is_null(rows[name]))
    return rows
