"""The tables of `communication_analyzer.db`, which torch_npu's `analysis.db` has too."""

from collections.abc import Iterator
from pathlib import Path

from ..unified_db.database import Database, Row, database_at
from .digests import Steps
from .model import MEGA, Collective, Link, Matrix, ratio

_NAME = "hccl_op_name:T group_name:T"
_TRANSIT = "transport_type:T transit_size:N transit_time:N bandwidth:N"
_TIME = (
    f"{_NAME} start_timestamp:N elapse_time:N transit_time:N wait_time:N synchronization_time:N idle_time:N"
)
_BANDWIDTH = f"{_NAME} {_TRANSIT} large_packet_ratio:N package_size:N count:N total_duration:N"
_MATRIX = f"{_NAME} src_rank:T dst_rank:T {_TRANSIT}"


def write_analyzer_db(path: Path, collectives: list[Collective], matrix: Matrix) -> None:
    with database_at(path) as database:
        _write_times(database, collectives, "", ())
        rows = ((*name, *_link_cells(*link)) for name, links in matrix.items() for link in links.items())
        database.insert_rows("CommAnalyzerMatrix", _MATRIX, rows)


def write_step_tables(database: Database, steps: Steps) -> None:
    for step, sections in steps.items():
        for kind, section in sections.items():
            _write_times(database, section.collectives, "step:T type:T", (step, kind))
            rows = (
                (*name, *_link_cells(ranks, link), step, kind, link.op_name or "")
                for name, links in section.digest.items()
                for ranks, link in links.items()
            )
            database.insert_rows("CommAnalyzerMatrix", f"{_MATRIX} step:T type:T op_name:T", rows)


def _write_times(database: Database, collectives: list[Collective], more_columns: str, more: Row) -> None:
    times = (
        (
            own.name,
            own.group_hash,
            own.start_ns / 1000,
            *(ns / MEGA for ns in (*own.times, own.times.idle)),
            *more,
        )
        for own in collectives
    )
    database.insert_rows("CommAnalyzerTime", f"{_TIME} {more_columns}", times)
    packets = ((own.name, own.group_hash, *row, *more) for own in collectives for row in _packet_rows(own))
    database.insert_rows("CommAnalyzerBandwidth", f"{_BANDWIDTH} {more_columns}", packets)


def _packet_rows(collective: Collective) -> Iterator[Row]:
    """One for each size of packet, which repeats the totals of its transport."""
    for transport, own in collective.traffic.items():
        totals = (
            own.size_bytes / MEGA,
            own.ns / MEGA,
            ratio(own.size_bytes, own.ns),
            own.large_share(transport),
        )
        for size, (count, ns) in (own.packets or {0: (0, 0)}).items():
            yield transport, *totals, size / MEGA, count, ns / MEGA


def _link_cells(ranks: tuple[int, int], link: Link) -> Row:
    return *map(str, ranks), link.transport, link.size_bytes / MEGA, link.ns / MEGA, link.bandwidth
