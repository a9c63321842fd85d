"""Sample-based counters, with values worked out by hand."""

import pytest

from fixtures.sampled.cores import core_sample

from ..sampled_capture import problems, sampled_capture
from ..support import START_NS, counts, edit_json, export, rows


def decode(tmp_path, group="PipeUtilization", events="0x8", closed=False, **arguments):
    settings = {"ai_core_profiling_mode": "sample-based"}
    for side in ("ai_core", "aiv"):
        settings |= {f"{side}_metrics": group, f"{side}_profiling_events": events}
    capture = sampled_capture(tmp_path / "PROF", settings=settings, **arguments)
    for path in list(capture.glob("*/data/*")) * closed:
        path.with_name(f"{path.name}.done").write_text(f"filesize:{path.stat().st_size}\n")
    cores = {"hwts_frequency": "50", "aic_frequency": "1000", "aiv_frequency": "500"}
    edit_json(capture / "device_0/info.json.0", DeviceInfo=[cores])
    return export(capture, tmp_path / "out", source="raw")


def metrics(inventory):
    return dict(rows(inventory, "core_metrics", "metric", "value"))


@pytest.mark.parametrize(("chip", "last_cube"), [(5, 24), (7, 0), (8, 0), (11, 0), (15, 35), (16, 35)])
def test_the_id_tells_the_kind_of_core(tmp_path, chip, last_cube):
    slots = 10 if chip >= 15 else 8
    records = b"".join(core_sample(2000, core, 600, slots=slots) for core in (last_cube, last_cube + 1))
    inventory = decode(tmp_path, chip=chip, ffts_profile=records)
    # The 950 gives a count of 20 ns from 1000 on, and the others nanoseconds from 500 on.
    time = START_NS + (20_000 if chip >= 15 else 1500)
    assert rows(inventory, "core_samples", "timestamp_ns") == [(time,)] * 2
    assert rows(inventory, "core_metrics", "core_type", "core_id", "metric", "value") == [
        ("AIC", last_cube, "total_time_ns", 600),
        ("AIV", last_cube + 1, "total_time_ns", 1200),
    ]


def test_on_older_chips_the_file_tells_it(tmp_path):
    inventory = decode(tmp_path, chip=1, aicore=core_sample(600, 31), aiVectorCore=core_sample(600, 0) + b"x")
    assert rows(inventory, "core_samples", "core_type", "core_id") == [("AIC", 31), ("AIV", 0)]
    assert problems(inventory, "core_samples") == [
        "aiVectorCore.data.0.slice_0: cut short, and if bytes were lost or inserted before its end,"
        " its rows may be shifted; 1 record lost (1 byte)"
    ]


def test_the_pipes_of_the_950(tmp_path):
    record = core_sample(2000, 0, 100, [10, 20, 30, 40, 50, 60, 70, 8, 2], slots=10)
    events = "0x501,0x301,0x1,0x701,0x202,0x203,0x714,0x34,0x35"
    inventory = decode(tmp_path, events=events, chip=15, ffts_profile=record)
    pipes = enumerate(("vec", "mac", "scalar", "mte1", "mte2", "mte3", "fixpipe"), start=1)
    ratios = {f"{pipe}_ratio": tenths / 10 for tenths, pipe in pipes}
    assert metrics(inventory) == {"total_time_ns": 100, **ratios, "icache_miss_rate": 0.25}


@pytest.mark.parametrize(
    ("group", "events", "expected"),
    [
        ("Memory", "0x15,0x12", {"ub_read_bw_bytes_per_s": 32e9, "main_mem_read_bw_bytes_per_s": 4e9}),
        (
            "MemoryUB",
            "0x44,0x3d",
            {"ub_write_bw_vector_bytes_per_s": 4e9, "ub_read_bw_mte_bytes_per_s": 8e9},
        ),
        ("MemoryAccess", "0x3e,0x3D", {"gm_to_ub_datas_bytes": 6400, "ub_to_gm_datas_bytes": 12800}),
        ("PipeUtilization", "0x8,0x77,0x9", {"vec_ratio": 0.25, "r77": 100}),
    ],
)
def test_metrics_are_of_the_sums(tmp_path, group, events, expected):
    records = core_sample(600, 0, 150, [50, 30]) + core_sample(700, 0, 50, [0, 70])
    inventory = decode(tmp_path, group, events, ffts_profile=records)
    assert metrics(inventory) == pytest.approx({"total_time_ns": 200, **expected})


def test_an_idle_core_has_ratios_of_0(tmp_path):
    inventory = decode(tmp_path, events="8,54,55", ffts_profile=core_sample(600, 0, 0, [0, 0, 0]))
    assert metrics(inventory) == {"total_time_ns": 0, "vec_ratio": 0, "icache_miss_rate": 0}


def test_a_mode_of_0_ends_the_slice_and_records_may_straddle_slices(tmp_path):
    first = core_sample(600) + bytes(96) + core_sample(700)
    second = b"\xff" * 96 + core_sample(800)
    inventory = decode(tmp_path, ffts_profile=[first, second[:130], second[130:]])
    assert rows(inventory, "core_samples", "timestamp_ns") == [(START_NS + 100,), (START_NS + 300,)]
    assert counts(inventory, "dropped", "core_samples") == {"no_value": 1, "damaged_record": 2}
    assert len(problems(inventory, "core_samples")) == 2


@pytest.mark.parametrize("setting", [{"events": "0x8,oops"}, {"events": ""}, {"group": ""}])
def test_a_bad_setting_costs_the_metrics_alone(tmp_path, setting):
    inventory = decode(tmp_path, **setting, ffts_profile=core_sample(600, 0, 5, [1]))
    [problem] = problems(inventory, "core_metrics")
    assert problem.startswith("sample.json: ai_core_")
    assert inventory.tables.get("core_metrics") == (0 if "" in setting.values() else None)
    assert len(rows(inventory, "core_samples")) == 1


def test_samples_after_a_missing_slice_are_found_from_the_end(tmp_path):
    data = b"".join(core_sample(600 + at, 3, 10, [5]) for at in range(6))
    inventory = decode(tmp_path, ffts_profile=[data[:200], None, data[400:]], closed=True)
    assert rows(inventory, "core_samples", "timestamp_ns") == [(START_NS + at,) for at in (100, 101, 105)]
    assert rows(inventory, "core_metrics", "core_id", "value") == [(3, 30), (3, 0.5)]
