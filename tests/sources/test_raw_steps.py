"""The step tables, from marks made by hand."""

import pytest

from fixtures import raw

from ..raw_capture import device_ns, ran, raw_capture
from ..support import counts, export, rows


@pytest.fixture
def decode(tmp_path, out):
    """Each word is a mark, or `mark/index`. They are a tick apart."""

    def run(words):
        marks = [[*map(int, word.split("/")), 1][:2] for word in words.split()]
        track = [raw.step_mark(2000 + at, mark=mark, index=index) for at, (mark, index) in enumerate(marks)]
        return export(raw_capture(tmp_path / "PROF", stars_soc=ran(2000, 2010), ts_track=track[::-1]), out)

    return run


def at(position):
    return None if position is None else device_ns(2000 + position)


@pytest.mark.parametrize(
    ("marks", "steps", "unpaired"),
    [
        ("0 2 3 1", [(1, 0, 1, 2, 3)], 0),
        ("0 2 4 3 4 1 0 1", [(1, 0, 1, None, 2), (2, 2, None, 3, 4), (3, 6, None, None, 7)], 0),
        ("0 4 0 4", [(1, 0, None, None, 1), (2, 2, None, None, 3)], 0),
        ("3 1 0 1 0 2", [(1, 2, None, None, 3)], 4),
        ("0 2 0 2 3 1 3 1", [(1, 0, 1, 4, 5), (2, 2, 3, 6, 7)], 0),
        ("0/1 2/1 0/2 1/2 0/3 1/3", [(1, 2, None, None, 3), (2, 4, None, None, 5)], 2),
        ("0/5 4/6 4/7 1/8", [(1, 0, None, None, 1), (2, 1, None, None, 2)], 0),
        ("60000/7 60000/8 60001/7 60001/9", [(7, 0, None, None, 2)], 2),
    ],
    ids=["plain", "loop", "no end", "cut", "overlap", "lost end", "any index", "marked steps"],
)
def test_marks_form_steps(decode, marks, steps, unpaired):
    inventory = decode(marks)
    columns = ("iteration_id", "start_ns", "forward_start_ns", "backward_end_ns", "end_ns")
    assert rows(inventory, "step_trace", *columns) == [(number, *map(at, own)) for number, *own in steps]
    assert counts(inventory, "dropped", "step_trace").get("unpaired_event", 0) == unpaired


def test_the_wait_for_data_begins_at_the_end_of_any_step(decode):
    inventory = decode("0 2 1 60000 60001 0 2 3 1")
    assert rows(inventory, "step_trace", "data_wait_ns", "forward_backward_ns", "refresh_ns") == [
        (None, None, None),
        (None, None, None),
        (40, 20, 20),
    ]


def test_all_reduces_belong_to_the_oldest_iteration_that_lacks_them(decode):
    inventory = decode("10000 10001 0 0 10000 10001 10000 10001 10002 1 1")
    assert rows(inventory, "step_all_reduces", "index_id", "start_ns", "end_ns", "iteration_end_ns") == [
        (1, at(4), at(5), at(9)),
        (2, at(6), at(7), at(10)),
    ]
    assert counts(inventory, "dropped", "step_all_reduces") == {"unpaired_event": 3}


def test_fetches_pair_by_their_number_and_unknown_marks_are_named(decode):
    inventory = decode("20000/4 20002/5 20001/4 20003/5 20005 11 77")
    assert rows(inventory, "step_get_next", "index_id", "start_ns", "end_ns") == [
        (4, at(0), at(2)),
        (5, at(1), at(3)),
    ]
    assert counts(inventory, "dropped", "step_get_next") == {"unpaired_event": 1}
    assert any("1 record of an unknown step mark skipped: 77" in warning for warning in inventory.warnings)


@pytest.mark.parametrize(
    ("marks", "lost"),
    [
        ("10001 3 1 0 10000 10001 1 0 2 10000 10001 10002", 0),
        ("4 4 1 0 4 2", 0),
        ("60001/1 60000/2 60001/2 60000/3", 0),
        ("20001 20000 20001 20000", 0),
        ("1/1 0/2 1/2 0/3 0/4 1/4 0/5", 1),
        ("60000/1 60001/1 60001/2 60000/3 60001/3", 1),
        ("20000 20000 20001", 1),
    ],
)
def test_only_marks_that_lack_a_partner_within_the_collection_warn_and_only_once(decode, marks, lost):
    found = [warning for warning in decode(marks).warnings if "other end" in warning]
    assert len(found) == sum("ts_track.data.0.slice_0: 1 step mark" in own for own in found) == lost
