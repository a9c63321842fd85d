"""A measurement as JSON, with a line for each kernel so that a diff shows what changed."""

import json
import os
from pathlib import Path
from typing import Annotated

import msgspec
import pandas as pd

from .._base.paths import read_at_most
from .._base.wording import cause
from .._sources import CSV_SUFFIXES, DB_SUFFIXES
from ..errors import InputError
from .measurement import DETAILS, FIGURES, NAME, Amount, Measurement, no_kernels

FORMAT = "msprof-analysis baseline"
FORMAT_VERSION = 1
MAX_BASELINE_BYTES = 128 * 2**20
_DECIMALS = {
    "samples": 0,
    "calls": 6,
    "median_ns": 1,
    "mean_ns": 1,
    "median_error": 4,
    "mean_error": 4,
    "noise": 4,
}
_KEYS = {"by_name": [NAME], "by_shape": [NAME, *DETAILS]}


class _Kernel(msgspec.Struct):
    op_name: str
    samples: Amount
    calls: Annotated[float, msgspec.Meta(gt=0, le=2**53)]
    median_ns: Amount
    median_error: Amount
    mean_ns: Amount
    mean_error: Amount
    noise: Amount


class _KernelWithShape(_Kernel):
    input_shapes: str
    input_data_types: str
    input_formats: str


class _Baseline(msgspec.Struct):
    runs: Annotated[int, msgspec.Meta(ge=1)]
    steps: Annotated[int, msgspec.Meta(ge=0)]
    chip: str | None
    ranks: list[int]
    devices: int
    setup: dict[str, str]
    evenness: Amount
    totals: dict[str, Amount]
    total_noise: Amount
    by_name: list[_Kernel]
    by_shape: list[_KernelWithShape]


def as_json(measurement: Measurement) -> str:
    def line(value: object) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    head = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **{
            name: getattr(measurement, name)
            for name in ("runs", "steps", "chip", "ranks", "devices", "setup")
        },
        "evenness": round(measurement.evenness, 3),
        "totals": {name: round(value) for name, value in sorted(measurement.totals.items())},
        "total_noise": round(measurement.total_noise, 4),
    }
    parts = [f"  {line(name)}: {line(value)}" for name, value in head.items()]
    for name, keys in _KEYS.items():
        kernels = getattr(measurement, name).sort_values(keys).round(_DECIMALS).astype({"samples": int})
        rows = ",".join(f"\n    {line(kernel)}" for kernel in kernels[[*keys, *FIGURES]].to_dict("records"))
        parts.append(f'  "{name}": [{rows}\n  ]')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def is_baseline(content: bytes) -> bool:
    try:
        return bool(json.loads(content)["format"] == FORMAT)
    except (ValueError, TypeError, KeyError, RecursionError):
        return False


def looks_like_baseline(path: Path) -> bool:
    """Any file that is not an export, so that a damaged baseline is reported as one."""
    return os.path.isfile(path) and path.suffix.lower() not in (*DB_SUFFIXES, *CSV_SUFFIXES)


def read_baseline(path: Path) -> Measurement:
    try:
        values = json.loads(read_at_most(path, MAX_BASELINE_BYTES, "a baseline"))
    except OSError as error:
        raise InputError(f"{path}: {cause(error)}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a baseline file, since it is not valid JSON ({error})") from error
    if not isinstance(values, dict) or values.get("format") != FORMAT:
        raise InputError(f"{path}: not a baseline file; write one with msprof-analyze baseline")
    if (version := values.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {version!r}, but this release reads {FORMAT_VERSION}; "
            "upgrade msprof-analysis"
        )
    try:
        stored = msgspec.structs.asdict(msgspec.convert(values, _Baseline))
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{path}: damaged baseline ({error})") from error
    for name, keys in _KEYS.items():
        stored[name] = pd.DataFrame(msgspec.to_builtins(stored[name])) if stored[name] else no_kernels(*keys)
        if stored[name].duplicated(keys).any():
            raise InputError(f"{path}: damaged baseline (a kernel is listed twice in {name})")
    return Measurement(**stored, flaws=[] if len(stored["by_name"]) else ["no kernel ran"])
