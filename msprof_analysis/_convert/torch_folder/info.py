"""`profiler_info.json` and `profiler_metadata.json`, from what the inventory knows of the setup."""

from typing import Any

from ..._base.setup import Setup
from ..._storage import ProfileEntry

_COMMON = ("activities", "record_shapes", "profile_memory", "with_stack", "with_flops", "with_modules")
_METRICS = {
    "PipeUtilization": "PIPE_UTILIZATION",
    "ArithmeticUtilization": "ARITHMETIC_UTILIZATION",
    "Memory": "MEMORY_BANDWIDTH",
    "MemoryL0": "L0B_AND_WIDTH",
    "MemoryUB": "MEMORY_UB",
    "ResourceConflictRatio": "RESOURCE_CONFLICT_RATIO",
    "L2Cache": "L2_CACHE",
    "MemoryAccess": "MEMORY_ACCESS",
}


def profiler_info(entry: ProfileEntry, rank: int | None) -> dict[str, Any]:
    # Without `start_info`, which the inventory does not keep.
    facts = {
        "config": _config(entry),
        "end_info": None if entry.end_ns is None else {"collectionTimeEnd": entry.end_ns},
        "rank_id": rank,
        "torch_npu_version": entry.versions.get("torch_npu"),
        "cann_version": entry.versions.get("cann"),
    }
    return {key: value for key, value in facts.items() if value is not None}


def _config(entry: ProfileEntry) -> dict[str, Any]:
    common: dict[str, Any] = {}
    experimental: dict[str, Any] = {"_profiler_level": entry.level.title()} if entry.level else {}
    for name, value in entry.setup.switches.items():
        if name in _COMMON:
            common[name] = value
        elif name.startswith("schedule_"):
            count = int(value) if isinstance(value, str) and value.isdecimal() else value
            common.setdefault("schedule", {})[name.removeprefix("schedule_")] = count
        elif name == "aic_metrics" and isinstance(value, str) and value in _METRICS:
            experimental["_aic_metrics"] = f"ACL_AICORE_{_METRICS[value]}"
        else:
            experimental[name if name == "record_op_args" else f"_{name}"] = value
    return {"common_config": common, "experimental_config": experimental}


def profiler_metadata(setup: Setup, rank: int | None) -> dict[str, Any]:
    groups = {
        name: {
            "group_name": group.role,
            "group_rank": group.ranks.index(rank) if rank is not None and rank in group.ranks else None,
            "global_ranks": list(group.ranks),
        }
        for name, group in setup.parallel_groups.items()
    }
    facts = {
        "ENV_VARIABLES": setup.environment,
        "distributed_args": setup.distributed_args,
        "parallel_group_info": groups,
    }
    return {key: value for key, value in facts.items() if value}
