"""Small programs, row by row, in which it is known where each link must lead."""

from ..inventories import at, kernel

US = 1_000
LATE_RANK = 10
MARKUP = '</script><script>window.ran=1</script><b>&amp;%{x}" #&='
LONG_NAME = "aclnnFlashAttentionScore_" * 4 + "Tail"
_MAIN, _QUEUE = 11, 12


def torch_program():
    """Four operators in two modules. Before the third, the host spends 2 ms in `aclrtMalloc`."""
    calls = [
        (0, "aten::mm", "MatMul", 100),
        (200, "aten::add", "Add", 20),
        (2_400, "aten::mm", "MatMul", 300),
        (2_800, "aten::addmm", "MatMul", 50),
        (2_900, "aten::attention", LONG_NAME, 10),
    ]
    spans = [
        ("nn.Module: Net_0", "trace", 0, 3_000),
        ("nn.Module: Linear_1", "trace", 0, 300),
        ("nn.Module: Linear_10", "trace", 2_390, 2_890),
        ("aten::empty", "op", 320, 2_380),
    ]
    tables = {"ops": [], "framework_launches": []}
    tables["api_calls"] = [at(330 * US, 2_330 * US, name="aclrtMalloc", level="acl", thread_id=_MAIN)]
    rows = [
        at(start * US, end * US, name=name, kind=kind, thread_id=_MAIN) for name, kind, start, end in spans
    ]
    for number, (start, operator, name, length) in enumerate(calls):
        ids, start = {"connection_id": number}, start * US
        tables["framework_launches"].append({"op_id": len(rows), "start_ns": start + 20 * US, **ids})
        queue = {"kind": "queue", "queue_id": number}
        rows += [
            at(start, start + 15 * US, name=operator, kind="op", thread_id=_MAIN),
            at(start + 5 * US, start + 10 * US, name="Enqueue", thread_id=_MAIN, **queue),
            at(start + 18 * US, start + 30 * US, name="Dequeue", thread_id=_QUEUE, **queue),
        ]
        launch = at(start + 20 * US, start + 25 * US, name="launch", level="node", thread_id=_QUEUE, **ids)
        tables["api_calls"].append(launch)
        tables["ops"].append(kernel(start + 30 * US, start + (30 + length) * US, name, task_id=number, **ids))
    return tables | {"framework_ops": [row | {"op_id": number} for number, row in enumerate(rows)]}


def long_program():
    """3,000 kernels, of which the 2,000th is the longest. The longest gap comes before the 1,000th."""
    ops, calls, now = [], [], 0
    for number in range(3_000):
        if number == 1_000:
            calls.append(at(now, now + 890 * US, name="aclrtMalloc", level="acl", thread_id=_MAIN))
            now += 900 * US
        length, ids = (40 if number == 2_000 else 10) * US, {"connection_id": number}
        calls.append(at(now, now + US, name="launch", level="node", thread_id=_MAIN, **ids))
        ops.append(kernel(now + 2 * US, now + 2 * US + length, f"k{number % 7}", task_id=number, **ids))
        now += length + 4 * US
    return {"ops": ops, "api_calls": calls}
