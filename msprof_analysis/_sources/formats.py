"""The registry of input formats. docs/sources.md says how a profile's stores are chosen among them."""

import re
from typing import NamedTuple

from ..errors import UsageError

FRAMEWORK_OUTPUT = "ASCEND_PROFILER_OUTPUT"
FRAMEWORK_FILES = "FRAMEWORK"
MSPROF_OUTPUT = "mindstudio_profiler_output"
DB_SUFFIXES = (".db", ".sqlite", ".sqlite3")
CSV_SUFFIXES = (".csv", ".tsv", ".txt")
TRACE_SUFFIXES = (".json", ".gz")


class Format(NamedTuple):
    source: str
    """Its name in `--source` and in the manifest."""
    store: str
    """Its `Store`, as `module:class` in this package. It is imported only for an input that needs it."""
    label: str
    """What messages call its files."""
    pattern: str = ""
    """The names of an export's files. Without one, the format lies in folders."""
    suffixes: tuple[str, ...] = ()
    """Those of a file that the user names, which may be called anything."""
    sliced: bool = False
    of_framework: bool = False
    """Whether the framework writes it, beside the capture."""
    always: bool = False
    """Whether it gives the framework's tables whichever source is asked for."""
    has_tasks: bool = True
    """Otherwise it is the main source only where there is nothing else."""
    iterations_in: str = ""
    """The folder of a device in which the profiler of 2023 wrote a file for each iteration."""

    has_steps: bool = False
    """Whether it tells when each step or iteration began."""

    def completes(self, main: "Format") -> bool:
        """Whether both are files of a text export, which gives the union of their rows."""
        return {self.source, main.source} <= {"csv", "trace"} and self.store != main.store

    def match(self, name: str) -> re.Match[str] | None:
        return re.fullmatch(self.pattern, name, re.IGNORECASE)


_DB, _CSV, _FILES = "unified_db:UnifiedDbStore", "csv_export:CsvStore", "framework:FrameworkStore"
_TRACE = "trace:TraceStore"
_TORCH_DB = r"ascend_(?:pytorch|mindspore)_profiler(?:_(?:rank)?(?P<rank>[0-9]{1,9})(?![0-9]))?.*\.db"

PARSED = Format("sqlite", "parsed:ParsedStore", "sqlite/ folders")
OP_RESULT = Format("csv", "op_results:OpResultStore", "OpBasicInfo.csv", r"OpBasicInfo.*\.csv")
FORMATS = (
    PARSED,
    Format("db", _DB, "msprof_*.db", r"msprof(_[0-9].*)?\.db", DB_SUFFIXES),
    Format("db", _DB, "ascend_pytorch_profiler*.db", _TORCH_DB, of_framework=True, always=True),
    Format("raw", "raw:RawStore", "raw files in data/"),
    Format("raw", _FILES, f"{FRAMEWORK_FILES}/", of_framework=True, always=True, has_tasks=False),
    Format(
        "csv",
        _CSV,
        "op_summary*.csv",
        r"op_summary.*\.csv",
        CSV_SUFFIXES,
        sliced=True,
        iterations_in="summary",
    ),
    Format("csv", _CSV, "kernel_details.csv", r"kernel_details.*\.csv", sliced=True, of_framework=True),
    Format("trace", _TRACE, "trace_view.json", r"trace_view.*\.json(\.gz)?", sliced=True, of_framework=True),
    Format(
        "trace",
        _TRACE,
        "msprof_*.json",
        r"msprof(_(slice_)?[0-9].*)?\.json(\.gz)?",
        TRACE_SUFFIXES,
        sliced=True,
        iterations_in="timeline",
        has_steps=True,
    ),
    OP_RESULT,
)
"""The best first."""
SOURCES = ("auto", *dict.fromkeys(format.source for format in FORMATS))


def check_source(source: object) -> None:
    if source not in SOURCES:
        raise UsageError(f"unknown source {source!r}; the sources are: {', '.join(SOURCES)}")
