"""Where each profile's files go, so that Huawei's cluster analysis finds them."""

import json
import re
from pathlib import Path

from .._storage import ProfileEntry

_KINDS = "op_summary|task_time|(op|api|communication)_statistic|step_trace"
_KINDS += "|npu_(module_)?mem|memory_record|operator_memory"
_OWN_FILE = re.compile(
    rf"({_KINDS})(_slice_[0-9]+)?_[0-9]{{14}}\.csv|msprof_[0-9]{{14}}\.db|info\.json\.[0-9]+"
    r"|msprof_[0-9]{14}\.json|communication(_matrix)?\.json|communication_analyzer\.db"
)
_TORCH_FILE = re.compile(
    r"((kernel|operator)_details|step_trace_time|(op|api)_statistic|l2_cache)\.csv"
    r"|(memory_record|operator_memory|npu_module_mem)\.csv|(ascend_pytorch_profiler(_[0-9]+)?|analysis)\.db"
    r"|(trace_view|communication(_matrix)?|profiler_info(_[0-9]+)?|profiler_metadata)\.json"
)
TORCH_SUFFIX = "_ascend_pt"


def is_own_file(path: Path) -> bool:
    return bool(_OWN_FILE.fullmatch(path.name))


def is_own_torch_file(path: Path) -> bool:
    return bool(_TORCH_FILE.fullmatch(path.name))


def run_folders(root: Path, labels: list[str]) -> dict[str, Path]:
    """By label, where each run goes. A run's folder is its label, so the output holds the same runs."""
    if len(labels) == 1:
        return {labels[0]: root}
    names: dict[str, str] = {}
    for label in labels:
        # Nothing that a file system refuses, that hides a folder, or that leads out of the root.
        name = label if label == "." else re.sub(r"[^\w ./@#+=,()-]|(?<![^/])[./]", "-", label)
        while name in names:
            name += "_"
        names[name] = label
    return {label: root / name for name, label in names.items()}


def torch_folder(root: Path, number: int, rank: int | None, stamp: str) -> Path:
    """Named `<worker>_<time>_ascend_pt`, as torch_npu does."""
    worker = f"profile{number}" if rank is None else f"rank{rank}"
    if (folder := root / f"{worker}_{stamp}000{TORCH_SUFFIX}").exists():
        folder = root / f"{worker}-{number}_{stamp}000{TORCH_SUFFIX}"
    folder.mkdir(parents=True)
    return folder


def profile_folder(root: Path, number: int, profile: ProfileEntry, stamp: str) -> Path:
    """Named like a capture."""
    return root / f"PROF_{number:06}_{stamp}000_{re.sub('[^A-Za-z0-9]', '', profile.profile_id)}"


def write_info(folder: Path, profile: ProfileEntry) -> None:
    """The file from which that analysis takes the rank."""
    info = {
        "rank_id": -1 if profile.rank is None else profile.rank,
        "hostname": profile.host,
        "pid": None if profile.pid is None else str(profile.pid),
        "platform_version": None if profile.chip_code is None else str(profile.chip_code),
    }
    for device in profile.devices or [0]:
        (folder / f"device_{device}").mkdir(parents=True)
        known = {key: value for key, value in info.items() if value is not None}
        (folder / f"device_{device}/info.json.{device}").write_text(json.dumps(known))
