"""Runs written by hand, as lists of calls."""

from ..inventories import at, kernel

US = 1000
NORM = [
    ("Cast", 7),
    ("Pows", 12),
    ("ReduceMean", 14),
    ("Add", 1),
    ("Rsqrt", 1),
    ("Mul", 14),
    ("Cast", 7),
    ("Mul", 10),
]
FUSED = [("RmsNorm", 16)]


def model(norm=NORM, layers=4, matmul_us=100):
    """The calls of a step: a name, microseconds, and perhaps more columns."""
    attention = [("MatMul", matmul_us), ("Attention", 200), ("Add", 8)]
    mlp = [("MatMul", matmul_us), ("Swish", 9), ("Mul", 10), ("Add", 8)]
    return [("Embedding", 20), *[*norm, *attention, *norm, *mlp] * layers, *norm, ("Argmax", 30)]


def rows_of(*steps, pause_us=0, marked=True):
    """Each step follows a pause. A number among its calls is one too."""
    ops, marks, now = [], [], 0
    for number, step in enumerate(steps):
        begin = now = now + pause_us * US
        for call in step:
            if not isinstance(call, tuple):
                now += call * US
                continue
            name, us, *columns = call
            ops.append(kernel(now, now := now + round(us * US), name, **{"op_type": name} | dict(*columns)))
        marks.append(at(begin, now, step_id=number, origin="kernels"))
    return {"ops": ops} | ({"steps": marks} if marked else {})


def lines(result, *keys):
    """The changes, each as its kind, its types and its microseconds; and these further keys."""
    return [
        (own["kind"], own["before"], own["after"], own["delta_ns"] / US, *(own[key] for key in keys))
        for own in result.to_dict()["changes"]
    ]
