"""Each rule finds its fault, is silent after the fix, and estimates what the fix saves."""

import pytest

import msprof_analysis as ma
from fixtures.faults import FAULTS, write_run

pytestmark = pytest.mark.slow

WITHOUT_GAIN = ("host_settings", "profiler_overhead")


def gains(path):
    data = ma.advise(path).to_dict()
    return {advice["id"]: advice["gain_ns"] for advice in (*data["advice"], *data["hints"])}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_with_its_cost(tmp_path, fault):
    rule, faulty, fixed = fault.partition(":")[0], tmp_path / "faulty", tmp_path / "fixed"
    cost = write_run(faulty, fault, fixed=False) - write_run(fixed, fault, fixed=True)
    found = gains(faulty)
    assert rule in found
    assert rule not in gains(fixed)
    assert found[rule] == (None if rule in WITHOUT_GAIN else pytest.approx(cost, rel=0.1))
