"""The typical step, the time in which no kernel runs, and what is said about them."""

import warnings

import pytest

import msprof_analysis as ma
from msprof_analysis._base.setup import Setup

from ..inventories import at, kernel
from .runs import US, lines, model, rows_of


def notes(result):
    return " | ".join(result.to_dict()["notes"])


def test_the_step_is_the_median_without_warm_up_and_a_stall_hardly_shows(written, repeated):
    steps = [[("Mul", us)] for us in (900, 99, 100, 101)] + [[("Mul", 100), 5000, ("Mul", 0)]]
    steps.append([("Mul", 98)])
    result = ma.diff(repeated([("Mul", 100)]), written(rows_of(*steps)))
    assert result.runs["step_ns"].tolist() == [100 * US, 100 * US]
    assert result.runs["free_ns"][1] < US
    assert result.finding.startswith(
        "Some steps changed unlike the rest: the mean goes from 100 us to 1.10 ms"
    )


def test_a_pause_between_steps_is_a_part_of_them(repeated):
    result = ma.diff(repeated(model(), pause_us=100), repeated(model(), pause_us=3000))
    assert lines(result, "cause", "is_noise") == [("idle", [], [], 2900, None, False)]
    assert result.finding.startswith("The device's work did not change")


def launched_late(kernel_us, period_us=200):
    """The host launches a kernel every so often, and it starts at once."""
    starts = [number * period_us * US for number in range(6)]
    return {
        "ops": [kernel(own + US, own + (1 + kernel_us) * US, "Mul", connection_id=own) for own in starts],
        "api_calls": [at(own, own + US, name="launch", level="node", connection_id=own) for own in starts],
        "steps": [at(own, own + 2 * US, step_id=n, origin="host") for n, own in enumerate(starts)],
    }


def test_in_a_run_bound_by_the_host_kernels_do_not_explain_the_step(written):
    result = ma.diff(written(launched_late(100)), written(launched_late(50)))
    assert lines(result, "cause") == [("idle", [], [], 50, "host"), ("faster", ["Mul"], ["Mul"], -50, None)]
    assert result.finding.startswith("A step takes 200 us in both.")
    assert "Both runs are bound by the host" in result.finding
    assert "kernel changes do not explain the step" in result.finding


def test_a_better_record_of_the_host_is_no_change(written):
    assert lines(ma.diff(written(launched_late(100)), written(launched_late(100) | {"api_calls": []}))) == []


def reducing(compute_us, waiting_us, transfer_us, with_steps=True):
    """One step: a kernel, and then a collective."""
    moves, end = (compute_us + waiting_us) * US, (compute_us + waiting_us + transfer_us) * US
    names = {"op_name": "hcom_allReduce__0_0_1", "group_name": "g"}
    step = at(moves, end, step_type="Memcpy", size_bytes=10**6, local_rank=0, remote_rank=1, **names)
    return {
        "ops": [kernel(0, compute_us * US, "MatMul")],
        "comm_ops": [at(compute_us * US, end, op_type="hcom_allReduce_", **names)],
        "comm_steps": [step] * with_steps,
        "steps": [at(0, end, step_id=1, origin="kernels")],
    }


def test_waiting_is_told_from_transfer_where_both_runs_can(written):
    before = written(reducing(500, 1000, 200))
    result = ma.diff(before, written(reducing(500, 4000, 300)))
    assert lines(result, "cause") == [("waiting", [], [], 3000, "ranks"), ("transfer", [], [], 100, None)]
    assert "The cause may lie on another rank" in result.finding
    assert lines(ma.diff(before, written(reducing(500, 4000, 300, False))), "cause") == [
        ("waiting", [], [], 3100, None)
    ]


def test_the_rank_that_is_waited_for_is_explained(written):
    before = written(reducing(500, 0, 200), reducing(500, 0, 200))
    after = written(reducing(500, 400, 200), reducing(900, 0, 200))
    result = ma.diff(before, after)
    assert lines(result) == [("slower", ["MatMul"], ["MatMul"], 400)]
    assert result.finding.startswith("A step on rank 1 takes 1.10 ms")
    assert lines(ma.diff(before.select(ranks=0), after.select(ranks=0))) == [("waiting", [], [], 400)]


def test_a_kernel_hidden_beside_another_does_not_change_the_step(written):
    def run(us):
        return written(
            {"ops": [kernel(0, 100 * US, "MatMul"), kernel(US, (1 + us) * US, "Copy", stream_id=2)]}
        )

    assert sorted(lines(ma.diff(run(20), run(60)))) == [
        ("overlap", [], [], -40),
        ("slower", ["Copy"], ["Copy"], 40),
    ]


@pytest.mark.parametrize(("passes", "step_us"), [(1, 2384), (6, 6 * 2384)])
def test_a_run_without_steps_is_one_step_or_a_whole_run(written, repeated, passes, step_us):
    unique = [(f"Op{chr(0x4E00 + n)}", 2384 / 66) for n in range(66 * passes)]
    result = ma.diff(repeated(model()), written(rows_of(unique, marked=False)))
    assert result.runs["step_ns"][0] == step_us * US


def test_what_makes_runs_hard_to_compare_is_named(written):
    def run(steps, **facts):
        return written(rows_of(*[model()] * steps) | {"profile": facts})

    before = run(6, setup=Setup({"with_stack": False}))
    after = run(9, chip="Ascend 310P", level="level0", setup=Setup({"with_stack": True}))
    assert ma.diff(before, after).to_dict()["notes"] == [
        "the chip differs: Ascend 910B in a; Ascend 310P in b",
        "the profiling level differs: level1 in a; level0 in b",
        "the profiler's with_stack differs: False in a; True in b",
        "the number of measured steps differs: 5 and 8",
    ]


def test_a_small_steady_change_asks_for_a_rerun(repeated):
    result = ma.diff(repeated([("Mul", 100)]), repeated([("Mul", 103)]))
    assert "within the noise" in result.finding
    assert "run both again to be sure" in notes(result)


def accumulating(count, optimiser_us):
    return rows_of(*(model() + [("Adam", optimiser_us)] * (n % 4 == 3) for n in range(count)))


def test_work_of_every_fourth_step_is_not_hidden_by_the_median(written):
    result = ma.diff(written(accumulating(9, 300)), written(accumulating(9, 900)))
    assert result.finding == (
        "Some steps changed unlike the rest: the mean goes from 2.46 ms to 2.61 ms, with Adam slower, 0.25 "
        "times a step (+150 us). The median step takes 2.38 ms in both."
    )
    assert [own["delta_ns"] for own in result.to_dict()["mean_changes"]] == [150 * US]


def test_nor_does_it_make_a_longer_run_differ(written):
    result = ma.diff(written(accumulating(9, 300)), written(accumulating(11, 300)))
    assert result.finding.startswith("The program did not change")


def test_a_collective_that_is_now_hidden_is_a_change_of_the_program(written):
    serial = reducing(500, 0, 200, False)
    result = ma.diff(
        written(serial), written(serial | {"comm_ops": [serial["comm_ops"][0] | at(0, 200 * US)]})
    )
    assert result.finding.startswith("A step takes 500 us")
    assert result.finding.endswith("The communication that compute hides goes from 0 to 200 us.")


def test_a_selected_time_that_cuts_kernels_invents_no_overlap(repeated):
    pair = (repeated([("MatMul", us), ("Relu", 900)]).select(start_ms=0.1, end_ms=0.6) for us in (200, 300))
    result = ma.diff(pair)
    assert sorted(lines(result)) == [
        ("faster", ["Relu"], ["Relu"], -100),
        ("slower", ["MatMul"], ["MatMul"], 100),
    ]
    assert "holds no whole step" in notes(result)


def test_a_loss_is_the_first_thing_said(tmp_path):
    rows = ["Name,Start Time(us),Duration(us)", *(f"K{n},17000000000000{n}0.0,5.0" for n in range(10))]
    for name, text in {"whole": "\n".join(rows) + "\n", "cut": "\n".join(rows)[:-60]}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "kernel_details.csv").write_text(text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = ma.diff(tmp_path / "whole", tmp_path / "cut")
    assert result.finding.startswith("Kernels or records of the run cut are lost, so a difference may come")
