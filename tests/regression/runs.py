"""Runs written by hand, as the durations of their calls."""

from ..inventories import at, kernel

DEMO = "synthetic-910b-training"
MODEL = {f"op{number}": [10_000] for number in range(100)}
"""A step of 1 ms."""


def rows_of(*steps, now=0, **columns):
    """Each step has the durations of its calls, by the kernel's name, or by its name and shape."""
    ops, marks = [], []
    for number, step in enumerate(steps):
        begin = now
        for key, durations in step.items():
            name, shape = key if isinstance(key, tuple) else (key, None)
            for duration in durations:
                ops.append(kernel(now, now := now + int(duration), name, input_shapes=shape, **columns))
        marks.append(at(begin, now, step_id=number, origin="kernels"))
    return {"ops": ops, "steps": marks}


def reasons(comparison):
    """Its verdict, followed by the reasons."""
    return [comparison.verdict, *comparison.to_dict()["reasons"]]
