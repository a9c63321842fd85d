"""The limits of a container, on made-up files of the kernel."""

import os

import pytest

from msprof_analysis._base import machine

GB = 2**30
V2 = {"proc/self/cgroup": "0::/pods/one\n"}
V1 = {"proc/self/cgroup": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n1:name=systemd:/a:b\n"}


@pytest.fixture
def host(tmp_path, monkeypatch):
    """With 192 cores and 100 GB."""
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(192)), raising=False)

    def write(files):
        memory = {"proc/meminfo": f"MemTotal: 999999999 kB\nMemAvailable:   {100 * 2**20} kB\n"}
        for name, text in (memory | files).items():
            path = tmp_path / (name if name.startswith("proc") else f"sys/fs/cgroup/{name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n" if not name.startswith("proc") else text)

    return write


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 192),
        (V2 | {"pods/one/cpu.max": "max 100000"}, 192),
        (V2 | {"pods/one/cpu.max": "250000 100000"}, 3),
        (V2 | {"pods/one/cpu.max": "800000 100000", "pods/cpu.max": "400000 100000"}, 4),
        (V2 | {"cpu.max": "1000 100000"}, 1),
        (V1 | {"cpu,cpuacct/cpu.cfs_quota_us": 600000, "cpu,cpuacct/cpu.cfs_period_us": 100000}, 6),
        (V1 | {"cpu,cpuacct/cpu.cfs_quota_us": -1, "cpu,cpuacct/cpu.cfs_period_us": 100000}, 192),
    ],
)
def test_cores(host, files, cores):
    host(files)
    assert machine.usable_cores() == cores


@pytest.mark.parametrize(
    ("files", "gigabytes"),
    [
        ({}, 100),
        (V2 | {"pods/one/memory.max": "max", "pods/one/memory.current": GB}, 100),
        (V2 | {"pods/memory.max": 8 * GB, "pods/memory.current": 3 * GB}, 5),
        (
            V2
            | {"memory.max": 8 * GB, "memory.current": 8 * GB}
            | {"memory.stat": f"anon {GB}\ninactive_file {5 * GB}\nactive_file {2 * GB}"},
            7,
        ),
        (V1 | {"memory/memory.limit_in_bytes": 4 * GB, "memory/memory.usage_in_bytes": GB}, 3),
        (V1 | {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/memory.usage_in_bytes": GB}, 100),
    ],
)
def test_memory(host, files, gigabytes):
    host(files)
    assert machine.available_bytes() == gigabytes * GB
