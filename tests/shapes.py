"""Kernels with tensors and counters, for `inventory_of`."""

from msprof_analysis._api import opened
from msprof_analysis._base.setup import Setup

from .inventories import kernel


def device_of(source):
    [device] = next(iter(opened(source).runs[0].profiles())).devices()
    return device


def op(op_type, inputs, outputs, types="FLOAT16", formats=None, ns=1_000_000, mac=None, **columns):
    """A single type is that of every input. `mac` is the MAC ratio and the cycles."""
    every = ";".join([types] * len((inputs or "").split(";")))
    result = "FLOAT" if op_type.startswith("FlashAttention") else types.split(";")[0]
    return {
        "op_type": op_type,
        "input_shapes": inputs,
        "input_data_types": types if ";" in types else every,
        "input_formats": formats,
        "output_shapes": outputs,
        "output_data_types": ";".join([result] * len((outputs or "").split(";"))),
        "ns": ns,
        "counters": mac and {"aic_mac_ratio": mac[0], "aic_total_cycles": mac[1]},
    } | columns


def device_tables(*ops, cores=24, mhz=(1800,), profile=None):
    """The kernels from `op`, one after the other."""
    tables, start = {"ops": [], "pmu": []}, 0
    for task, own in enumerate(ops):
        columns = {name: value for name, value in own.items() if name not in ("ns", "counters")}
        tables["ops"].append(kernel(start, start + own["ns"], own["op_type"], task_id=task, **columns))
        if own["counters"]:
            tables["pmu"].append({"stream_id": 1, "task_id": task, "start_ns": start} | own["counters"])
        start += own["ns"] + 1_000
    tables["core_frequency"] = [{"timestamp_ns": at, "frequency_mhz": own} for at, own in enumerate(mhz)]
    tables["profile"] = {"setup": Setup(cube_cores=cores)} | (profile or {})
    return {name: rows for name, rows in tables.items() if rows}
