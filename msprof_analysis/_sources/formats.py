"""The registry of input formats. See docs/inputs.md."""

import re
from typing import Any, NamedTuple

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
    is_minor: bool = False
    """Whether it goes with the export of kernels beside it, of whose times it need have none."""
    is_derived: bool = False
    """Whether it only repeats what a db or the raw files give, so that it is not read beside them."""
    folder: str = ""
    """A further folder of the capture in which msprof writes it."""

    @property
    def is_text(self) -> bool:
        return self.source in ("csv", "trace")

    def completes(self, main: "Format") -> bool:
        """Whether both are files of a text export, which gives the union of their rows."""
        return self.is_text and main.is_text and self.store != main.store

    def match(self, name: str) -> re.Match[str] | None:
        return re.fullmatch(self.pattern, name, re.IGNORECASE)


_DB, _CSV, _FILES = "unified_db:UnifiedDbStore", "csv_export:CsvStore", "framework:FrameworkStore"
_TRACE = "trace:TraceStore"
_TORCH_DB = r"ascend_(?:pytorch|mindspore)_profiler(?:_(?:rank)?(?P<rank>[0-9]{1,9})(?![0-9]))?.*\.db"

# What the profiler, or someone who collects files, adds to a name. Other tools' files begin alike.
_ENDING = r"(?:rank_?(?P<rank>[0-9]{1,9})(?![0-9])|slice|copy|[-_ ()0-9])*"
_STAMPED = "_(?:slice_)?[0-9]"


def _minor(store: str, label: str, start: str = "", **traits: Any) -> Format:
    """The names of its files `start` with this pattern, or else with the first words of the label."""
    name, _, suffix = label.partition(".")
    pattern = rf"{start or name.rstrip('_*')}{_ENDING}\.{suffix}"
    traits = {"has_tasks": False, "sliced": suffix == "csv", "is_minor": True} | traits
    return Format("csv", f"text_export:{store}Store", label, pattern, **traits)


_SUMMED: dict[str, Any] = {"of_framework": True, "is_derived": True}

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
    _minor("TaskTime", "task_time*.csv", has_tasks=True, is_derived=True, iterations_in="summary"),
    _minor("Communication", "communication.json", **_SUMMED, folder="analyze"),
    _minor("Matrix", "communication_matrix.json", **_SUMMED, folder="analyze"),
    _minor("StepTime", "step_trace_time.csv", **_SUMMED),
    _minor("Operator", "operator_details.csv", **_SUMMED),
    _minor("StepTrace", "step_trace_*.csv", has_steps=True, iterations_in="summary"),
    _minor("L2Cache", "l2_cache*.csv", of_framework=True, iterations_in="summary"),
    _minor("DeviceMemory", "npu_mem*.csv"),
    _minor("ModuleMemory", "npu_module_mem*.csv", of_framework=True),
    # PyTorch's files include the rows of msprof's, which have a time or a device in their names.
    _minor("MemoryRecord", "memory_record.csv", f"memory_record(?!{_STAMPED})", of_framework=True),
    _minor("MemoryRecord", "memory_record_*.csv", f"memory_record{_STAMPED}", is_derived=True),
    _minor("Allocation", "operator_memory.csv", f"operator_memory(?!{_STAMPED})", of_framework=True),
    _minor("Allocation", "operator_memory_*.csv", f"operator_memory{_STAMPED}", is_derived=True),
)
"""The best first."""
SOURCES = ("auto", *dict.fromkeys(format.source for format in FORMATS))


def check_source(source: object) -> None:
    if source not in SOURCES:
        raise UsageError(f"unknown source {source!r}; the sources are: {', '.join(SOURCES)}")
