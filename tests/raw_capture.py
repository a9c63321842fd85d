"""Raw captures put together by hand, record by record."""

from fixtures import raw

from .support import START_NS, bare_capture, edit_json

# Both clocks of `bare_capture` stand at 1000 at the start.
DEVICE_TICK_NS = 20
_DEVICE_KINDS = ("stars_soc", "hwts", "ffts_profile", "ts_track", "lpmFreqConv", "lpmInfoConv", "aicpu")
_HOST_KINDS = {
    "api": "api_event.data",
    "tasks": "compact.task_track",
    "basic": "compact.node_basic_info",
    "attributes": "compact.node_attr_info",
    "tensors": "additional.tensor_info",
    "contexts": "additional.context_id_info",
    "captures": "compact.capture_stream_info",
    "captured": "additional.capture_op_info",
    "groups": "additional.mc2_comm_info",
    "expand": "compact.expand_stream_spec",
}


def device_ns(count):
    return START_NS + (count - 1000) * DEVICE_TICK_NS


def ran(start, end, **ids):
    return [raw.task_log(start, **ids), raw.task_log(end, end=True, **ids)]


def raw_capture(path, names=(), chip=5, settings=None, **streams):
    """`streams` are lists of records, named as in `_DEVICE_KINDS` and `_HOST_KINDS`."""
    bare_capture(path, chip=chip)
    files = {
        "host/data/unaging.additional.hash_dic.slice_0": raw.hash_dic(names),
        "host/data/unaging.additional.type_info_dic.slice_0": raw.type_info_dic(),
    }
    for kind, records in streams.items():
        on_device = kind in _DEVICE_KINDS
        stem = f"device_0/data/{kind}.data.0" if on_device else f"host/data/aging.{_HOST_KINDS[kind]}"
        files[f"{stem}.slice_0"] = b"".join(records)
    for name, content in files.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_bytes(content)
    for folder in ("host", "device_0"):
        edit_json(path / folder / "sample.json", **settings or {})
    return path
