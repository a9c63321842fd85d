"""Measurements as JSON, with a line for each kernel so that a diff shows what changed."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd

from .._base.paths import read_at_most
from .._base.wording import cause
from .._comparing import Unit
from .._sources import CSV_SUFFIXES, DB_SUFFIXES, TRACE_SUFFIXES
from .._sources.archives import is_archive
from .._sources.discovery import has_name_of_export
from ..errors import InputError
from .measurement import DETAILS, FIGURES, KERNEL, NAME, Amount, Measurement, no_kernels

FORMAT = "msprof-analysis baseline"
FORMAT_VERSION = 2
MAX_BASELINE_BYTES = 128 * 2**20
_HEAD_BYTES = 2**16
_OF_BASELINE = re.compile(rb'"format"\s*:\s*"msprof-analysis baseline"|"by_(name|shape)"\s*:\s*\[')
_OF_TRACE = re.compile(rb'"(traceEvents|ph)"\s*:|\A[^[{]{0,8}\[\s*\{')
_DECIMALS = {name: 1 if name.endswith("_ns") else 4 for name in FIGURES} | {"samples": 0, "calls": 6}
_KEYS = {"by_name": KERNEL, "by_shape": [*KERNEL, *DETAILS]}
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Positive = Annotated[int, msgspec.Meta(ge=1, le=2**53)]


class _Kernel(msgspec.Struct, kw_only=True):
    op_name: str
    samples: Amount
    calls: Annotated[float, msgspec.Meta(gt=0, le=2**53)]
    median_ns: Amount
    median_error: Amount
    mean_ns: Amount
    mean_error: Amount
    noise: Amount
    # Format 1 has none of these.
    part: str = ""
    low_ns: Amount | None = None
    high_ns: Amount | None = None
    max_ns: Amount | None = None
    slowest_ns: Amount | None = None
    burst: Amount = 0
    overlap: Amount = 1
    order: Amount | None = None


class _KernelWithShape(_Kernel, kw_only=True):
    input_shapes: str
    input_data_types: str
    input_formats: str


class _Run(msgspec.Struct, kw_only=True):
    runs: _Positive
    steps: _Count
    chip: str | None
    ranks: list[int]
    devices: _Positive
    setup: dict[str, str]
    evenness: Amount
    totals: dict[str, Amount]
    total_noise: Amount
    # Nor any of these.
    label: str | None = None
    unit: Unit | None = None
    units: _Positive = 1
    once: list[str] = []
    node_types: dict[str, str] = {}
    has_layers: bool = False
    knows_cores: bool = False
    has_timeline: bool = True
    is_of_launches: bool = False
    launches: dict[str, Annotated[list[tuple[_Count, _Count, _Count]], msgspec.Meta(min_length=1)]] = {}
    last_kernel: str | None = None
    calls: _Count = 0
    lost_calls: _Count = 0
    step_noise: Amount = 0
    step_error: Amount = 0
    phases: str = ""
    by_name: list[_Kernel]
    by_shape: list[_KernelWithShape]
    after_tuning: "_Run | None" = None


def as_json(runs: Mapping[str, Measurement]) -> str:
    """A single run is at the top, and several are in `suite`."""
    members = [f'"format": "{FORMAT}"', f'"format_version": {FORMAT_VERSION}']
    of_runs = [[f'"label": {_line(label)}', *_members(run)] for label, run in sorted(runs.items())]
    members += (
        of_runs[0]
        if len(of_runs) == 1
        else ['"suite": ' + _block("[]", [_block("{}", own) for own in of_runs])]
    )
    return _block("{}", members) + "\n"


def _line(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return text.encode(errors="backslashreplace").decode()  # A label may not be valid UTF-8.


def _block(brackets: str, members: list[str]) -> str:
    inside = ",".join(f"\n{member}" for member in members).replace("\n", "\n  ")
    return f"{brackets[0]}{inside}\n{brackets[1]}"


def _members(run: Measurement) -> list[str]:
    names = (name for name in _Run.__struct_fields__ if name not in ("label", "after_tuning", *_KEYS))
    facts: dict[str, Any] = {name: getattr(run, name) for name in names}
    facts = {name: round(own, 4) if isinstance(own, float) else own for name, own in facts.items()}
    if not run.is_of_launches:  # So that a committed file stays as it is when it is written again.
        del facts["is_of_launches"], facts["launches"]
    facts["totals"] = {name: round(value) for name, value in sorted(run.totals.items())}
    members = [f'"{name}": {_line(value)}' for name, value in facts.items()]
    for name, keys in _KEYS.items():
        kernels = getattr(run, name).sort_values(keys).round(_DECIMALS).astype({"samples": int})
        rows = kernels.assign(calls=kernels["calls"].clip(lower=1e-6))[[*keys, *FIGURES]].to_dict("records")
        members.append(f'"{name}": ' + _block("[]", list(map(_line, rows))))
    return members + (
        [f'"after_tuning": {_block("{}", _members(run.after_tuning))}'] if run.after_tuning else []
    )


def is_baseline(content: bytes) -> bool:
    try:
        return bool(json.loads(content)["format"] == FORMAT)
    except (ValueError, TypeError, KeyError, RecursionError):
        return False


def looks_like_baseline(path: Path) -> bool:
    """Any file that is no export, trace or archive, so that a damaged baseline is reported as one."""
    if not os.path.isfile(path) or is_archive(path) or path.suffix.lower() in (*DB_SUFFIXES, *CSV_SUFFIXES):
        return False
    return path.suffix.lower() not in TRACE_SUFFIXES or not _is_export(path)


def _is_export(path: Path) -> bool:
    """By its beginning, since a trace may have gigabytes. Where that tells nothing, by its name."""
    head = b""
    with suppress(OSError, EOFError, zlib.error), path.open("rb") as file:
        is_zipped = file.peek(2).startswith(b"\x1f\x8b")
        head = (gzip.GzipFile(fileobj=file) if is_zipped else file).read(_HEAD_BYTES)
    head = head.replace(b"\0", b"")  # It may be UTF-16.
    if _OF_BASELINE.search(head):
        return False
    return bool(_OF_TRACE.search(head)) or has_name_of_export(path)


def read_baseline(path: Path) -> dict[str, Measurement]:
    """By label. The run of format 1 has none, and goes by "."."""
    try:
        values = json.loads(read_at_most(path, MAX_BASELINE_BYTES, "a baseline"))
    except OSError as error:
        raise InputError(f"{path}: {cause(error)}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a baseline file, since it is not valid JSON ({error})") from error
    if not isinstance(values, dict) or values.get("format") != FORMAT:
        raise InputError(f"{path}: not a baseline file; write one with msprof-analyze baseline")
    if (version := values.get("format_version")) not in (1, FORMAT_VERSION):
        raise InputError(
            f"{path}: format version {version!r}, but this release reads up to {FORMAT_VERSION}; "
            "upgrade msprof-analysis"
        )
    try:
        runs = (
            msgspec.convert(values["suite"], list[_Run])
            if "suite" in values
            else [msgspec.convert(values, _Run)]
        )
    except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path}: damaged baseline ({error})") from error
    found = {run.label or ".": _measurement(run, version > 1, path) for run in runs}
    if len(found) < max(len(runs), 1):
        raise InputError(f"{path}: damaged baseline (it has no run, or one twice)")
    return found


def _measurement(run: _Run, has_parts: bool, path: Path) -> Measurement:
    stored = msgspec.structs.asdict(run)
    del stored["label"]
    for name, keys in _KEYS.items():
        stored[name] = (
            _completed(pd.DataFrame(msgspec.to_builtins(stored[name]))) if stored[name] else no_kernels(*keys)
        )
        if stored[name].duplicated(keys).any():
            raise InputError(f"{path}: damaged baseline (a kernel is listed twice in {name})")
    stored["unit"] = run.unit or (Unit.MARKED if run.steps else Unit.RUN)
    stored["after_tuning"] = run.after_tuning and _measurement(run.after_tuning, has_parts, path)
    if run.steps and not has_parts:
        stored["units"] = run.steps + (run.steps > 1)  # With the warm-up.
        calls = stored["by_name"].set_index(NAME)["calls"]
        stored["once"] = list(calls.index[calls == calls[calls >= 1].min()])
    return Measurement(
        **stored, has_parts=has_parts, flaws=[] if len(stored["by_name"]) else ["no kernel ran"]
    )


def _completed(kernels: pd.DataFrame) -> pd.DataFrame:
    """With estimates for what format 1 lacks: the spread by the error, and the order by the names."""
    median, mean = kernels["median_ns"], kernels["mean_ns"]
    spread = 2 * median * kernels["median_error"] * np.sqrt(kernels["samples"])
    padded = kernels[NAME].map(lambda name: re.sub("[0-9]+", lambda number: number[0].zfill(20), name))
    estimates = {
        "low_ns": (median - spread).clip(lower=0),
        "high_ns": median + spread,
        # What the mean has beyond the median may all be of one call.
        "max_ns": median + spread + (mean - median).clip(lower=0) * kernels["calls"].clip(lower=1),
        "slowest_ns": median,
        "order": padded.rank(),
    }
    return kernels.assign(
        **{name: kernels[name].astype(float).fillna(own) for name, own in estimates.items()}
    )
