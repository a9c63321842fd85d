"""What the headers of both kinds of file, old and new, stand for."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from ..parser_table import Origin, ParserTable, Read, reading

ROWS = ParserTable(
    Origin.DEVICE,
    "op_summary.csv",
    "op_summary",
    reading(ints="start_ns duration_ns", texts="op_name"),
    optional=reading(
        ints="device_id step_id model_id index_id stream_id task_id context_id block_num mix_block_num",
        texts="op_type task_type op_state op_flag input_shapes input_data_types input_formats"
        " output_shapes output_data_types output_formats",
    ),
)
"""Any other column is a metric, with the name and the unit that it has in the parser's `MetricSummary`."""

REQUIRED = {
    "op_name": "Op Name or Name",
    "start_ns": "Task Start Time(us) or Start Time(us)",
    "duration_ns": "Task Duration(us) or Duration(us)",
}
TIMES = ("start_ns", "duration_ns")
DECIMALS_OF_NS = {"ns": 0, "us": 3, "ms": 6}

# Headers are compared by their letters and digits alone.
_NAMES = {name.replace("_", ""): name for name in ROWS.wanted} | {
    "name": "op_name",
    "type": "op_type",
    "acceleratorcore": "task_type",
    "taskstarttime": "start_ns",
    "starttime": "start_ns",
    "taskduration": "duration_ns",
    "duration": "duration_ns",
    "hf32eligible": "op_flag",
    "inferid": "index_id",
    "blockdim": "block_num",
    "mixblockdim": "mix_block_num",
}
_WITHOUT_A_COLUMN = {"", "taskwaittime", "waittime", "memorybound", "modelname"}
_METRIC = re.compile(
    r"^(ai[cv]|aicore|cube)[_ ]|_(time|ratio|rate|cycles|bw|datas|fops|hit|miss|victim)(_|$)"
)
_METRIC_UNITS = ("", "us", "gb/s", "kb", "%")


class Header(NamedTuple):
    text: str
    unit: str
    name: str | None
    """None if the column is not read."""
    is_known: bool = True

    @property
    def read(self) -> Read:
        assert self.name
        return ROWS.wanted.get(self.name, Read.INT if self.name.endswith("_cycles") else Read.REAL)


def parse_headers(cells: Sequence[str]) -> list[Header]:
    has_core_prefix = any(re.match(r"\s*ai[cv].total.cycles", cell, re.IGNORECASE) for cell in cells)
    headers: list[Header] = []
    for cell in cells:
        header = _header(cell.strip(), "aic_" if has_core_prefix else "")
        if header.name and header.name not in ROWS.wanted and header.name in (h.name for h in headers):
            header = header._replace(name=f"{header.name}_extra")  # The export has cut this suffix off.
        headers.append(header)
    return headers


def _header(text: str, cube_prefix: str) -> Header:
    plain = unicodedata.normalize("NFKC", text).lower().replace("\N{GREEK SMALL LETTER MU}", "u")
    label, _, bracketed = (part.strip() for part in plain.partition("("))
    unit = bracketed.rstrip(") ")
    letters = re.sub(r"[\W_]", "", label)
    if letters in _NAMES or letters in _WITHOUT_A_COLUMN:
        return Header(text, unit, _NAMES.get(letters))
    if not _METRIC.search(label) or unit not in _METRIC_UNITS:
        return Header(text, unit, None, is_known=False)
    renamed = {"aicore_time": f"{cube_prefix}total_time", "aiv_time": "aiv_total_time"}
    name = re.sub(r"\W+", "_", label)
    return Header(text, unit, renamed.get(name, name))
