"""The log of frequency and voltages, on records put together by hand."""

from fixtures import raw

from ..raw_capture import device_ns, raw_capture
from ..support import START_NS, export, rows


def test_each_rail_opens_with_its_last_earlier_voltage(tmp_path, out):
    records = [
        raw.frequency_changes([(400, 700), (900, 750), (1500, 800)], kind=1),
        raw.frequency_changes([(2000, 850)], kind=2),
        raw.frequency_changes([(3000, 1200)], kind=0),
    ]
    inventory = export(raw_capture(tmp_path / "PROF", lpmInfoConv=records), out)
    assert sorted(rows(inventory, "voltage", "timestamp_ns", "voltage_mv", "rail")) == [
        (START_NS, 750, "core"),
        (device_ns(1500), 800, "core"),
        (device_ns(2000), 850, "bus"),
    ]
