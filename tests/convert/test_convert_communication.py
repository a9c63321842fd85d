"""The communication files, against figures worked out by hand."""

import json

import pytest

from ..inventories import at, inventory_of, kernel
from ..support import START_NS
from .converting import convert
from .test_convert_db import query

MS, MB = 10**6, 10**6
GROUP, HASH = "group_name_0", "5862276093215481612"
NAME = "hcom_allReduce__612_0_1"
KEY = f"{NAME}@{HASH}"
TIMES, TRAFFIC = "Communication Time Info", "Communication Bandwidth Info"


def collective(start, end, name=NAME, **columns):
    return at(start * MS, end * MS, **{"op_name": name, "group_name": GROUP} | columns)


def step(start, end, step_type, name=NAME, **columns):
    facts = {"plane_id": 0, "is_master": True, "local_rank": 0, "remote_rank": 1, "size_bytes": 0}
    return collective(start, end, name, step_type=step_type, **facts | columns)


def copy(start, end, megabytes, link="HCCS", **columns):
    return step(
        start, end, "Memcpy", transport_type="SDMA", link_type=link, size_bytes=megabytes * MB, **columns
    )


def rdma(start, end, size, **columns):
    return step(start, end, "RDMASend", transport_type="RDMA", link_type="ROCE", size_bytes=size, **columns)


def analyzed(tmp_path, ops, steps):
    convert(inventory_of(tmp_path / "i", comm_ops=ops, comm_steps=steps), "csv", tmp_path / "out")
    folder = tmp_path / "out/analyze"
    return [json.loads((folder / f"communication{end}.json").read_text()) for end in ("", "_matrix")]


MESH = [
    copy(0, 1, 8, "ON_CHIP", remote_rank=None),
    step(1, 4, "Notify_Wait"),
    copy(4, 6, 40),
    copy(4, 8, 10, "HCCS_SW", plane_id=1, is_master=False, remote_rank=2),
    copy(4, 5, 5, "PCIE", plane_id=2, is_master=False, remote_rank=3),
    step(6, 7, "Notify_Wait"),
]


def test_times_are_of_the_main_plane_and_traffic_of_all(tmp_path):
    times, matrix = analyzed(tmp_path, [collective(0, 10)], MESH)
    assert list(times) == list(matrix) == [KEY, "Total HCCL Operators"]
    assert list(times[KEY][TIMES].values()) == [START_NS / 1000, 10, 2, 4, 3, 4, 0.6667, 0.6]
    traffic = {name: list(own.values()) for name, own in times[KEY][TRAFFIC].items()}
    assert traffic == {
        "HCCS": [50, 6, {"40.0": [1, 2], "10.0": [1, 4]}, 8.3333, 0.5],
        "PCIE": [5, 1, {"5.0": [1, 1]}, 5, 0],
        "SDMA": [55, 7, {}, 7.8571, 0],
        "RDMA": [0, 0, {}, 0, 0],
        "SIO": [0, 0, {}, 0, 0],
    }
    assert {link: list(own.values()) for link, own in matrix[KEY].items()} == {
        "0-0": ["LOCAL", 8, 1, 8],
        "0-1": ["HCCS", 40, 2, 20],
        "0-2": ["HCCS", 10, 4, 2.5],
        "0-3": ["PCIE", 5, 1, 5],
    }


def test_without_masters_the_first_two_planes_count(tmp_path):
    times, _ = analyzed(tmp_path, [collective(0, 10)], [own | {"is_master": None} for own in MESH])
    assert times[KEY][TIMES]["Transit Time(ms)"] == 6


@pytest.mark.parametrize("payload", ["RDMA_SEND_PAYLOAD", None])
@pytest.mark.parametrize(("name", "transit", "wait"), [(NAME, 8, 1), ("hcom_send__612_0_1", 6, 2)])
def test_an_rdma_transfer_lasts_until_the_steps_that_close_it(tmp_path, payload, name, transit, wait):
    steps = [rdma(0, 1, MB, rdma_type=payload), rdma(1, 2, 2 * MB, rdma_type=payload)]
    steps += [rdma(2, 3, 4), step(3, 6, "Notify_Wait"), rdma(6, 7, 4), step(7, 8, "Notify_Wait")]
    steps += [step(8, 9, "Notify_Wait"), rdma(9, 10, MB, rdma_type=payload)]  # Nothing closes that one.
    steps += [step(n, n + 1, "Notify_Record", plane_id=1, is_master=False) for n in range(4)]
    times, matrix = analyzed(tmp_path, [collective(0, 10, name)], [own | {"op_name": name} for own in steps])
    own = times[f"{name}@{HASH}"]
    assert (own[TIMES]["Transit Time(ms)"], own[TIMES]["Wait Time(ms)"]) == (transit, wait)
    assert own[TRAFFIC]["RDMA"]["Size Distribution"] == {"3.0": [1, transit]}
    assert (own[TRAFFIC]["RDMA"]["Large Packet Ratio"], own[TRAFFIC]["SDMA"]["Transit Size(MB)"]) == (1, 0)
    assert list(matrix[f"{name}@{HASH}"]["0-1"].values())[:3] == ["RDMA", 3, transit]


def test_a_payload_among_closing_steps_starts_no_transfer(tmp_path):
    steps = [rdma(n, n + 1, MB if n in (0, 2) else 4) for n in range(8)]
    times, _ = analyzed(tmp_path, [collective(0, 10)], steps)
    assert times[KEY][TRAFFIC]["RDMA"]["Size Distribution"] == {"1.0": [1, 5]}


def test_the_db_has_the_same_figures_and_each_further_device_a_folder(tmp_path):
    tables = {"comm_ops": [collective(0, 10)], "comm_steps": MESH}
    both = {name: [own | {"device_id": n} for n in (0, 1) for own in rows] for name, rows in tables.items()}
    assert not convert(
        inventory_of(tmp_path / "i", both | {"profile": {"devices": [0, 1]}}), "db", tmp_path / "o"
    )
    for folder in ("analyze", "analyze/device_1"):
        (path,) = tmp_path.glob(f"o/PROF_*/{folder}/communication_analyzer.db")
        assert query(path, "SELECT * FROM CommAnalyzerTime") == [
            (NAME, HASH, START_NS / 1000, 10, 2, 4, 3, 4)
        ]
        packets = "SELECT transport_type, transit_size, package_size FROM CommAnalyzerBandwidth ORDER BY 1, 3"
        assert query(path, packets) == [("HCCS", 50, 10), ("HCCS", 50, 40), ("PCIE", 5, 5), ("SDMA", 55, 0)]
        assert query(path, "SELECT sum(transit_size) FROM CommAnalyzerMatrix") == [(63,)]


def test_torch_nests_by_step_and_keeps_a_digest_of_the_links(tmp_path):
    names = [f"hcom_reduceScatter__612_{n}_1" for n in range(4)]
    names += ["hcom_receive__612_4_1", "hcom_broadcast__612_5_1"]
    starts = [0, 10, 20, 30, 100, 300]
    ops = [collective(start, start + 5, name) for name, start in zip(names, starts, strict=True)]
    steps = [
        copy(at, at + 1, size, name=name)
        for name, at, size in zip(names, starts, [2, 4, 1, 3, 7, 7], strict=True)
    ]
    marks = [at(n * 100 * MS, (n + 1) * 100 * MS, step_id=n, origin="host", device_id=None) for n in range(3)]
    ops.append(collective(50, 51, "hcom_allGather__612_6_1"))
    inventory = inventory_of(
        tmp_path / "i", comm_ops=ops, comm_steps=steps, steps=marks, ops=[kernel(250 * MS, 251 * MS)]
    )
    warnings = convert(inventory, "torch", tmp_path / "a_ascend_pt")
    assert [own for own in warnings if own.startswith("communication files")] == [
        "communication files: 1 collective without steps, as at level 0, left out",
        "communication files: 1 collective outside the steps left out",
    ]
    folder = tmp_path / "a_ascend_pt/ASCEND_PROFILER_OUTPUT"
    times = json.loads((folder / "communication.json").read_text())
    sizes = {name: [len(kinds["p2p"]), len(kinds["collective"])] for name, kinds in times.items()}
    assert sizes == {"step0": [0, 5], "step1": [2, 0], "step2": [0, 0]}
    assert times["step0"]["collective"]["Total Op Info"][TRAFFIC]["HCCS"]["Transit Size(MB)"] == 10
    matrix = json.loads((folder / "communication_matrix.json").read_text())
    picks = {key.removesuffix(f"@{HASH}"): own["0-1"] for key, own in matrix["step0"]["collective"].items()}
    assert {pick: (own["Transit Size(MB)"], own.get("Op Name")) for pick, own in picks.items()} == {
        "reduce-top1": (4, names[1]),
        "reduce-middle": (2, names[0]),
        "reduce-bottom1": (1, names[2]),
        "reduce-bottom2": (2, names[0]),
        "reduce-bottom3": (3, names[3]),
        "reduce-total": (10, None),
    }
    assert len(matrix["step1"]["p2p"]) == 4


def test_a_digest_gives_its_picks_and_the_rest_of_its_total(tmp_path):
    link = {"group_name": HASH, "kind": "send", "local_rank": 0, "remote_rank": 1, "link_type": "HCCS"}
    picks = [("top1", "hcom_send__612_0_1", 5), ("middle", "hcom_send__612_0_1", 5), ("total", None, 8)]
    links = [
        link
        | {"step_id": step_id, "pick": pick, "op_name": name and f"{name}{step_id}"}
        | {"size_bytes": size * MB, "transit_ns": size * MS}
        for step_id in (1, 2)
        for pick, name, size in picks
    ]
    convert(inventory_of(tmp_path / "i", comm_links=links), "csv", tmp_path / "out")
    (path,) = (tmp_path / "out/analyze").iterdir()
    sizes = {
        key.split("@")[0]: own["0-1"]["Transit Size(MB)"] for key, own in json.loads(path.read_text()).items()
    }
    assert sizes == {
        "hcom_send__612_0_11": 5,
        "hcom_send__612_0_12": 5,
        "hcom_send_others": 6,
        "Total HCCL Operators": 16,
    }
