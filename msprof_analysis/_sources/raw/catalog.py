"""All tables that are decoded, and which of them the files of a folder give."""

from collections import defaultdict
from collections.abc import Iterator

from ...errors import InputError
from ..parser_table import ParserTable
from . import aicpu, sampled, system, workload
from .slices import Slice, slices_by_kind, slices_of
from .table import RawTable
from .workspace import Workspace

_TABLES = [*workload.TABLES, *aicpu.TABLES, *system.TABLES, *sampled.TABLES]
_HOST_PREFIXES = ("api_event.", "compact.", "additional.", "variable.", "host_")
_BY_NAME: defaultdict[str, list[RawTable]] = defaultdict(list)
for _table in _TABLES:
    _BY_NAME[_table.name].append(_table)


def _applies(raw: Workspace, table: RawTable) -> bool:
    try:
        return table.applies(raw)
    except InputError:
        return True  # It will fail, and say why.


def declared(source: ParserTable) -> Iterator[RawTable]:
    return (table for table in _BY_NAME.get(source.name, ()) if table.database in ("", source.database))


def files_of(raw: Workspace, table: RawTable) -> list[Slice]:
    return [part for kind in table.kinds for part in slices_of(raw, kind)]


def collected(raw: Workspace, source: ParserTable) -> RawTable | None:
    return next((table for table in declared(source) if files_of(raw, table) and _applies(raw, table)), None)


def decodable_kinds(raw: Workspace) -> set[str]:
    """The streams whose layout is known for this folder, whether or not it has them."""
    kinds = {kind for table in _TABLES if _applies(raw, table) for kind in (*table.kinds, *table.also_reads)}
    # In a capture of 2023, the first device's folder is both.
    is_host, is_device = raw.folder == raw.capture.host_side, raw.folder in raw.capture.devices
    return {kind for kind in kinds if (is_host if kind.startswith(_HOST_PREFIXES) else is_device)}


def undecoded_kinds(raw: Workspace) -> set[str]:
    return raw.once(slices_by_kind).keys() - raw.once(decodable_kinds)
