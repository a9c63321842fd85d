"""The thresholds of the gate, from a TOML file and from flags."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from .._base.wording import cause
from ..errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PER_KERNEL = ("kernel_percent", "min_share_percent")


@dataclass(frozen=True)
class Settings:
    kernel_percent: float = 10
    min_share_percent: float = 0.35
    total_percent: float = 2
    false_alarm_percent: float = 1
    min_common_percent: float = 50
    communication_percent: float | None = None
    idle_percent: float | None = None
    memory_percent: float | None = None
    scale_counts: bool = True
    ignore: list[str] = field(default_factory=list)
    kernels: dict[str, dict[str, float]] = field(default_factory=dict)
    """By pattern of the name, the `PER_KERNEL` settings that differ."""


def load_settings(path: Path | None, overrides: Mapping[str, Any]) -> Settings:
    stored = _checked(_read(path), f"{path}: ") if path else {}
    return Settings(
        **stored | _checked({name: value for name, value in overrides.items() if value is not None}, "")
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        values: dict[str, Any] = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {cause(error)}") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML in UTF-8 ({error})") from error
    return values


def _checked(values: Mapping[str, Any], place: str, allowed: tuple[str, ...] = ()) -> dict[str, Any]:
    allowed = allowed or tuple(setting.name for setting in fields(Settings))
    for name, value in values.items():
        if name not in allowed:
            raise UsageError(f"{place}unknown setting {name!r}; the settings are: {', '.join(allowed)}")
        if name == "ignore":
            if not isinstance(value, list | tuple) or not all(isinstance(pattern, str) for pattern in value):
                raise UsageError(f"{place}ignore must be a list of patterns")
        elif name == "scale_counts":
            if not isinstance(value, bool):
                raise UsageError(f"{place}scale_counts must be true or false, not {value!r}")
        elif name == "kernels":
            if not isinstance(value, Mapping) or not all(isinstance(own, Mapping) for own in value.values()):
                raise UsageError(f'{place}kernels must be tables such as [kernels."MatMul*"]')
            for pattern, own in value.items():
                _checked(own, f"{place}kernels.{pattern!r}: ", PER_KERNEL)
        elif isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
            raise UsageError(f"{place}{name} must be a number that is not negative, not {value!r}")
        elif name == "false_alarm_percent" and not 1e-9 <= value <= 50:
            raise UsageError(f"{place}{name} must be above 0 and at most 50, not {value!r}")
    return dict(values)
