"""Captures with text streams or samples of the cores, put together by hand."""

from .support import bare_capture, edit_json, export

TABLES = (
    "hccs", "nic", "nic_rates", "roce", "roce_rates", "netdev", "host_cpu", "host_memory", "host_disk",
    "host_network", "os_runtime_calls", "core_samples", "core_metrics",
)  # fmt: skip


def sampled_capture(path, chip=5, info=None, settings=None, **streams):
    """A stream is its content, or a list of its slices in which None is a missing one."""
    bare_capture(path, chip=chip)
    edit_json(path / "host/info.json", **{"cpuNums": 4, "sysClockFreq": 100, "pid": 7} | (info or {}))
    for folder in ("host", "device_0"):
        edit_json(path / folder / "sample.json", **{"host_disk_freq": 50} | (settings or {}))
        (path / folder / "data").mkdir()
    for kind, slices in streams.items():
        stem = f"host/data/{kind}.data" if kind.startswith("host_") else f"device_0/data/{kind}.data.0"
        for number, content in enumerate(slices if isinstance(slices, list) else [slices]):
            if content is not None:
                data = content.encode() if isinstance(content, str) else content
                (path / f"{stem}.slice_{number}").write_bytes(data)
    return path


def decode(folder, **arguments):
    return export(sampled_capture(folder / "PROF", **arguments), folder / "out", source="raw")


def problems(inventory, table):
    """Of one table, each as the name of its file and its message."""
    own = (problem for problem in inventory.manifest["problems"] if table in problem["tables"])
    return [f"{problem['file'].rpartition('/')[2]}: {problem['message']}" for problem in own]


def text(*lines):
    return "".join(f"{line}\n" for line in lines)
