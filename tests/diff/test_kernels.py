"""How the kernels of two runs are matched."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import msprof_analysis as ma
from msprof_analysis._diff import alignment

from ..inventories import at, inventory_of
from .runs import FUSED, NORM, US, lines, model, rows_of

pytestmark = pytest.mark.slow

NORM_TYPES = [name for name, _ in NORM]


@pytest.mark.parametrize("marked", [True, False])
def test_a_fusion_is_one_line(repeated, marked):
    result = ma.diff(repeated(model(), marked=marked), repeated(model(FUSED), marked=marked))
    assert lines(result, "count") == [("replaced", NORM_TYPES, ["RmsNorm"], 9 * (16 - 66), 9)]
    assert "Nearly all of that: 8 kernels replaced by RmsNorm, 9 times a step (-450 us)." in result.finding
    by_layer = {own["name"]: own["delta_ns"] / US for own in result.to_dict()["by_layer"]}
    assert by_layer == {"0": -100, "1": -100, "2": -100, "3": -100, None: -50}


def test_a_fusion_is_told_from_further_layers(repeated):
    result = ma.diff(repeated(model()), repeated(model(FUSED, layers=6)))
    assert [own for own in lines(result, "count") if own[0] != "added"] == [
        ("replaced", NORM_TYPES, ["RmsNorm"], -450, 9)
    ]
    added = {own[2][0]: own[3] for own in lines(result) if own[0] == "added"}
    assert added == {"MatMul": 400, "Attention": 400, "RmsNorm": 64, "Add": 32, "Mul": 20, "Swish": 18}
    assert "layers 4 -> 6" in result.finding


def test_a_fused_kernel_may_have_the_type_of_one_of_its_parts(repeated):
    head = [("Head", 5), ("Relu", 3)]
    before, after = [("Mm", 50, {"op_type": "MatMul"}), ("Add", 9)], [("Addmm", 52, {"op_type": "MatMul"})]
    result = ma.diff(repeated(head + before), repeated(head + after))
    assert lines(result) == [("replaced", ["MatMul", "Add"], ["MatMul"], -7)]


def test_kernels_under_new_names_are_replaced_one_by_one(repeated):
    old = [("A", 10), ("B", 20), ("C", 30)]
    new = [(f"aclnn{name}", us * 2, {"op_type": name}) for name, us in old]
    result = ma.diff(repeated(old), repeated(new))
    assert [own["text"] for own in result.to_dict()["changes"]] == [
        f"{n} replaced by aclnn{n}" for n in "CBA"
    ]


def test_serial_numbers_and_new_places_change_nothing(repeated):
    before = [("fused_7_x", 10), ("Cast", 5), ("fused_8_x", 90), ("Relu", 3)]
    after = [("Cast", 5), ("Relu", 3), ("fused_8_x", 10), ("fused_9_x", 90)]
    pair = repeated(before), repeated(after)
    assert lines(ma.diff(*pair)) == []
    assert set(ma.compare(*pair).kernels["status"]) == {"unchanged"}


def test_only_the_call_that_went_is_removed(repeated):
    before = [("Cast", 5), ("MatMul", 100), ("Cast", 40), ("Relu", 3)]
    assert lines(ma.diff(repeated(before), repeated(before[1:]))) == [("removed", ["Cast"], [], -5)]


def test_a_lost_kernel_is_noise(written):
    steps = [model() for _ in range(9)]
    steps[4] = [*steps[4][:4], 1, *steps[4][5:]]  # An Add, in whose place the device seems idle.
    result = ma.diff(written(rows_of(*[model()] * 9)), written(rows_of(*steps)))
    assert result.finding.startswith("The program did not change")


def test_what_else_changed_is_named(written):
    def run(us, shapes, blocks, mhz, **ratios):
        columns = {"input_shapes": shapes, "block_num": blocks, "input_data_types": "FLOAT16"}
        rows = rows_of(*[[("Mul", us, columns)]] * 6)
        counters = [{"stream_id": 1, "start_ns": own["start_ns"], **ratios} for own in rows["ops"]]
        return written(
            rows | {"pmu": counters, "core_frequency": [{"timestamp_ns": 0, "frequency_mhz": mhz}]}
        )

    before = run(10, "8,64", 8, 1800, aiv_scalar_ratio=0.6, aiv_mte2_ratio=0.2)
    after = run(30, "32,64", 40, 1650, aiv_scalar_ratio=0.2, aiv_mte2_ratio=0.7)
    differences = {
        "input_shapes": ["8,64", "32,64"],
        "block_num": ["8", "40"],
        "frequency_mhz": ["1800", "1650"],
        "busiest_pipe": ["scalar 60%", "memory 70%"],
    }
    result = ma.diff(before, after)
    assert lines(result, "differences") == [("slower", ["Mul"], ["Mul"], 20, differences)]
    assert "shapes 8,64 -> 32,64; blocks 8 -> 40; MHz 1800 -> 1650" in repr(result)


def test_shapes_that_vary_from_step_to_step_are_a_range(written):
    def run(first):
        return written(rows_of(*[[("Attention", 50, {"input_shapes": f"1,{first + n}"})] for n in range(6)]))

    assert ma.diff(run(7), run(7)).finding.startswith("The program did not change")
    [change] = ma.diff(run(7), run(20)).to_dict()["changes"]
    assert change["differences"] == {"input_shapes": ["1,8 to 1,12", "1,21 to 1,25"]}


def test_a_call_that_some_steps_lack_does_not_shift_the_other_shapes(written):
    step = [("MatMul", 10, {"input_shapes": "1"}), ("MatMul", 500, {"input_shapes": "2"}), ("Relu", 5)]
    result = ma.diff(written(rows_of(*[step] * 5)), written(rows_of(*[step, [10, *step[1:]]] * 2, step)))
    assert [own for own in lines(result) if own[0] != "idle"] == [("removed", ["MatMul"], [], -5)]


def test_a_replacement_that_repeats_is_folded_and_may_be_noise(repeated):
    before = [("Head", 500), *[("Mul", 30), ("Sqrt", 10), ("Div", 20)] * 20]
    result = ma.diff(repeated(before), repeated([("Head", 500), *[("Adam", 60.1)] * 20]))
    assert lines(result, "count", "is_noise") == [("replaced", ["Mul", "Sqrt", "Div"], ["Adam"], 2, 20, True)]
    assert "3 kernels replaced by Adam, 20 times a step, at the same speed" in result.finding


def test_one_slow_layer_is_not_lost_among_many(repeated):
    slower = model(layers=30)
    slower[[n for n, call in enumerate(slower) if call[0] == "Attention"][7]] = ("Attention", 400)
    result = ma.diff(repeated(model(layers=30)), repeated(slower))
    assert lines(result, "is_noise", "place") == [
        ("slower", ["Attention"], ["Attention"], 200, False, "layer 7")
    ]


def test_many_small_changes_are_no_noise_together(repeated):
    step = [(f"Op{chr(65 + n)}", 100) for n in range(26)]
    result = ma.diff(repeated(step), repeated([(name, 104) for name, _ in step]))
    assert {own[-1] for own in lines(result, "is_noise")} == {True}
    assert result.finding.endswith(
        "(+104 us, +4.0%). Nearly all of that: small changes of many kernels (+104 us)."
    )


def test_a_run_without_operators_borrows_those_of_the_other(written):
    rows = rows_of([("Mm", 50, {"connection_id": 1}), ("Relu", 5, {"connection_id": 2})])
    calls = [(0, 9, "nn.Module: Linear_0"), (1, 4, "aten::mm"), (10, 12, "aten::relu")]
    rows["framework_ops"] = [
        at(s, e, op_id=n, name=name, kind="op", thread_id=1) for n, (s, e, name) in enumerate(calls)
    ]
    rows["framework_launches"] = [{"op_id": 1, "connection_id": 1}, {"op_id": 2, "connection_id": 2}]
    data = ma.diff(written(rows), written(rows_of([("Mm", 80), ("Relu", 4)]))).to_dict()
    assert [(own["name"], own["delta_ns"]) for own in data["by_operator"]] == [
        ("aten::mm", 30 * US),
        ("aten::relu", -US),
    ]
    assert [(own["name"], own["delta_ns"]) for own in data["by_module"]] == [
        ("Linear_0", 30 * US),
        (None, -US),
    ]


SEQUENCE = st.lists(st.integers(0, 3), min_size=1, max_size=9)


@given(SEQUENCE, SEQUENCE)
def test_an_alignment_is_the_best_of_all(before, after):
    @functools.cache
    def best(i, j):
        """Of the paths on from a pair: 4 for each further pair, less 1 for each break."""
        scores = [-((i + 1, j + 1) != (len(before), len(after)))]
        for k in range(i + 1, len(before)):
            later = (n for n in range(j + 1, len(after)) if before[k] == after[n])
            scores += (4 - ((k, n) != (i + 1, j + 1)) + best(k, n) for n in later)
        return max(scores)

    nothing = np.empty(0, np.int64)
    places = np.arange(len(before)), np.arange(len(after))
    (old, new), _ = alignment.between(
        (nothing, nothing), places, np.array([before] * 2), np.array([after] * 2)
    )
    assert np.array_equal(np.array(before)[old], np.array(after)[new])
    moves = np.diff([[-1, *old, len(before)], [-1, *new, len(after)]])
    assert moves.min() > 0
    assert 4 * len(old) - (moves > 1).any(axis=0).sum() == best(-1, -1)


CALL = st.tuples(st.sampled_from(["MatMul", "Cast", "Add", "k_1", "k_2"]), st.sampled_from([1, 2.001, 30]))


@st.composite
def runs(draw):
    """Steps that differ a little, with pauses, a second stream and collectives."""
    step, random = (
        draw(st.lists(CALL, min_size=1, max_size=10)),
        np.random.default_rng(draw(st.integers(0, 99))),
    )
    steps = [
        [(name, us * random.uniform(1, 1.3)) for name, us in step if random.random() > 0.1] or step
        for _ in range(draw(st.integers(1, 6)))
    ]
    rows = rows_of(*steps, pause_us=draw(st.integers(0, 9)), marked=draw(st.booleans()))
    for own in rows["ops"][:: draw(st.sampled_from([3, 99]))]:
        own.update(at(own["start_ns"], own["end_ns"] + 700, stream_id=2))
    spans = [(own["start_ns"] + 500, own["end_ns"] + 2500) for own in rows["ops"][:: draw(st.integers(2, 9))]]
    return rows | {"comm_ops": [at(*own, op_name="hcom_allReduce_") for own in spans if draw(st.booleans())]}


@settings(max_examples=60)
@given(runs(), runs())
def test_the_parts_add_up_and_are_negated_by_swapping(tmp_path_factory, one, other):
    folder = tmp_path_factory.mktemp("pair")
    one, other = inventory_of(folder / "one", one), inventory_of(folder / "other", other)
    forth, back = ma.diff(one, other), ma.diff(other, one)
    before, after = forth.to_dict()["runs"]
    assert forth.changes["delta_ns"].sum() == after["step_ns"] - before["step_ns"]
    assert forth.changes["delta_ns"].abs().is_monotonic_decreasing
    assert before["compute_ns"] + before["exposed_communication_ns"] + before["free_ns"] == before["step_ns"]
    opposite = {"slower": "faster", "faster": "slower", "added": "removed", "removed": "added"}
    negated = [
        (opposite.get(kind, kind), new, old, -us, noise)
        for kind, old, new, us, noise in lines(back, "is_noise")
    ]
    assert sorted(lines(forth, "is_noise")) == sorted(negated)
    assert lines(ma.diff(one, one)) == []
