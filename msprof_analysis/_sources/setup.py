"""Reads how a profile was taken from the files that record it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from .._base.setup import ParallelGroup, Setup, Switch
from .metadata import Record

METADATA_KEYS = ("ENV_VARIABLES", "distributed_args", "parallel_group_info")
# People share an inventory, and a program can record any variable.
_ASCEND_VARIABLE = re.compile(r"(ASCEND|HCCL|ACLNN|PYTORCH_NPU|HOST_CACHE|TASK_QUEUE|CPU_AFFINITY)_\w+")
_MSPROF_SWITCHES = {"ai_core_metrics": "aic_metrics", "ai_core_profiling_mode": "aic_mode"}


def framework_switches(info: Record) -> dict[str, Switch]:
    """From `profiler_info.json`, under the names of the profiler's arguments."""
    config = _object(info.values.get("config"))
    given = _object(config.get("common_config")) | _object(config.get("experimental_config"))
    given |= {f"schedule_{key.lstrip('_')}": own for key, own in _object(given.get("schedule")).items()}
    return {key.lstrip("_"): own for key, own in given.items() if _is_switch(own)}


def msprof_switches(sample: Record) -> dict[str, Switch]:
    """From `sample.json`, under the same names."""
    found: dict[str, Switch] = {
        name: value for key, name in _MSPROF_SWITCHES.items() if (value := sample.text(key))
    }
    return found | ({"l2_cache": state == "on"} if (state := sample.text("l2CacheTaskProfiling")) else {})


def metadata_of_db(rows: Mapping[str | None, str | None]) -> dict[str, Any]:
    """The keys of `profiler_metadata.json`, from the rows of META_DATA. One that is no JSON is left out."""
    found = {}
    for key in METADATA_KEYS:
        try:
            found[key] = json.loads(rows.get(key) or "", parse_float=str, parse_int=str)
        except (ValueError, RecursionError):
            continue
    return found


def setup_of(
    switches: dict[str, Switch], metadata: Mapping[str, Any], cube_cores: int | None, vector_cores: int | None
) -> Setup:
    variables, arguments, groups = (_object(metadata.get(key)) for key in METADATA_KEYS)
    return Setup(
        switches,
        {
            key: own
            for key, own in variables.items()
            if _ASCEND_VARIABLE.fullmatch(key) and isinstance(own, str)
        },
        {key: int(float(own)) for key, own in arguments.items() if _is_count(own)},
        {name: group for name, own in groups.items() if (group := _group(_object(own)))},
        cube_cores,
        vector_cores,
    )


def _group(values: Mapping[str, Any]) -> ParallelGroup | None:
    ranks, role = values.get("global_ranks"), values.get("group_name")
    if not (isinstance(ranks, list) and ranks and all(map(_is_count, ranks))):
        return None
    return ParallelGroup.of(
        role.strip() if isinstance(role, str) else None, [int(float(own)) for own in ranks]
    )


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _is_switch(value: object) -> bool:
    is_list = isinstance(value, list) and all(isinstance(own, str) for own in value)
    return is_list or isinstance(value, bool | str)


def _is_count(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[0-9]{1,9}(\.0*)?", value))
