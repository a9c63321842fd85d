"""What changed between the releases of torch_npu. A folder gets the form of the one that recorded it."""

from .._storage import ProfileEntry


def is_early(entry: ProfileEntry) -> bool:
    """Until early 2025 `profiler_info` named no versions, files no device, and communication was `HCCL`."""
    return "activities" in entry.setup.switches and not {"cann", "torch_npu"} & set(entry.versions)


def says_block_num(entry: ProfileEntry) -> bool:
    """CANN 9 renamed `Block Dim`. Scripts mostly know that older name, so it serves where this is unknown."""
    major = entry.versions.get("cann", "").partition(".")[0]
    return major.isdecimal() and int(major) >= 9
