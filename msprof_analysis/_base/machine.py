"""The cores and the memory that this process may use. In a container, those are fewer than the host's."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ROOT = Path("/")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups("cpu"):
        # "max", or -1 in version 1, is no limit.
        quota = _text(group / "cpu.max") or _text(group / "cpu.cfs_quota_us") + _text(
            group / "cpu.cfs_period_us"
        )
        if found := re.match(r"(\d+)\s+([1-9]\d*)", quota):
            cores = min(cores, math.ceil(int(found[1]) / int(found[2])))
    return max(cores, 1)


def available_bytes() -> int:
    if kilobytes := _number(ROOT / "proc/meminfo", "MemAvailable:"):
        available = kilobytes * 1024
    else:  # macOS tells only its total.
        available = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    for group in _control_groups("memory"):
        if limit := _number(group / "memory.max") or _number(group / "memory.limit_in_bytes"):
            used = _number(group / "memory.current") or _number(group / "memory.usage_in_bytes")
            # Cached files count as used, but give way.
            cached = sum(_number(group / "memory.stat", f"{own}_file") for own in ("active", "inactive"))
            available = min(available, limit - max(used - cached, 0))
    return max(available, 0)


def _control_groups(controller: str) -> Iterator[Path]:
    """Yields the folder of this process's group, and those above it, since each can set a limit."""
    for line in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(name.lstrip("/"))
            yield from (ROOT / "sys/fs/cgroup" / controllers / own for own in (group, *group.parents))


def _number(file: Path, label: str = "") -> int:
    """Returns 0 if there is none."""
    found = re.search(rf"^{label}\s*(\d+)", _text(file), re.MULTILINE)
    return int(found[1]) if found else 0


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""
