"""The thresholds of the gate, from a TOML file and from flags."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from .._base.paths import read_at_most, user_path
from .._base.wording import cause
from ..errors import InputError, UsageError
from .measurement import Amount

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_SETTINGS_BYTES = 2**20
STEP_PERCENT = 10


class _KernelSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kernel_percent: Amount = 10
    min_share_percent: Amount = 0.35


class Settings(_KernelSettings, frozen=True):
    total_percent: Amount = 2
    step_percent: Amount | None = None
    """If it is given, it holds for mere repetitions too."""
    false_alarm_percent: Annotated[float, msgspec.Meta(ge=1e-9, le=50)] = 1
    min_common_percent: Amount = 50
    communication_percent: Amount | None = None
    idle_percent: Amount | None = None
    memory_percent: Amount | None = None
    scale_counts: bool = True
    ignore: list[str] = msgspec.field(default_factory=list)
    kernels: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)
    """By pattern of the name, the `PER_KERNEL` settings that differ."""


PER_KERNEL = _KernelSettings.__struct_fields__
S = TypeVar("S", bound=_KernelSettings)


def load_settings(config: str | os.PathLike[str] | None, overrides: Mapping[str, Any]) -> Settings:
    """The settings of the file, with those overrides that are not None."""
    stored = {} if config is None else _read(user_path(config))
    _checked(stored, f"{config}: ")  # Alone first, so that an error names the file.
    return _checked(stored | _plain({name: own for name, own in overrides.items() if own is not None}), "")


def _read(path: Path) -> dict[str, Any]:
    try:
        content = read_at_most(path, MAX_SETTINGS_BYTES, "settings")
        values: dict[str, Any] = tomllib.loads(content.decode("utf-8-sig"))
    except InputError as error:
        raise UsageError(str(error)) from error
    except OSError as error:
        raise UsageError(f"{path}: {cause(error)}") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML in UTF-8 ({error})") from error
    return values


def _plain(value: Any) -> Any:
    """The value with Python's numbers for NumPy's, which msgspec refuses."""
    if isinstance(value, Mapping):
        return {key: _plain(own) for key, own in value.items()}
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _checked(values: dict[str, Any], place: str) -> Settings:
    settings = _converted(values, Settings, place)
    for pattern, own in settings.kernels.items():  # One by one, since msgspec does not name a key.
        _converted(own, _KernelSettings, f"{place}kernels.{pattern!r}: ")
    return settings


def _converted(values: dict[str, Any], model: type[S], place: str) -> S:
    try:
        return msgspec.convert(values, model)
    except msgspec.ValidationError as error:
        names = model.__struct_fields__
        hint = "" if set(values) <= set(names) else f"; the settings are: {', '.join(names)}"
        raise UsageError(f"{place}wrong setting: {error}{hint}") from error
