"""The raw streams of plain records, on records made by hand with values worked out by hand."""

import pytest

from fixtures import raw
from fixtures.raw import system
from fixtures.spec import NO_ID

from ..raw_capture import device_ns, ran, raw_capture
from ..support import START_NS, counts, export, rows

MB = 2**20
MARKERS, SAMPLES = "aging.additional.msproftx", "stars_soc_profile.data"


@pytest.fixture
def decode(tmp_path, out):
    """`files` maps a stream to its records, or to its slices by number. A slice may have a noted size."""

    def run(files, **options):
        capture = raw_capture(tmp_path / "PROF", **{"stars_soc": ran(2000, 2010)} | options)
        for stream, content in files.items():
            stem = f"host/data/{stream}" if "aging." in stream else f"device_0/data/{stream}.0"
            for number, own in (content if isinstance(content, dict) else {0: b"".join(content)}).items():
                data, noted = own if isinstance(own, tuple) else (own, len(own))
                (capture / f"{stem}.slice_{number}").write_bytes(data)
                if noted:
                    (capture / f"{stem}.slice_{number}.done").write_text(f"filesize:{noted}\n")
        return export(capture, out)

    return run


def warned(inventory, text):
    return any(text in warning for warning in inventory.warnings)


def mark(text, **fields):
    return system.marker(1100, 1200, text, **fields)


def test_a_message_is_joined_before_it_is_decoded(decode):
    text = ("a" * 155 + "计算" + "b" * 151).encode()
    inventory = decode(
        {
            MARKERS: {
                0: mark(text[156:], mark_id=7, segment=2, thread=9) + mark(b"ok\0left over", mark_id=3),
                1: mark(text[:156], mark_id=7, domain="known") + mark(b"\xff!", mark_id=5, event=9),
            }
        },
        names=["known"],
    )
    assert rows(inventory, "markers", "mark_id", "message", "domain", "event_type", "thread_id") == [
        (7, text.decode(), "known", "start/end", 1),
        (3, "ok", "invalid", "start/end", 1),
        (5, "\\xff!", "invalid", "", 1),
    ]


@pytest.mark.parametrize("cut", [slice(0, 10), slice(260, 270), slice(400, 410)])
def test_the_magic_number_within_a_marker_does_not_mislead(decode, cut):
    data = bytearray(b"".join(mark(b"m", mark_id=number) for number in range(6)))
    del data[cut]
    inventory = decode({MARKERS: [data]})
    assert {own for (own,) in rows(inventory, "markers", "mark_id")} == {*range(6)} - {cut.start // 256}
    assert counts(inventory, "dropped", "markers") == {"damaged_record": 1}


def test_markers_need_no_header_and_an_unknown_kind_is_counted_once(decode):
    records = [mark(b"old", kind=0), mark(b"new"), mark(b"?", kind=7)]
    inventory = decode({MARKERS: [bytes(24) + record[24:] for record in records]})
    assert rows(inventory, "markers", "message") == [("old",), ("new",)]
    assert counts(inventory, "dropped", "markers") == {"unknown_record": 1}
    assert warned(inventory, "msproftx.slice_0: 1 record of an unknown kind skipped: 7")


@pytest.mark.parametrize(
    ("stored", "meant"),
    [
        ([2**31, 2**32 - 10, 10, 30], [2**31, 2**32 - 10, 2**32 + 10, 2**32 + 30]),
        ([10, 2**32 - 1, 30], [10, 2**32 - 1, 30]),
        ([2**32 - 1, 10, 30], [2**32 - 1, 10, 30]),
    ],
)
def test_offsets_run_on_past_32_bits_but_not_after_a_garbled_one(decode, stored, meant):
    inventory = decode({"npu_mem.data": [system.npu_memory(offset, 1, 2, 3) for offset in stored]})
    assert rows(inventory, "npu_memory", "timestamp_ns", "total_bytes") == [
        (START_NS + offset * 1000, 5) for offset in meant
    ]


MODULES = b"".join(system.module_memory(1100, 3, size) for size in range(10))


@pytest.mark.parametrize(
    ("slices", "kept", "lost"),
    [
        ({0: MODULES[:50], 1: MODULES[50:]}, range(10), 0),
        ({0: MODULES[:-5]}, range(9), 1),
        ({1: MODULES[50:100], 2: MODULES[100:]}, range(3, 10), 1),
        ({0: (MODULES[:30], 100), 1: MODULES[100:]}, [0, *range(5, 10)], 4),
        ({0: MODULES[:50], 2: MODULES[100:]}, [0, 1, *range(5, 10)], 2),
        ({0: MODULES[:48], 2: MODULES[70:130], 4: MODULES[192:]}, [0, 1, 8, 9], 3),
        ({1: MODULES[48:96], 3: MODULES[192:]}, [2, 3, 8, 9], 0),
        ({1: MODULES[48:96], 2: (MODULES[96:-8], None)}, range(2, 9), 1),
        ({1: MODULES[50:100], 2: (MODULES[100:-8], None)}, [], 8),
        ({1: (MODULES[50:-8], None)}, [], 8),
        ({1: MODULES[50:100], 2: (b"", 140)}, [3], 7),
        ({0: MODULES[:96] + bytes(48) + b"\xff" * 24 + MODULES[168:]}, [0, 1, 2, 3, 7, 8, 9], 3),
    ],
)
def test_records_without_a_magic_number_are_found_by_the_sizes_of_their_slices(decode, slices, kept, lost):
    inventory = decode({"npu_module_mem.data": slices})
    assert rows(inventory, "module_memory", "module", "reserved_bytes") == [("HCCL", size) for size in kept]
    assert counts(inventory, "dropped", "module_memory").get("damaged_record", 0) == lost
    assert warned(inventory, "npu_module_mem.data.0.slice_") == (len(kept) < 10)
    assert inventory.tables["tasks"] == 1


def test_an_hbm_rate_is_over_the_interval_of_its_own_series(decode):
    samples = [(1000, 5, 0, 0), (1000, 5, 0, 1), (2000, 100, 0, 0), (3000, 100, 0, 1), (3000, 7, 9, 1)]
    inventory = decode({"hbm.data": [system.hbm(*sample) for sample in samples]})
    assert rows(inventory, "hbm", "hbm_id", "direction", "bandwidth_bytes_per_s") == [
        (0, "read", 0),
        (1, "read", 0),
        (0, "read", pytest.approx(3_200_000)),
        (1, "read", pytest.approx(1_600_000)),
        (1, "write", 0),
    ]


def test_llc_rates_are_0_without_an_event_and_other_records_are_counted(decode):
    whole = {0: 128, 1: 128, 3: 1, 0x14: 0, 0x21: 40, 0x23: 0, 0x35: 40, 0x37: 0}
    records = [system.llc(time, count, event) for time in (0, 10**6) for event, count in whole.items()]
    records += [system.llc(2 * 10**6, 5, event) for event in (0, 3, 0x21, 0x35, 0x99)]
    inventory = decode(
        {"llc.data": [*records, system.llc(0, 1, unit=2)]}, settings={"llc_profiling": "write"}
    )
    assert rows(inventory, "llc", "hit_ratio", "throughput_bytes_per_s") == [
        (0.013, 0),
        (0.013, 2**14),
        (0, 0),
    ]
    assert counts(inventory, "dropped", "llc") == {"unknown_record": 2}


def test_ddr_is_summed_over_its_controllers(decode):
    records = [system.ddr(20000, 500_000, controller=own) for own in (0, 1)]
    records += [system.ddr(20000, 1000, event=1, master=4)]
    inventory = decode({"ddr.data": records}, chip=7, settings={"ddr_master_id": 4})
    columns = ("timestamp_ns", "read_bytes_per_s", "write_bytes_per_s", "master_write_bytes_per_s")
    assert rows(inventory, "ddr", *columns) == [(START_NS + 20_000_000, 762.939453125 * MB, 0, 800_000)]


def test_a_stream_that_the_chip_does_not_have_is_named(decode):
    inventory = decode({"ddr.data": [system.ddr(1, 1)], "ub.data": [bytes(128)]})
    assert warned(inventory, "not decoded: ddr, ub;")


@pytest.mark.parametrize(
    ("table", "files", "settings"),
    [
        ("llc", {"llc.data": [system.llc(1, 1)]}, {"llc_profiling": "both"}),
        ("l2_cache", {"l2_cache.data": [system.l2_cache([1])]}, {"l2CacheTaskProfilingEvents": "0xfb,0xzz"}),
        ("soc_pmu", {"socpmu.data": [system.soc_pmu(2, [1])]}, {"npuEvents": "SMMU:x"}),
    ],
)
def test_a_bad_setting_fails_only_its_table(decode, table, files, settings):
    inventory = decode(files, settings=settings)
    [failure] = inventory.manifest["failures"]
    assert failure["table"] == table
    assert failure["message"].startswith("device_0/sample.json: ")
    assert inventory.tables["tasks"] == 1


def test_other_events_give_no_rates_and_a_warning(decode):
    settings = {"l2CacheTaskProfilingEvents": "0xFB,0xfc,0x90"}
    inventory = decode({"l2_cache.data": [system.l2_cache([1])] * 2}, settings=settings)
    assert counts(inventory, "dropped", "l2_cache") == {"no_value": 2}
    assert warned(inventory, "sample.json: l2CacheTaskProfilingEvents lacks 0x91, 0x9c")


def test_a_garbled_file_is_reported_although_it_gives_no_row(decode):
    inventory = decode({SAMPLES: [b"?" * 128]})
    assert counts(inventory, "dropped", "acc_pmu") == {"damaged_record": 2}
    assert "sio" not in inventory.tables


def test_the_950_marks_pcie_samples_as_invalid(decode):
    records = [system.soc_sample(2000, 27, "2Q", 5, read, top=1) for read in (2**64 - 1, 6)]
    inventory = decode({SAMPLES: records}, chip=16)
    columns = ("timestamp_ns", "die_id", "write_traffic", "read_traffic")
    assert rows(inventory, "chip_pcie", *columns) == [(device_ns(2000), 1, 5, 6)]
    assert counts(inventory, "dropped", "chip_pcie") == {"invalid_sample": 1}


def test_a_large_copy_is_split_over_its_tasks(decode):
    launches = [(1100, 3), (1100, 1), (1100, 2), (1100, 4), (1200, 5), (1300, 6)]
    inventory = decode(
        {
            "aging.compact.memcpy_info": [
                system.memory_copy(1100, 250, 100, 2),
                system.memory_copy(1200, 9, 100, 1, thread=2),
                system.memory_copy(1300, 9, 2**64 - 1, 8),
            ]
        },
        tasks=[raw.task_track(time, task=task, kind="MEMCPY_ASYNC") for time, task in launches],
    )
    assert rows(inventory, "memory_copies", "task_id", "size_bytes", "direction") == [
        *((task, size, "device to host") for task, size in ((1, 100), (2, 100), (3, 50))),
        *((task, size, "other") for task, size in ((4, 0), (5, 0), (6, 9))),
    ]
    assert counts(inventory, "dropped", "memory_copies") == {"unused_description": 1}


def test_records_of_a_graph_outside_a_call_or_with_too_high_a_count(decode):
    inventory = decode(
        {
            "unaging.additional.graph_id_map": [system.model_name(time, "net", 8) for time in (1150, 1300)],
            "unaging.additional.fusion_op_info": [system.fused_op(1300, "net", ["op"] * 9, [1] * 5)],
            "unaging.additional.logic_stream_info": [
                system.logical_stream(1, [4], count=NO_ID),
                system.logical_stream(2, [5]),
            ],
        },
        names=["net", "op"],
        api=[raw.api_span(1100, 1200, level=raw.Level.MODEL, kind="ModelLoad", item=3)],
    )
    assert rows(inventory, "models", "model_id", "model_name") == [(3, "net"), (8, "net")]
    assert rows(inventory, "fused_ops", "model_id", "original_op_count", "original_op_names") == [
        (None, 9, ";".join(["op"] * 8))
    ]
    assert rows(inventory, "logical_streams", "stream_id", "logical_stream_id") == [(5, 2)]
    assert counts(inventory, "dropped", "logical_streams") == {"damaged_record": 1}


@pytest.mark.parametrize(
    ("table", "stream", "settings", "key"),
    [
        ("llc", {"llc.data": [system.llc(1, 1)]}, {"llc_profiling": ""}, "llc_profiling"),
        ("l2_cache", {"l2_cache.data": [system.l2_cache([1])]}, {}, "l2CacheTaskProfilingEvents"),
        ("soc_pmu", {"socpmu.data": [system.soc_pmu(2, [1])]}, {}, "npuEvents"),
        ("soc_pmu", {"socpmu.data": [system.soc_pmu(2, [1])]}, {"npuEvents": "HA:0x0"}, "npuEvents"),
    ],
)
def test_a_missing_setting_gives_no_rows_and_a_warning(decode, table, stream, settings, key):
    inventory = decode(stream, settings=settings)
    assert inventory.manifest["failures"] == []
    assert inventory.tables[table] == 0
    assert warned(inventory, f"device_0/sample.json: {key} ")


@pytest.mark.parametrize("filling", [b"\0", b"\xfe"])
@pytest.mark.parametrize(
    ("table", "stream", "record"),
    [
        ("npu_memory", "npu_mem", system.npu_memory(5, 1, 2, 3)),
        ("l2_cache", "l2_cache", system.l2_cache([1])),
        ("hbm", "hbm", system.hbm(5, 1)),
        ("llc", "llc", system.llc(5, 1)),
        ("qos", "qos", system.qos(2000, [1] * 10)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_zeros_and_impossible_values_are_damage(decode, table, stream, record, filling):
    settings = {"llc_profiling": "read", "l2CacheTaskProfilingEvents": "fb,fc,90,91,9c", "qosEvents": "0:A"}
    inventory = decode({f"{stream}.data": [record, filling * len(record) * 2]}, settings=settings)
    assert inventory.tables[table] == 1
    assert counts(inventory, "dropped", table) == {"damaged_record": 2}
    assert warned(inventory, f"{stream}.data.0.slice_0: zeros or impossible values")


def test_frequencies_after_a_missing_slice_are_found_from_the_end(decode):
    data = b"".join(raw.frequency_changes([(2000 + mhz, mhz)]) for mhz in (800, 900, 1000, 1100))
    inventory = decode({"lpmFreqConv.data": {0: data[:1000], 2: data[2000:]}})
    times = {time for (time,) in rows(inventory, "core_frequency", "timestamp_ns")}
    assert times & {device_ns(count) for count in range(2800, 3200, 100)} == {
        device_ns(2800),
        device_ns(3100),
    }


@pytest.mark.parametrize(
    ("table", "column", "sample", "rate"),
    [
        ("hbm", "bandwidth_bytes_per_s", lambda us: [system.hbm(us, 5)] * 2, 320),
        ("llc", "throughput_bytes_per_s", lambda us: [system.llc(us, 5, event) for event in (0, 1)], 640),
        ("ddr", "read_bytes_per_s", lambda us: [system.ddr(us, 5, controller=own) for own in (0, 1)], 160),
    ],
)
def test_a_sample_after_a_hole_or_cut_by_it_has_no_rate(decode, table, column, sample, rate):
    records = [record for second in range(1, 9) for record in sample(second * 10**6)]
    slices = {1: b"".join(records[2:7]), 3: b"".join(records[12:])}
    inventory = decode({f"{table}.data": slices}, chip=7, settings={"llc_profiling": "read"})
    assert rows(inventory, table, "timestamp_ns", column) == [
        (START_NS + second * 10**9, rate) for second in (3, 8)
    ]
    assert counts(inventory, "dropped", table) == {"no_interval": 3}


def test_markers_that_lack_a_segment_are_counted(decode):
    segments = [(1, 0), (1, 1), (2, 1), (3, 0), (3, 2), (4, 0)]
    inventory = decode({MARKERS: [mark(b"m", mark_id=own, segment=number) for own, number in segments]})
    assert warned(inventory, "msproftx.slice_0: 2 markers with only a part of the text")


@pytest.mark.parametrize(
    ("table", "stream", "record"),
    [
        ("markers", "msproftx", mark(b"m", domain="net")),
        ("models", "graph_id_map", system.model_name(1150, "net", 8)),
        ("fused_ops", "fusion_op_info", system.fused_op(1300, "net", ["op"], [1] * 5)),
    ],
    ids=["markers", "models", "fused_ops"],
)
def test_names_without_their_dictionary_warn(tmp_path, out, table, stream, record):
    capture = raw_capture(tmp_path / "PROF", stars_soc=ran(2000, 2010))
    (capture / f"host/data/aging.additional.{stream}.slice_0").write_bytes(record)
    assert warned(export(capture, out, tables=[table]), "hash_dic.*: missing")


def test_unknown_tags_and_functions_are_named_but_not_those_that_feed_no_table(decode):
    logs = [*ran(2000, 2010), bytes([50, 0, 0xD3, 0x6B]) + bytes(60)]
    inventory = decode({}, stars_soc=logs, ts_track=[bytes([0, tag, 40]) + bytes(37) for tag in (11, 77)])
    assert warned(inventory, "stars_soc.data.0.slice_0: 1 record of an unknown function skipped: 50")
    assert warned(inventory, "ts_track.data.0.slice_0: 1 record of an unknown tag skipped: 77")
    assert counts(inventory, "dropped", "tasks") == {"unknown_record": 2}


def test_a_stream_in_the_wrong_kind_of_folder_is_named(tmp_path, out):
    capture = raw_capture(tmp_path / "PROF", stars_soc=ran(2000, 2010))
    for name in ("host/data/npu_mem.data.slice_0", "device_0/data/host_cpu.data.0.slice_0"):
        (capture / name).write_bytes(b"1")
    assert warned(export(capture, out), "not decoded: host_cpu, npu_mem;")
