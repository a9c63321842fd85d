"""Steps and layers from the repetition of kernels, on sequences that are written out by hand."""

from itertools import pairwise

import numpy as np
import pytest

import msprof_analysis as ma
from msprof_analysis import analysis

from ..inventories import at, cells, inventory_of, kernel

NORM = ["Cast", "Pows", "ReduceMean", "Rsqrt", "Mul"]
ROPE = ["Mul", "Neg", "Concat", "Mul", "Add"]
MLP = [*NORM, "MatMul", "Swish", "MatMul", "Mul", "MatMul", "Add"]
HEAD, TAIL = ["Embedding", "Range", "Cos", "Sin"], [*NORM, "MatMul"]
BACKWARD = ["MatMul", "SwishGrad", "MatMul", "NormGrad", "MatMul", "AttentionGrad", "MatMul", "NormGrad"]
OPTIMIZER = ["Square", "Sqrt", "ApplyAdam"] * 20


def layer(attention="FlashAttention"):
    return [*NORM, "MatMul", "MatMul", "MatMul", *ROPE, *ROPE, attention, "MatMul", "Add", *MLP]


def forward(layers=12, **options):
    return [*HEAD, *layer(**options) * layers, *TAIL]


def ops_of(names, shapes=None, durations=None):
    durations = durations or [10_000] * len(names)
    starts = np.cumsum([0, *(own + 1_000 for own in durations)]).tolist()
    shapes = shapes or [None] * len(names)
    return [
        kernel(start, start + duration, name, op_type=name, input_shapes=shape)
        for start, duration, name, shape in zip(starts, durations, names, shapes, strict=False)
    ]


def structure(path, names, **options):
    """The kinds of the steps; the kernels of each; and the layers of each pass."""
    inventory = inventory_of(path, ops=ops_of(names, **options))
    kernels = inventory.table("kernels", columns=["step_id", "layer"])
    numbers = kernels["layer"].dropna().to_numpy(int)
    passes = np.split(numbers, np.flatnonzero(np.diff(numbers) < 0) + 1) if len(numbers) else []
    kinds = list(analysis.time_by_step(inventory)["kind"])
    return kinds, list(kernels.groupby("step_id").size()), [len(set(own)) for own in passes]


def test_steps_and_layers_have_their_exact_bounds(out):
    inventory, size = inventory_of(out, ops=ops_of(forward() * 3)), len(forward())
    expected = [None] * 4 + [number for number in range(12) for _ in layer()] + [None] * 6
    rows = cells(inventory.table("kernels"), "step_id layer")
    assert rows == [(step, number) for step in range(3) for number in expected]
    assert cells(analysis.time_by_step(inventory), "step_id origin kind start_ns end_ns") == [
        (step, "inferred", "step", step * size * 11_000, (step + 1) * size * 11_000 - 1_000)
        for step in range(3)
    ]
    assert cells(inventory.select(steps=[1]).table("kernels"), "step_id layer") == rows[size : 2 * size]


@pytest.mark.parametrize("seed", range(8))
def test_lost_kernels_cost_no_step_and_no_layer(out, seed):
    names = np.array(forward(24) * 6)
    kept = np.random.default_rng(seed).random(len(names)) > 0.01
    kinds, sizes, passes = structure(out, names[kept].tolist())
    assert (kinds, passes) == (["step"] * 6, [24] * 6)
    assert sizes == pytest.approx(kept.reshape(6, -1).sum(axis=1).tolist(), abs=1)


@pytest.mark.parametrize("step", range(3))
def test_a_step_may_lose_the_kernel_that_begins_it(out, step):
    names, size = forward() * 3, len(forward())
    del names[step * size]
    assert structure(out, names)[1] == [size - (own == step) for own in range(3)]


@pytest.mark.parametrize(("steps", "whole"), [(3, 1), (6, 4)])
def test_steps_that_the_capture_cuts_are_left_out(out, steps, whole):
    assert structure(out, (forward() * steps)[100:-150]) == (
        ["step"] * whole,
        [len(forward())] * whole,
        [12] * whole,
    )


@pytest.mark.parametrize(
    ("names", "layers"),
    [
        (forward(24), [24]),
        (forward(24)[:-200], [18]),
        ([*forward(), *BACKWARD * 12, *OPTIMIZER], [12, 12]),
        ([*[*forward(), *BACKWARD * 12] * 4, *OPTIMIZER], [12] * 8),
        (
            [*HEAD, *layer() * 3, *[*layer()[:-6], "TopK", "Route", "GroupedMatMul", "Unroute"] * 9, *TAIL],
            [12],
        ),
        ([*HEAD, *[*layer()[:-6], *["Index", "MatMul", "Silu", "MatMul"] * 8] * 6, *TAIL], [6]),
    ],
    ids=["one pass", "cut", "training", "micro-batches", "dense and then experts", "a loop over experts"],
)
def test_neither_layers_nor_micro_batches_are_steps(out, names, layers):
    assert structure(out, names) == ([], [], layers)


def test_the_optimizer_ends_a_training_step(out):
    step = [*[*forward(), *BACKWARD * 12] * 2, *OPTIMIZER, "ZerosLike"]
    assert structure(out, step * 3) == (["step"] * 3, [len(step)] * 3, [12] * 12)


def test_backward_layers_are_told_from_forward_ones(out):
    inventory = inventory_of(out, ops=ops_of([*forward(), *BACKWARD * 12, *OPTIMIZER]))
    assert inventory.table("kernels")["direction"].value_counts().to_dict() == {
        "forward": 12 * 32,
        "backward": 96,
    }


def test_prefill_and_decode_are_kept_apart_by_their_kernels(out):
    prefill, decode = [*forward(), "Scatter"], forward(attention="PagedAttention")
    durations = ([40_000] * len(prefill) + [10_000] * len(decode) * 5) * 3
    kinds, _, passes = structure(out, [*prefill, *decode * 5] * 3, durations=durations)
    assert (kinds, passes) == (["prefill", *["decode"] * 5] * 3, [12] * 18)


def test_prefill_and_decode_are_kept_apart_by_their_shapes(out):
    shapes = [f"{tokens},64;64,64" for tokens in (512, 4, 4, 5, 4) for _ in forward()]
    assert structure(out, forward() * 5, shapes=shapes)[0] == ["prefill", *["decode"] * 4]


def test_what_runs_every_few_steps_does_not_make_one_step_of_them(out):
    assert structure(out, [*forward() * 5, "Log"] * 4)[0] == ["step"] * 20


@pytest.mark.parametrize("loop", [["Mul"], ["Flush", "MatMul"], ["Cast", "MatMul", "Add", "Cast"]])
def test_a_benchmark_has_repetitions_and_no_layers(out, loop):
    assert structure(out, ["Random", "Fill", *loop * 50]) == (["repetition"] * 50, [len(loop)] * 50, [])


def test_two_loops_in_a_row_are_no_steps(out):
    assert structure(out, ["Mul"] * 50 + ["Add"] * 50) == ([], [], [])


def test_blocks_of_other_shapes_are_no_layers(out):
    block = ["TransData", "Conv2D", "BatchNorm", "Relu"]
    shapes = [f"8,{channels},7,7" for channels in range(6) for _ in block]
    assert structure(out, ["Pad", *block * 6, "Pool"], shapes=["8", *shapes, "8"]) == ([], [], [])


def test_a_stream_that_runs_beside_the_layers_goes_by_time(out):
    ops = ops_of(forward() * 3)
    chosen = np.random.default_rng(0).choice(np.arange(len(ops)), 200, replace=False)
    ops += [kernel(ops[row]["start_ns"] + 500, ops[row]["end_ns"], "Mask", stream_id=2) for row in chosen]
    kernels = inventory_of(out, ops=ops).table("kernels")
    places = cells(kernels[kernels["stream_id"] == 1], "step_id layer")
    assert cells(kernels[kernels["stream_id"] == 2], "step_id layer") == [
        places[row] for row in sorted(chosen)
    ]
    assert len(set(places)) == 3 * 13


def test_a_send_ends_a_pass(out):
    ops = ops_of(layer() * 8)
    send = at(ops[4 * 32]["start_ns"] - 900, ops[4 * 32]["start_ns"] - 100, op_name="hcom_send__123_0_1")
    steps = [at(0, 10**8, step_id=1, origin="kernels")]
    kernels = inventory_of(out, ops=ops, comm_ops=[send], steps=steps).table("kernels")
    assert list(kernels["layer"][::32]) == [0, 1, 2, 3] * 2


@pytest.mark.parametrize("seed", range(20))
def test_any_sequence_gives_steps_in_order(out, seed):
    random = np.random.default_rng(seed)
    words = [*HEAD, *layer(), *OPTIMIZER[:3]]
    blocks = [random.choice(words, random.integers(1, 9)).tolist() * random.integers(1, 6) for _ in range(4)]
    names = [name for block in blocks[: random.integers(1, 5)] * random.integers(1, 5) for name in block]
    steps = ma.summary(inventory_of(out, ops=ops_of(names[random.integers(2) :]))).to_dict()["steps"]
    assert all(one["end_ns"] <= other["start_ns"] for one, other in pairwise(steps))


def test_a_batch_that_shrinks_is_no_prefill(out):
    decode = forward(attention="PagedAttention")
    shapes = [f"{tokens},64;64,64" for tokens in (64, 4, 4, 4, 4) for _ in decode]
    assert structure(out, decode * 5, shapes=shapes)[0] == ["step"] * 5


def test_two_lengths_of_input_are_two_kinds_without_a_name(out):
    shapes = [f"{tokens},64;64,64" for tokens in (32, 512) * 3 for _ in forward()]
    assert structure(out, forward() * 6, shapes=shapes)[0] == ["kind-1", "kind-2"] * 3


@pytest.mark.parametrize("optimizer", [["Lerp", "Addcdiv"] * 9, ["ForeachMul", "MatMul", "ForeachAdd"] * 9])
def test_an_optimizer_of_plain_kernels_ends_a_step_too(out, optimizer):
    step = [*[*forward(), *BACKWARD * 12, "ForeachCopy"] * 2, *optimizer]
    assert structure(out, step * 3)[1] == [len(step)] * 3


def test_a_first_layer_of_another_kind_keeps_its_number(out):
    experts = [*layer()[:-6], "TopK", "Route", "Sort", "Expand", "GroupedMatMul", "Act", "Unroute", "Scale"]
    assert structure(out, [*HEAD, *layer(), *experts * 9, *TAIL] * 2)[2] == [10, 10]
