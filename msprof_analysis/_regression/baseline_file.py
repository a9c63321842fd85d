"""A measurement as JSON, with a line for each kernel so that a diff shows what changed."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._base.wording import cause
from .._sources import CSV_SUFFIXES, DB_SUFFIXES
from ..errors import InputError
from .measurement import DETAILS, FIGURES, NAME, Measurement, no_kernels

FORMAT = "msprof-analysis baseline"
FORMAT_VERSION = 1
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


def is_baseline(head: bytes) -> bool:
    return FORMAT.encode() in head


def looks_like_baseline(path: Path) -> bool:
    """Any file that is not an export, so that a damaged baseline is reported as one."""
    return os.path.isfile(path) and path.suffix.lower() not in (*DB_SUFFIXES, *CSV_SUFFIXES)


def read_baseline(path: Path) -> Measurement:
    try:
        values = json.loads(path.read_bytes())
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
        by_name, by_shape = (_kernels(values[name], keys) for name, keys in _KEYS.items())
        totals = {name: _amount(value) for name, value in values["totals"].items()}
        return Measurement(
            by_name,
            by_shape,
            runs=max(1, int(values["runs"])),
            steps=int(values["steps"]),
            chip=values["chip"],
            ranks=list(map(int, values["ranks"])),
            devices=int(values["devices"]),
            evenness=_amount(values["evenness"]),
            setup={name: str(value) for name, value in values["setup"].items()},
            totals=totals,
            total_noise=_amount(values["total_noise"]),
            flaws=[] if len(by_name) else ["no kernel ran"],
        )
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}: damaged baseline ({type(error).__name__}: {error})") from error


def _amount(value: Any) -> float:
    """NaN compares as never too slow, so it must not get in."""
    if not 0 <= float(value) < np.inf:
        raise ValueError(f"{value} is no amount")
    return float(value)


def _kernels(rows: list[dict[str, Any]], keys: list[str]) -> pd.DataFrame:
    if not rows:
        return no_kernels(*keys)
    frame = pd.DataFrame(
        [{key: str(row[key]) for key in keys} | {f: _amount(row[f]) for f in FIGURES} for row in rows]
    )
    if frame.duplicated(keys).any() or not frame["calls"].all():
        raise ValueError("a kernel is listed twice, or has no calls")
    return frame
