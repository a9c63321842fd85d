"""The decoder's rules that no reference capture shows, on records put together by hand."""

import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures import raw
from fixtures.generate import write_capture
from fixtures.raw import Level, Tensor
from fixtures.spec import Spec
from msprof_analysis._sources.raw.columns import Columns
from msprof_analysis._sources.raw.flips import batches

from ..comparing import assert_same_frames, with_linked_calls
from ..raw_capture import device_ns, ran, raw_capture
from ..support import counts, edit_json, export, rows


@pytest.fixture
def decode(tmp_path):
    numbers = itertools.count()

    def decoded(**contents):
        capture = raw_capture(tmp_path / f"PROF_{next(numbers)}", **contents)
        inventory = export(capture, f"{capture}.inventory")
        assert inventory.complete, inventory.manifest["failures"]
        return inventory

    return decoded


@pytest.mark.parametrize(
    "spec", [Spec(1, 5, (0, 3), 300), Spec(2, 4, tasks=100), Spec(3, 1, (1, 2), 100)], ids=str
)
def test_a_generated_capture_gives_the_same_rows_from_raw_and_sqlite(spec, tmp_path):
    capture = write_capture(tmp_path / "PROF", Spec(**vars(spec) | {"raw": True}))
    decoded, parsed = (export(capture, tmp_path / source, source=source) for source in ("raw", "sqlite"))
    assert {"tasks", "ops", "api_calls", "host_tasks"} <= decoded.tables.keys()
    for name in decoded.tables:
        assert_same_frames(with_linked_calls(decoded, name), with_linked_calls(parsed, name))


@pytest.mark.parametrize("packing", ["plain", "bit12", "bit13", "expanded"])
def test_packed_ids(decode, packing):
    expand = [raw.expand_stream_spec(expanded=packing == "expanded")]
    inventory = decode(expand=expand, stars_soc=ran(2000, 2010, stream=1234, task=54321, packing=packing))
    assert rows(inventory, "tasks", "stream_id", "task_id", "start_ns", "duration_ns") == [
        (1234, 54321, device_ns(2000), 200)
    ]


def test_a_lost_log_costs_one_replay(decode):
    first, second, third = (ran(start, start + 5) for start in (2000, 3000, 4000))
    inventory = decode(tasks=[raw.task_track(1100)], stars_soc=[first[1], *second, third[0]])
    assert rows(inventory, "tasks", "start_ns", "duration_ns") == [(device_ns(3000), 100)]
    assert counts(inventory, "dropped") == {"lost_start_log": 1, "lost_end_log": 1}


def test_launches_with_the_same_ids_are_not_guessed_at(decode):
    inventory = decode(tasks=[raw.task_track(1100), raw.task_track(1200)], stars_soc=ran(2000, 2010))
    assert counts(inventory, "dropped") == {"ambiguous_launch": 1, "no_device_record": 1}


def test_an_old_driver_matches_in_turn(tmp_path, out):
    launches = [raw.task_track(1100, flip=3), raw.task_track(1200, flip=4, kind="KERNEL_AIVEC")]
    capture = raw_capture(tmp_path / "PROF", tasks=launches, stars_soc=ran(2000, 2010) + ran(3000, 3010))
    for info in capture.glob("*/info.json*"):
        edit_json(info, drvVersion=467472)
    assert rows(export(capture, out), "tasks", "batch_id", "task_type") == [
        (3, "KERNEL_AICORE"),
        (4, "KERNEL_AIVEC"),
    ]


def test_a_lost_execution_shifts_no_launch_of_an_old_driver(tmp_path, out):
    launches = [raw.task_track(1100 + flip * 10**8, flip=flip) for flip in range(3)]  # One each second.
    logs = ran(2000, 2010) + ran(2000 + 10**8, 2010 + 10**8)  # The device's clock is half as fast.
    capture = raw_capture(tmp_path / "PROF", tasks=launches, stars_soc=logs)
    for info in capture.glob("*/info.json*"):
        edit_json(info, drvVersion=467472)
    assert rows(export(capture, out), "tasks", "batch_id") == [(0,), (2,)]


def test_a_profiler_that_attached_loses_the_first_replay(decode):
    logs = ran(2000, 2010) + ran(3000, 3010) + ran(4000, 4010, task=2)
    launches = [raw.task_track(1100), raw.task_track(1200, task=2)]
    inventory = decode(tasks=launches, stars_soc=logs, settings={"dynamic": "on"})
    assert rows(inventory, "tasks", "start_ns") == [(device_ns(3000),), (device_ns(4000),)]
    assert counts(inventory, "dropped") == {"first_replay": 1}


def test_missing_kernels_are_named_on_both_sides(decode):
    launches = [raw.task_track(1100 + task, task=task) for task in (1, 2, 3)]
    warnings = "\n".join(decode(tasks=launches, stars_soc=ran(2000, 2010) + ran(3000, 3010, task=9)).warnings)
    assert "no execution of 2 of the 3 kernels that the host launched" in warnings
    assert "1 kernel ran without a record on the host" in warnings


def test_a_description(decode):
    inputs = [Tensor((size, 2)) for size in range(1, 6)] + [Tensor((), format=4 | 3 << 8, data_type=27)]
    inventory = decode(
        names=["Conv", "conv1", "pad: 1"],
        api=[raw.api_span(1100, 1200)],
        tasks=[raw.task_track(1150, kind="KERNEL_SIMT", grid_and_block=(1, 2, 3, 4, 5, 600))],
        basic=[
            raw.node_basic_info(
                1200, name="conv1", op_type="Conv", task_type=4, blocks=3, mix_ratio=2, flag=1
            )
        ],
        attributes=[raw.node_attr_info(1200, attributes="pad: 1")],
        tensors=[raw.tensor_info(1200, tensors=[*inputs, Tensor((7,), output=True, format=99, data_type=5)])],
        stars_soc=ran(2000, 2010),
    )
    expected = {"op_name": "conv1", "op_type": "Conv", "task_type": "MIX_AIC", "attributes": "pad: 1"}
    expected |= {"block_num": 3, "mix_block_num": 6, "hf32_eligible": True, "op_state": "dynamic"}
    expected |= {"grid_dim": "1,2,3", "block_dim": "4,5,600", "input_shapes": "1,2;2,2;3,2;4,2;5,2;"}
    expected |= {
        "input_formats": "ND;ND;ND;ND;ND;FRACTAL_Z:3",
        "output_formats": "99",
        "output_data_types": "5",
    }
    assert rows(inventory, "ops", *expected) == [tuple(expected.values())]


def test_an_operator_inside_another_gets_its_own_description(decode):
    inventory = decode(
        names=["outer", "first", "second"],
        api=[raw.api_span(1100, 1900), raw.api_span(1200, 1300), raw.api_span(1400, 1500)],
        tasks=[raw.task_track(time, task=task) for task, time in enumerate((1250, 1450, 1800))],
        basic=[
            raw.node_basic_info(*pair[:1], name=pair[1])
            for pair in ((1200, "first"), (1500, "second"), (1900, "outer"))
        ],
        stars_soc=[log for task in range(3) for log in ran(2000 + task, 2010 + task, task=task)],
    )
    assert rows(inventory, "ops", "op_name") == [("first",), ("second",), ("outer",)]


@pytest.mark.parametrize(
    ("group", "events", "column", "value"),
    [
        ("Memory", "0x15,0x16", "aic_ub_write_bw_bytes_per_s", 300 / 1000 * 128 * 1e9),
        ("MemoryAccess", "0x32,0x206", "aic_gm_to_l1_datas_bytes", (700 - 300) / 4 * 1024),
        ("ArithmeticUtilization", "0x49,0x4a", "aic_cube_fops", 700 * 8192 + 300 * 16384),
        ("L2Cache", "0x502,0x500", "aic_write_cache_hit", 300),
        ("Custom", "0x1,0x2a", "aic_r2a", 300),
        ("PipeUtilization", "0x8,0xa", "aic_mac_time_ns", 0.3 * 1000 / 3 * math.ceil(3 / 2)),
    ],
)
def test_metric_groups(decode, group, events, column, value):
    inventory = decode(
        settings={"ai_core_metrics": group, "ai_core_profiling_events": events},
        api=[raw.api_span(1100, 1200)],
        tasks=[raw.task_track(1150)],
        basic=[raw.node_basic_info(1200, blocks=3)],
        stars_soc=ran(2000, 2100),
        ffts_profile=[
            raw.pmu_task(2001, end, cycles=1000, counters=[700, 300, *[0] * 6]) for end in (2099, 2101)
        ],
    )
    assert rows(inventory, "pmu", column) == [(pytest.approx(value),)]
    assert counts(inventory, "dropped", "pmu") == {"no_execution": 1}


def counted_kernel(decode, group, events, chip=5, **record):
    """One kernel of 1000 cycles at 1000 MHz, in which the n-th event occurs 100 n times."""
    return decode(
        chip=chip,
        settings={"ai_core_metrics": group, "ai_core_profiling_events": events},
        api=[raw.api_span(1100, 1200)],
        tasks=[raw.task_track(1150)],
        basic=[raw.node_basic_info(1200, blocks=1)],
        stars_soc=ran(2000, 2100),
        ffts_profile=[raw.pmu_task(2001, 2099, cycles=1000, counters=range(100, 900, 100), **record)],
    )


@pytest.mark.parametrize(
    ("group", "events", "bytes_per_cycle"),
    [
        ("Memory", "0x31,0x32", {"l1_read_bw": 0.1 * 512, "l1_write_bw": 0.2 * 256}),
        (
            "MemoryL0",
            "0x21,0x28,0x2a",
            {"l0b_read_bw": 0.1 * 256, "l0c_read_bw_cube": 0.2 * 256, "l0c_write_bw_cube": 0.3 * 256},
        ),
        (
            "MemoryUB",
            "0x37,0x38,0x1a5,0x1a6,0x17f,0x180,0x191",
            {"ub_read_bw_scalar": 0.1 * 16, "ub_write_bw_scalar": 0.2 * 16}
            | {"ub_read_bw_mte": 0.3 * 16, "ub_write_bw_mte": 0.4 * 16}
            | {"ub_read_bw_vector": (0.5 + 0.6) * 32, "ub_write_bw_vector": 0.7 * 32},
        ),
    ],
)
def test_bandwidths_of_the_310b(decode, group, events, bytes_per_cycle):
    inventory = counted_kernel(decode, group, events, chip=7)
    [found] = rows(inventory, "pmu", *(f"{name}_bytes_per_s" for name in bytes_per_cycle))
    assert found == pytest.approx([size * 1e9 for size in bytes_per_cycle.values()])
    assert not any("events" in warning for warning in inventory.warnings)


def test_an_event_that_no_metric_uses_is_kept_and_named(decode):
    inventory = counted_kernel(decode, "MemoryUB", "0x43,0x3d")
    assert rows(inventory, "pmu", "aic_r3d") == [(200,)]
    assert any("0x3d (aic_r3d)" in warning for warning in inventory.warnings)


def test_counters_that_overflowed_are_left_out(decode):
    inventory = counted_kernel(decode, "PipeUtilization", "0x8", overflow=True)
    assert (inventory.tables["ops"], inventory.tables["pmu"]) == (1, 0)
    assert counts(inventory, "dropped", "pmu") == {"counter_overflow": 1}
    assert any("the counters of 1 kernel overflowed" in warning for warning in inventory.warnings)


@pytest.mark.parametrize("level", ["level0", "level1"])
def test_a_captured_kernel_needs_no_name_in_its_launch(decode, level):
    inventory = decode(
        names=["mm"],
        settings={"prof_level": level},
        tasks=[raw.task_track(1100), raw.task_track(1101, task=2)],
        captured=[raw.capture_op_info(1100, name="mm", model=4)],
        stars_soc=ran(2000, 2010) + ran(2020, 2030, task=2),
    )
    assert rows(inventory, "ops", "op_name", "model_id") == [("mm", 4), (None, None)]


def test_graphs_on_one_stream_keep_their_own_descriptions(decode):
    inventory = decode(
        names=["first", "second"],
        captures=[raw.capture_stream_info(1090, model=1), raw.capture_stream_info(1290, model=2)],
        tasks=[raw.task_track(1100), raw.task_track(1200, kind=98, task=65535), raw.task_track(1300)],
        captured=[raw.capture_op_info(1100, name="first"), raw.capture_op_info(1300, name="second", model=2)],
        stars_soc=ran(2000, 2010) + ran(3000, 3010),
        ts_track=[raw.ts_flip(2500, task=65535)],
    )
    assert rows(inventory, "ops", "op_name", "model_id") == [("first", 1), ("second", 2)]


def innermost_by_the_rule(spans, thread, time):
    """The rule in plain loops. A span is (thread, begin, end, level, connection id)."""
    kept, last_end = [], {}
    for span in spans:
        takes_part = span[0] == thread and span[1] != span[2] and span[3] != Level.RUNTIME
        if takes_part and (span[3] == Level.NODE or span[1] > last_end.get(span[3], 0)):
            kept.append(span)
            last_end[span[3]] = span[2]
    parents = [
        next((j for j in reversed(range(i)) if kept[j][2] >= span[2]), None) for i, span in enumerate(kept)
    ]
    current = None
    while children := [
        i for i, span in enumerate(kept) if parents[i] == current and span[1] < time <= span[2]
    ]:
        current = children[0]
    return None if current is None else kept[current][4]


@pytest.mark.parametrize("seed", range(5))
def test_nesting_follows_the_rule_however_calls_overlap(decode, seed):
    random = np.random.default_rng(seed)
    begins = (1100 + random.integers(0, 300, 150)).tolist()
    spans = [
        (
            int(random.integers(3)),
            b,
            b + int(random.integers(25)),
            int(random.choice([5000, 10000, 15000, 20000])),
        )
        for b in begins
    ]
    probes = [(int(random.integers(4)), time) for time in range(1090, 1440)]
    inventory = decode(
        api=[
            raw.api_span(begin, end, level=level, kind=1, thread=thread)
            for thread, begin, end, level in spans
        ],
        tasks=[raw.task_track(time, thread=thread, kind="EVENT_WAIT") for thread, time in probes],
    )
    numbered = [(*span, number) for number, span in enumerate(sorted(spans, key=lambda s: (s[1], -s[3])), 1)]
    assert rows(inventory, "host_tasks", "connection_id") == [
        (innermost_by_the_rule(numbered, *p),) for p in probes
    ]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=4), st.booleans())
def test_batches_count_the_wraps_even_if_a_flip_is_queued_late(delays, on_host):
    """Ids wrap at 10 here. A flip takes an id of its own, after `delay` tasks of the new batch."""
    ids = np.arange(5, 10 * len(delays) + 8)
    is_flip = np.isin(ids, [10 * (wrap + 1) + delay for wrap, delay in enumerate(delays)])
    records = Columns(stream=np.ones_like(ids), time=ids, task=ids % 10)
    assert batches(records[~is_flip], records[is_flip], on_host).tolist() == (ids[~is_flip] // 10).tolist()


def test_streams_that_are_not_decoded_are_named_with_the_command(tmp_path, out):
    capture = raw_capture(tmp_path / "my capture", stars_soc=ran(2000, 2010))
    (capture / "device_0/data/dvpp.data.0.slice_0").write_bytes(b"1234")
    (capture / "device_0/data/tscpu.data.0.slice_0").write_bytes(b"1234")
    warnings = "\n".join(export(capture, out).warnings)
    assert re.search("dvpp, tscpu; Huawei's parser reads them: .*msprof --export=on", warnings)


def test_a_chip_with_other_logs_gives_its_host_calls(decode):
    inventory = decode(chip=8, api=[raw.api_span(1100, 1200)], stars_soc=ran(2000, 2010))
    assert inventory.tables == {"api_calls": 1}
    assert any("not decoded: stars_soc" in warning for warning in inventory.warnings)
