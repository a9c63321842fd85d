"""The converted CSV files against the official ones, and read back."""

import csv
import functools
import itertools
import json
from collections import Counter, defaultdict
from decimal import Decimal

import pytest

import msprof_analysis as ma

from ..convert.test_convert_csv import Converted
from .captures import each_answer, nanoseconds, official_csv
from .conftest import reader

KINDS = ["op_summary", "task_time", "op_statistic", "api_statistic", "communication_statistic", "step_trace"]
KINDS += ["npu_mem", "npu_module_mem", "memory_record", "operator_memory"]
# Their own sqlite/ is from a parser that stored no kernel names; that of 2024 also has times 2 µs earlier.
PARSED_IN_2024 = ("310b-2024", "310b-no-kernel")
PARSED_BEFORE_2026 = (*PARSED_IN_2024, "910b-2025")
# The official tool rounds or cuts floats, where we have whole nanoseconds.
LAST_DIGIT = Decimal("0.001")
# What a double resolves of a time in µs since the epoch.
DOUBLE = Decimal("0.25")


@pytest.fixture(scope="module")
def convert_once(export_once, tmp_path_factory):
    return functools.cache(lambda case: Converted(export_once(case), tmp_path_factory.mktemp("csv")).paths)


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture
def both(case, convert_once):
    """The header, our rows and the official ones."""

    def of(kind):
        header, *ours = read(convert_once(case)[kind])
        official_header, *official = read(case / "official" / f"{kind}.csv")
        assert header == official_header
        return header, ours, official

    return of


def assert_agree(header, ours, official, tolerances=None):
    """Row by row. Numbers with decimals may differ in the last digit, or by their column's tolerance."""
    assert len(ours) == len(official)
    for our_row, official_row in zip(ours, official, strict=True):
        for name, our, their in zip(header, our_row, official_row, strict=True):
            tolerance = (tolerances or {}).get(name, LAST_DIGIT)
            if our != their and tolerance is not None:
                assert "." in our + their, (name, our_row, official_row)
                assert our.endswith("\t") == their.endswith("\t")
                assert abs(Decimal(our) - Decimal(their)) <= tolerance, (name, our_row, official_row)


def is_native(case):
    info = json.loads(next(case.glob("capture/**/device_0/info.json.0")).read_text())
    return info["platform_version"] in ("5", "15")


def clock_tolerance(case):
    return Decimal("2.1") if case.name in PARSED_IN_2024 else 0 if is_native(case) else DOUBLE


def collection_start(case, folder):
    path = min(case.glob(f"capture/**/{folder}/start_info*"))  # Not the `.done` file beside it.
    return int(json.loads(path.read_text())["collectionTimeBegin"])


@each_answer("task_time.csv")
def test_the_same_kinds_are_written(case, convert_once):
    expected = {kind for kind in KINDS if (case / "official" / f"{kind}.csv").exists()}
    assert convert_once(case).keys() == expected


@each_answer("op_summary.csv")
def test_op_summary(case, both):
    header, ours, official = both("op_summary")
    wait = header.index("Task Wait Time(us)")
    for above, row in itertools.pairwise(official):
        if above[0] != row[0]:  # Defect: the official wait runs on from one device to the next.
            row[wait] = "0"
    # Defect: it is computed in doubles.
    tolerances = {"Task Wait Time(us)": 2 * DOUBLE, "Task Start Time(us)": clock_tolerance(case)}
    assert_agree(header, ours, official, tolerances)


@each_answer("task_time.csv")
def test_task_time(case, both):
    tolerances = dict.fromkeys(["task_start(us)", "task_stop(us)"], clock_tolerance(case))
    if case.name in PARSED_BEFORE_2026:
        tolerances["kernel_name"] = None
    header, ours, official = both("task_time")
    starts = [Decimal(row[6]) for row in ours]
    assert starts == sorted(starts)
    # Tasks with the same start are officially in no particular order.
    ours, official = (
        sorted(rows, key=lambda row: (Decimal(row[6]), row[0], row[3:5])) for rows in (ours, official)
    )
    assert_agree(header, ours, official, tolerances)


@each_answer("api_statistic.csv")
def test_api_statistic(case, both):
    header, ours, official = both("api_statistic")
    # The official writer for these chips sums fractions of nanoseconds.
    loose = {"Time(us)": Decimal("0.01"), "Variance": Decimal("0.5")} if case.name in PARSED_IN_2024 else {}
    assert_agree(header, ours, official, loose)


def assert_statistics_agree(header, ours, official):
    """Rows with the same total can be in any order. Each duration in a total is good to 1 ns."""
    count = header.index("Count")
    totals = [Decimal(row[count + 1]) for row in ours]
    assert totals == sorted(totals, reverse=True)
    for our, their in zip(sorted(ours), sorted(official), strict=True):
        tolerances = dict.fromkeys(header[count + 2 :], LAST_DIGIT)
        assert_agree(header, [our], [their], tolerances | {"Total Time(us)": int(our[count]) * LAST_DIGIT})


@each_answer("op_statistic.csv")
def test_op_statistic(case, both):
    header, ours, official = both("op_statistic")
    early = defaultdict(list)
    for op in official_csv(case, "op_summary"):
        if Decimal(op["Task Start Time(us)"]) < collection_start(case, f"device_{op['Device_id']}"):
            early[op["Device_id"], op["OP Type"], op["Task Type"]].append(Decimal(op["Task Duration(us)"]))
    if early:
        # A kernel that began before the collection is officially in op_summary, but not counted here.
        add_to_statistics(official, early)
    assert_statistics_agree(header, ours, official)


def add_to_statistics(rows, more):
    wholes = {row[0]: Decimal(row[4]) / Decimal(row[8]) * 100 for row in reversed(rows)}
    for (device, *_), durations in more.items():
        wholes[device] += sum(durations)
    for row in rows:
        durations = more.get(tuple(row[:3]), [])
        count, total = int(row[3]) + len(durations), Decimal(row[4]) + sum(durations)
        extremes = [Decimal(row[5]), Decimal(row[7]), *durations]
        numbers = (total, min(extremes), total / count, max(extremes), total / wholes[row[0]] * 100)
        row[3:] = [str(count), *(f"{number:.3f}" for number in numbers)]


@each_answer("communication_statistic.csv")
def test_communication_statistic(both):
    assert_statistics_agree(*both("communication_statistic"))


@each_answer("step_trace.csv")
def test_step_trace(both):
    header, ours, official = both("step_trace")
    first = header.index("Reduce Duration(us)")
    for row in official:  # Defect: start minus end, as an unsigned number.
        row[first] = f"{Decimal(2**64 - nanoseconds(row[first])) / 1000:.3f}"
    assert_agree(header, ours, official)


@each_answer("npu_mem.csv", "npu_module_mem.csv")
def test_sampled_memory(both):
    assert_agree(*both("npu_mem"))
    header, ours, official = both("npu_module_mem")
    for row in official:  # Defect: an overflowed counter is read as unsigned.
        row[3] = "N/A" if row[3] == str((2**64 - 1) // 1024) else row[3]
    assert_agree(header, ours, official)


@pytest.mark.parametrize(
    ("kind", "time"), [("memory_record", "Timestamp(us)"), ("operator_memory", "Allocation Time(us)")]
)
@each_answer("memory_record.csv")
def test_operator_memory(case, both, kind, time):
    header, ours, official = both(kind)
    # Defects: every row is repeated for each device, on that device's clock, and none is too early.
    start = collection_start(case, "host")
    own = [
        row for row in official if row[-1] == f"NPU:{row[0]}" and Decimal(row[header.index(time)]) >= start
    ]
    if kind == "operator_memory":  # A name that is in no dictionary is officially empty, and here its hash.
        ours = [[row[0], "" if row[1].isdigit() else row[1], *row[2:]] for row in ours]
    assert_agree(header, ours, own, {time: DOUBLE})


KEY = ("device_id", "stream_id", "task_id", "context_id", "start_ns")
TENSORS = [f"{side}_{fact}" for side in ("input", "output") for fact in ("shapes", "data_types", "formats")]


@each_answer("op_summary.csv")
def test_the_op_summary_gives_the_same_rows_again(case, ours, convert_once, tmp_path):
    path = convert_once(case)["op_summary"]
    header = read(path)[0]
    again = reader(ma.export(path, tmp_path / "again"))
    named = ("device_id", "model_id", "op_name", "op_type", "start_ns", "end_ns")
    columns = ["block_num", *KEY, *named, "task_type", "op_state", "hf32_eligible", *TENSORS]
    columns += ["mix_block_num"] * ("Mix Block Num" in header)
    described = [op for op in ours("ops", *columns) if op[0] is not None]
    assert Counter(again("ops", *columns)) == Counter(described)
    unfused = [row[1:] for row in ours("comm_ops", "origin", *named) if row[0] != "mc2"]
    assert Counter(again("comm_ops", *named)) == Counter(unfused)

    first, second = ({tuple(map(row.get, KEY)): row for row in table("pmu")} for table in (ours, again))
    assert first.keys() == second.keys()
    for key, row in second.items():
        for name in row.keys() - {"profile_id", "rank", "batch_id"}:
            rounding = 0.501 if name.endswith("_ns") else 0.000501
            value = first[key][name]
            assert row[name] == (value if value is None else pytest.approx(value, abs=rounding)), name


@pytest.mark.parametrize("source", ["raw", "db"])
@each_answer("op_statistic.csv", "msprof.db", "msprof.json.gz")
def test_other_sources_give_the_same_kernels(case, source, tmp_path):
    if source == "raw" and not any(case.glob("capture/**/data/stars_soc*")):
        pytest.skip("no raw files")
    given = case / "official/msprof.db" if source == "db" else case / "capture"
    paths = Converted(ma.export(given, tmp_path / "inventory", source=source), tmp_path / "csv").paths
    for kind, shown in (("op_summary", [0, 1, 2, 3, 4, 5, 7, 8, 9]), ("task_time", [0, 2, 3, 4, 6, 7])):
        ours, official = (
            Counter(tuple(row[column] for column in shown) for row in read(path))
            for path in (paths[kind], case / "official" / f"{kind}.csv")
        )
        assert ours == official
