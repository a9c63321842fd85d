import msprof_analysis as ma
from msprof_analysis import analysis

from ..inventories import at, cells, inventory_of, kernel
from ..view.test_structure import HEAD, forward, layer, ops_of


def test_a_slow_layer_stands_out_and_the_typical_one_ignores_it(out):
    durations = [10_000] * len(forward())
    durations[len(HEAD) + 7 * 32 + layer().index("FlashAttention")] = 110_000
    inventory = inventory_of(out, ops=ops_of(forward() * 3, durations=durations * 3))
    assert cells(analysis.time_by_layer(inventory), "layer count kernels median_ns stands_out") == [
        (number, 3, 32, 420_000 if number == 7 else 320_000, number == 7) for number in range(12)
    ]
    assert cells(analysis.layer_kernels(inventory), "op_name median_ns") == [
        (name, 10_000) for name in layer()
    ]
    assert "layers that stand out: 7 (forward) 420 us, usual 320 us" in repr(
        ma.summary(inventory, by="layer")
    )
    # The selected time ends within layer 2.
    assert list(analysis.time_by_layer(inventory.select(end_ms=0.9))["layer"]) == [0, 1]


def test_backward_kernels_go_to_their_forward_module(out):
    def call(start, end, name, kind="op", thread_id=1, **columns):
        return at(start, end, name=name, kind=kind, thread_id=thread_id, **columns)

    engine = "autograd::engine::evaluate_function: "
    calls = [
        call(0, 900, "train.py(10): step", "trace"),
        call(10, 200, "nn.Module: Net_0", "trace"),
        call(15, 190, "torch/nn/modules/module.py(1500): _call_impl", "trace"),
        call(20, 100, "nn.Module: Linear_0", "trace"),
        call(30, 90, "aten::mm", sequence_number=5, forward_thread_id=0),
        call(110, 150, "aten::relu", sequence_number=6, forward_thread_id=0),
        call(300, 400, f"{engine}MmBackward0", thread_id=2),
        call(310, 350, "MmBackward0", thread_id=2, sequence_number=5, forward_thread_id=1),
        call(360, 390, "aten::sum", thread_id=2),
        call(500, 600, "Optimizer.step#SGD.step"),
        call(510, 590, "aten::add_"),
    ]
    inventory = inventory_of(
        out,
        ops=[kernel(1000 * n, 1000 * n + ns, connection_id=n) for n, ns in enumerate([100, 20, 300, 80])],
        framework_ops=[own | {"op_id": number} for number, own in enumerate(calls)],
        framework_launches=[{"op_id": op_id, "connection_id": n} for n, op_id in enumerate([4, 5, 8, 10])],
    )
    assert cells(inventory.table("kernels"), "module module_path direction source_line") == [
        ("Linear_0", "Net_0/Linear_0", "forward", "train.py(10): step"),
        ("Net_0", "Net_0", "forward", "train.py(10): step"),
        ("Linear_0", "Net_0/Linear_0", "backward", "train.py(10): step"),
        (None, None, None, "train.py(10): step"),
    ]
    assert cells(analysis.time_by_module(inventory), "depth name kind total_ns forward_ns backward_ns") == [
        (0, "Net_0", "module", 420, 120, 300),
        (1, "Linear_0", "module", 400, 100, 300),
        (2, "aten::sum", "operator", 300, 0, 300),
        (2, "aten::mm", "operator", 100, 100, 0),
        (1, "aten::relu", "operator", 20, 20, 0),
        (0, "Optimizer.step#SGD.step", "phase", 80, 0, 0),
        (1, "aten::add_", "operator", 80, 0, 0),
    ]
    assert "\n  Linear_0 " in repr(ma.summary(inventory, by="module"))
