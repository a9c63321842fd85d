"""`communication.json` and `communication_matrix.json`: PyTorch's, by step, and msprof's flat ones.

MB is 10 ** 6 bytes here, whereas the CSV files have binary units. Starts are doubles, good to 0.25 µs.
"""

import re
from abc import abstractmethod
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import ClassVar, TypeVar

import msgspec
import pyarrow as pa
from msgspec import Raw, Struct, field

from ..._base.problems import FileError
from ..._base.records import Record, from_records
from ..._base.text import codec_of
from ..._base.wording import cause
from ..in_memory import Decoded, DecodedStore
from ..parser_table import Origin, ParserTable, reading
from ..store import Facts, Findings

T = TypeVar("T")

MAX_BYTES = 2**30
_LIMIT = 2**62
_MILLION = 10**6  # Of ms to ns, and of MB to bytes.
_STEP = re.compile(r"step_?([0-9]{1,9})?", re.IGNORECASE)
_DIGEST = re.compile(r"(.+)-(total|middle|(?:top|bottom)[0-9]+)")
_PAIR = re.compile(r"([0-9]{1,10})-([0-9]{1,10})")
_TOTALS = ("total op info", "total hccl operators")


def _table(name: str, ints: str, texts: str = "") -> ParserTable:
    columns = reading(ints=f"step_id {ints}", texts=f"op_name group_name {texts}")
    return ParserTable(Origin.DEVICE, name, name, columns)


TIMES = _table("times", "start_ns duration_ns transit_ns wait_ns synchronization_ns other_ns")
PACKETS = _table("packets", "packet_bytes count transit_ns", "link_type")
LINKS = _table("links", "local_rank remote_rank size_bytes transit_ns", "kind pick link_type")


class _Times(Struct):
    start: Decimal | None = field(name="Start Timestamp(us)")
    duration: Decimal | None = field(name="Elapse Time(ms)")
    transit: Decimal | None = field(name="Transit Time(ms)", default=None)
    wait: Decimal | None = field(name="Wait Time(ms)", default=None)
    synchronization: Decimal | None = field(name="Synchronization Time(ms)", default=None)
    other: Decimal | None = field(name="Idle Time(ms)", default=None)


class _Transport(Struct):
    packets: dict[Decimal, tuple[Decimal, Decimal]] = field(name="Size Distribution", default_factory=dict)


class _Collective(Struct):
    times: _Times = field(name="Communication Time Info")
    transports: dict[str, _Transport] = field(name="Communication Bandwidth Info", default_factory=dict)


class _Link(Struct):
    size: Decimal | None = field(name="Transit Size(MB)")
    transit: Decimal | None = field(name="Transit Time(ms)")
    link_type: str | None = field(name="Transport Type", default=None)
    op_name: str | None = field(name="Op Name", default=None)


class _JsonStore(DecodedStore):
    importer = "text_export"
    _tables: ClassVar[tuple[ParserTable, ...]]

    def has(self, source: ParserTable) -> bool:
        return any(source.name == own.name for own in self._tables)

    def column_names(self, source: ParserTable) -> list[str]:
        return list(source.columns)

    def facts(self) -> Facts:
        return self._facts

    @cached_property
    def _facts(self) -> Facts:
        rows = self._decoded(self._tables[0]).batch[:16]
        starts = rows["start_ns"].drop_null().to_pylist() if "start_ns" in rows.schema.names else []
        fingerprint = str(rows.to_pylist())
        return Facts(
            device_ranks={None: None}, first_task_ns=min(starts, default=None), fingerprint=fingerprint
        )

    def _decoded(self, source: ParserTable) -> Decoded:
        return Decoded(self._cache.get("tables", self._all_tables)[source.name], Findings())

    def _all_tables(self) -> dict[str, pa.RecordBatch]:
        rows: dict[str, list[Record]] = {table.name: [] for table in self._tables}
        for step_id, key, value in _entries(self.location):
            name, _, group = key.rpartition("@") if "@" in key else (key, "", None)
            ids = {"step_id": step_id, "op_name": name, "group_name": group or None}
            for table, row in self._rows(key, ids, value):
                rows[table.name].append(row)
        types = {own.name: {name: read.value for name, read in own.columns.items()} for own in self._tables}
        return {name: from_records(own, **types[name]) for name, own in rows.items()}

    @abstractmethod
    def _rows(self, key: str, ids: Record, value: Raw) -> Iterator[tuple[ParserTable, Record]]: ...


class CommunicationStore(_JsonStore):
    _tables = (TIMES, PACKETS)

    def _rows(self, key: str, ids: Record, value: Raw) -> Iterator[tuple[ParserTable, Record]]:
        collective = _parsed(self.location, key, value, _Collective)
        times = msgspec.structs.asdict(collective.times)
        start = {"start_ns": _scaled(times.pop("start"), 1000)}
        yield TIMES, ids | start | {f"{name}_ns": _scaled(ms, _MILLION) for name, ms in times.items()}
        for link_type, transport in collective.transports.items():
            for size, (count, ms) in transport.packets.items():
                packets = {"packet_bytes": _scaled(size, _MILLION), "count": _scaled(count, 1)}
                yield PACKETS, ids | packets | {"link_type": link_type, "transit_ns": _scaled(ms, _MILLION)}


class MatrixStore(_JsonStore):
    _tables = (LINKS,)

    def _rows(self, key: str, ids: Record, value: Raw) -> Iterator[tuple[ParserTable, Record]]:
        digest = _DIGEST.fullmatch(ids["op_name"])
        for pair, link in _parsed(self.location, key, value, dict[str, _Link]).items():
            if not (ranks := _PAIR.fullmatch(pair)):
                raise FileError(self.location, f"{key[:60]!r} has {pair[:60]!r}, which is no pair of ranks")
            row = ids | {
                "local_rank": int(ranks[1]),
                "remote_rank": int(ranks[2]),
                "link_type": link.link_type,
            }
            row |= {"size_bytes": _scaled(link.size, _MILLION), "transit_ns": _scaled(link.transit, _MILLION)}
            if digest:
                row |= {"kind": digest[1], "pick": digest[2], "op_name": link.op_name or None}
            yield LINKS, row


def _scaled(number: Decimal | None, factor: int) -> int | None:
    is_known = number is not None and number.is_finite() and -_LIMIT // factor < number < _LIMIT // factor
    return round(number * factor) if number is not None and is_known else None


def _entries(path: Path) -> Iterator[tuple[int | None, str, Raw]]:
    """Yields the step, key and value of each collective. Totals only repeat them."""
    for key, value in _parsed(path, "", _content(path), dict[str, Raw]).items():
        step = _STEP.fullmatch(key)
        classes = _parsed(path, key, value, dict[str, dict[str, Raw]]) if step else {"": {key: value}}
        for name, own in (entry for entries in classes.values() for entry in entries.items()):
            if not name.lower().startswith(_TOTALS):
                yield int(step[1]) if step and step[1] else None, name, own


def _content(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise FileError(path, "not a regular file")
        if path.stat().st_size > MAX_BYTES:
            raise FileError(path, f"larger than the limit of {MAX_BYTES >> 30} GiB")
        data = path.read_bytes()
    except OSError as error:
        raise FileError(path, cause(error)) from error
    if not data.strip():
        raise FileError(path, "empty")
    return data if data.isascii() else data.decode(codec_of(data, path)).encode()


def _parsed(path: Path, key: str, data: bytes | Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError as error:
        place = f"{key[:60]!r} is not as" if key else "not what"
        raise FileError(path, f"{place} the profiler writes ({error})") from error
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise FileError(path, f"not valid JSON ({error})") from error
