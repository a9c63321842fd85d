"""The rules of the streams that are text, with values worked out by hand."""

import pytest

from fixtures.sampled.host import card_line, thread_line

from ..sampled_capture import decode, problems, text
from ..support import START_NS, UPTIME_NS, counts, rows

MB = 2**20
SECOND = 10**9
DEVICE_ZERO = START_NS - 500


def port_line(second, speed, *more):
    return " ".join(map(str, [f"{second}:000000000", speed, 5, 13107200.9, 200, 900, 2, 4, *[0] * 6, *more]))


def cpu_sample(second, *threads):
    return text(f"time {UPTIME_NS + second * SECOND}", f"{500 + second}.25 77.00", *threads)


def network_sample(second, **cards):
    return text(f"time {UPTIME_NS + second * SECOND}", *(card_line(n, *own) for n, own in cards.items()))


def disk_line(rates="1.00 K/s 2.00 K/s", rest="0.00 % 7.50 % python3"):
    return f"08:00:00 7 be/4 user {rates} {rest}"


def spans(inventory, table, *columns):
    """With the start and the end in seconds since the collection start."""
    found = rows(inventory, table, "start_ns", "end_ns", *columns)
    return [((start - START_NS) / SECOND, (end - START_NS) / SECOND, *rest) for start, end, *rest in found]


def test_hccs_keeps_its_last_interval_and_the_first_line_of_a_slice(tmp_path):
    slices = [text("time tx rx", "1:000000000 0 0"), text(f"3:0 {4 * MB} {MB}", f"1:500000000 {MB} {MB}")]
    assert rows(
        decode(tmp_path, hccs=slices), "hccs", "timestamp_ns", "tx_bytes_per_s", "rx_bytes_per_s"
    ) == [
        (DEVICE_ZERO + 1_500_000_000, 2 * MB, 2 * MB),
        (DEVICE_ZERO + 3 * SECOND, 2 * MB, 0),
    ]


def test_hccs_has_no_rate_where_a_counter_falls_or_the_time_stands(tmp_path):
    inventory = decode(tmp_path, hccs=text("1:0 9 9", "2:0 9 0", "2:0 9 0", f"3:0 9 {MB}"))
    assert rows(inventory, "hccs", "rx_bytes_per_s") == [(MB,)]
    assert counts(inventory, "dropped", "hccs") == {"no_interval": 3}


def test_ports_are_read_from_all_slices_with_or_without_their_number(tmp_path):
    slices = [text("time rxPacket/s", port_line(1, 200, 1, "x"), port_line(2, 200)), text(port_line(3, 0, 1))]
    inventory = decode(tmp_path, nic=slices, roce=slices)
    for table in ("nic", "roce"):
        assert rows(inventory, table, "port_id", "link_speed_mbit_per_s") == [(1, 200), (0, 200), (1, 0)]
    columns = ("port_id", "rx_efficiency_ratio", "rx_error_ratio", "rx_dropped_ratio", "tx_error_ratio")
    assert rows(inventory, "nic_rates", *columns) == [(port, 0.5, 0.01, 0.02, 0) for port in (0, 1)]
    assert counts(inventory, "dropped", "nic_rates") == {"invalid_sample": 1}
    assert rows(inventory, "roce_rates", *columns) == [(port, 0.5, 0.01, 0.02, 0) for port in (0, 1, 1)]


def test_a_stream_of_another_chip_is_named_and_not_decoded(tmp_path):
    inventory = decode(tmp_path, chip=4, nic=text(port_line(1, 200)), hccs=text("1:0 0 0", "2:0 0 0"))
    assert "nic" not in inventory.tables
    assert any("not decoded: nic;" in warning for warning in inventory.warnings)


@pytest.mark.parametrize("name", ["python3", "pt data pin", "a) 1 (b", "(sd-pam)", "训练"])
def test_a_threads_name_does_not_matter(tmp_path, name):
    samples = cpu_sample(0, thread_line(7, 10, 5, 0, name)) + cpu_sample(1, thread_line(7, 40, 15, 3, name))
    assert spans(decode(tmp_path, host_cpu=samples), "host_cpu", "cpu_id", "usage_percent") == [
        (0, 1, 3, 40),
        (0, 1, None, 10),
    ]


def test_ticks_are_capped_and_an_overfull_core_is_left_out(tmp_path):
    before = [thread_line(thread, 10) for thread in (1, 2, 3, 4)]
    after = [(1, 500, 0, 0), (2, 70, 0, 1), (3, 70, 0, 1), (4, 0, 0, 2), (5, 90, 0, 3)]
    after = [thread_line(*thread) for thread in after]
    inventory = decode(tmp_path, host_cpu=[cpu_sample(0, *before), cpu_sample(1, *after) * 2])
    assert rows(inventory, "host_cpu", "cpu_id", "usage_percent") == [(0, 100), (None, 55)]
    assert counts(inventory, "dropped", "host_cpu") == {"no_interval": 2, "invalid_sample": 1}


@pytest.mark.parametrize("line", range(4))
def test_an_interval_spans_a_sample_that_lost_a_line(tmp_path, line):
    samples = [cpu_sample(n, thread_line(1, 20 * n), thread_line(2, 40 * n)) for n in range(4)]
    lines = "".join(samples).splitlines()
    lines[8 + line] = "?"
    inventory = decode(tmp_path, host_cpu=text(*lines))
    found = spans(inventory, "host_cpu", "cpu_id", "usage_percent")
    assert found == [(0, 1, 0, 60), (0, 1, None, 15), (1, 3, 0, 60), (1, 3, None, 15)]
    assert any("samples are incomplete" in problem for problem in problems(inventory, "host_cpu"))


def test_lines_after_a_missing_slice_are_not_of_the_sample_before_it(tmp_path):
    samples = [network_sample(n, a=(n * 1024, 0), b=(n * 1024, 0)).splitlines() for n in range(4)]
    slices = [text(*samples[0], *samples[1][:2]), None, text(samples[2][2], *samples[3])]
    cards = [{"netCardName": name, "speed": 1} for name in "ab"]
    inventory = decode(tmp_path, info={"netCard": cards}, host_network=slices)
    assert spans(inventory, "host_network", "speed_bytes_per_s") == [(0, 3, 2048)]


def test_memory_is_that_of_the_later_sample(tmp_path):
    samples = text(*(f"{UPTIME_NS + n * SECOND} 999 {50 * n} 1 1 0 1 0" for n in range(3)))
    inventory = decode(tmp_path, info={"memoryTotal": 1000}, host_mem=samples)
    assert spans(inventory, "host_memory", "usage_percent") == [(0, 1, 20), (1, 2, 40)]


def test_network_usage_is_of_the_speeds_of_all_cards_that_count(tmp_path):
    speeds = {"fast": 30, "slow": 10, "unknown": -1, "reset": 10}
    before = dict.fromkeys(("lo", *speeds), (5, 5))
    after = dict.fromkeys(before, (400_005, 100_005)) | {"reset": (10**6, 0)}
    inventory = decode(
        tmp_path,
        info={"netCard": [{"netCardName": name, "speed": speed} for name, speed in speeds.items()]},
        host_network=network_sample(0, **before) + network_sample(1, **after).replace(": ", ":"),
    )
    assert spans(inventory, "host_network", "speed_bytes_per_s", "usage_percent") == [(0, 1, 10**6, 20)]


def test_disk_samples_are_timed_by_their_place(tmp_path):
    lines = [
        disk_line("512.00 B/s 1.50 M/s"),
        disk_line("x.00 K/s 2.00 K/s"),
        disk_line("1.00 G/s 3.00 ?/s", "?unavailable? python3 -n 5"),
        f"start_time {UPTIME_NS}",
    ]
    inventory = decode(
        tmp_path, host_disk=[text(*lines), text(f"start_time {UPTIME_NS + SECOND}", disk_line(rest=""))]
    )
    assert spans(inventory, "host_disk", "read_bytes_per_s", "write_bytes_per_s", "usage_percent") == [
        (0, 0.02, 512, 1.5 * MB, 7.5),
        (0.04, 0.06, 2**30, 3072, 0),
        (1, 1.02, 1024, 2048, 0),
    ]
    assert counts(inventory, "dropped", "host_disk") == {"malformed_line": 1}


def test_disk_samples_without_a_start_are_lost(tmp_path):
    inventory = decode(tmp_path, host_disk=text(disk_line(), disk_line()))
    assert problems(inventory, "host_disk") == [
        "host_disk.data.slice_0: no start_time line, so nothing has a time; 2 lines lost"
    ]


def calls_of(inventory):
    found = rows(
        inventory, "os_runtime_calls", "start_ns", "duration_ns", "name", "process_name", "thread_id"
    )
    return [(start - START_NS, *rest) for start, *rest in found]


def test_system_calls(tmp_path):
    first = text(
        "       ? (        ): a/8  ... [continued]: poll()) = 0",
        "1000.001 (        ): a/8 futex(op: WAIT) ...",
        "1000.002 ( 0.001 ms): a/9 getpid() = 7",
        "1000.003 (12.500 ms): pool 1/2/9 pread64(fd: 3) = 0",
    )
    second = b"1000.004 ( 0.002 ms): openat(name: /proc/1 x(y)) = 0\n1000.005 ( 1 ms): \xff/9 brk() = 0\n"
    third = text("1000.001 (20.000 ms): a/8  ... [continued]: futex()) = 0")
    inventory = decode(tmp_path, host_syscall=[first, second, third])
    assert calls_of(inventory) == [
        (2000, 12_500_000, "pread64", "pool 1/2", 9),
        (3000, 2000, "openat", "*", 7),
        (4000, 1_000_000, "brk", "\N{REPLACEMENT CHARACTER}", 9),
        (0, 20_000_000, "futex", "a", 8),
    ]
    assert counts(inventory, "dropped", "os_runtime_calls") == {"not_selected": 1, "no_value": 2}


def test_pthread_calls(tmp_path):
    lines = text(
        "[pid 8] 1743510230.000001 a.so->pthread_once(0) = 0 <0.000001>",
        "[pid 8] 1743510230.000002 a.so->pthread_join(0 <unfinished ...>",
        "[pid 9] 1743510230.000004 libstdc++.so.6->pthread_mutex_lock(0, 1) = 0 <1.000007>",
        "[pid 8] 1743510231.000001 <... pthread_join resumed> ) = 0 <0.999999>",
        "[pid 8] 1743510232.000000 +++ exited (status 0) +++",
    )
    inventory = decode(tmp_path, host_pthreadcall=lines)
    assert [(start, ns, name, thread) for start, ns, name, _, thread in calls_of(inventory)] == [
        (3000, 1_000_007_000, "pthread_mutex_lock", 9),
        (SECOND, 999_999_000, "pthread_join", 8),
    ]
    assert problems(inventory, "os_runtime_calls") == []


@pytest.mark.parametrize("first", [None, "08:00:00 7 be/4\n"], ids=["missing", "malformed"])
def test_times_that_rest_on_lost_lines_are_doubted(tmp_path, first):
    inventory = decode(
        tmp_path,
        host_syscall=[first, text("", "5.000 ( 1.000 ms): a/8 brk() = 0")],
        host_disk=[first, text("", disk_line(), f"start_time {UPTIME_NS}")],
    )
    for table in ("os_runtime_calls", "host_disk"):
        assert len(rows(inventory, table)) == 1
        assert any("too early" in problem for problem in problems(inventory, table))


@pytest.mark.parametrize(
    ("kind", "table", "file", "key", "value"),
    [
        ("host_cpu", "host_cpu", "info.json", "cpuNums", 0),
        ("host_cpu", "host_cpu", "info.json", "sysClockFreq", None),
        ("host_mem", "host_memory", "info.json", "memoryTotal", "much"),
        ("host_network", "host_network", "info.json", "netCard", None),
        ("host_network", "host_network", "info.json", "netCard", []),
        ("host_mem", "host_memory", "info.json", "memoryTotal", ""),
        ("host_network", "host_network", "info.json", "netCard", [5]),
        ("host_disk", "host_disk", "sample.json", "host_disk_freq", 0),
    ],
)
def test_a_bad_setting_costs_its_table_alone(tmp_path, kind, table, file, key, value):
    changes = {"info" if file == "info.json" else "settings": {key: value}}
    inventory = decode(tmp_path, hccs=text("1:0 0 0", "2:0 0 0"), **changes, **{kind: "\n"})
    [problem] = problems(inventory, table)
    assert problem.startswith(f"{file}: {key} is")
    assert inventory.tables.get(table) == (0 if value in (None, "", []) else None)
    assert len(rows(inventory, "hccs")) == 1


def test_a_slice_without_its_last_line_feed_is_not_joined_to_a_whole_line(tmp_path):
    heading, memory = "time rxPacket/s\n", [f"{UPTIME_NS + n} 999 {n} 1 1 0 1 0" for n in range(3)]
    inventory = decode(
        tmp_path,
        info={"memoryTotal": 400},
        nic=[heading + port_line(1, 100), heading + port_line(2, 200), text(port_line(3, 300))],
        roce=[heading + "1:0 garbled", heading + text(port_line(2, 200))],
        host_mem=[memory[0], text(memory[1], memory[2], memory[2] + memory[2])],
    )
    assert rows(inventory, "nic", "link_speed_mbit_per_s") == [(100,), (200,), (300,)]
    assert problems(inventory, "nic") == []
    assert rows(inventory, "host_memory", "usage_percent") == [(1,), (2,)]
    for table in ("roce", "host_memory"):
        assert counts(inventory, "dropped", table)["malformed_line"] == 1
