"""The raw streams of plain records, on generated captures: whole, and mutated."""

import random
import shutil
import subprocess
import sys
import tracemalloc

import pytest

from fixtures.generate import write_capture
from fixtures.spec import RAW_CHIPS, Spec
from fixtures.system import add_system
from fixtures.whole import write_whole

from ..comparing import assert_same_frames, without_parser_defects
from ..support import export
from .test_raw_damage import mutated

pytestmark = pytest.mark.slow

EVERYWHERE = (
    "markers op_memory models fused_ops logical_streams npu_memory module_memory hbm llc pcie l2_cache"
)
BEFORE_950 = "step_trace step_all_reduces step_get_next memory_copies"
SOC = "soc_pmu page_faults acc_pmu soc_bandwidth sio chip_pcie qos core_frequency"
TABLES = {
    1: f"{EVERYWHERE} {BEFORE_950} ddr".split(),
    4: f"{EVERYWHERE} {BEFORE_950} ddr".split(),
    5: f"{EVERYWHERE} {BEFORE_950} {SOC} chip_pa_links".split(),
    15: f"{EVERYWHERE} {SOC} ub".split(),
}
ORDER = ("profile_id", "device_id", "scope", "llc_id", "timestamp_ns", "start_ns", "task_id")


def generate(path, chip, devices=(0,), **spec):
    spec = Spec(chip=chip, devices=devices, tasks=30, raw=chip in RAW_CHIPS, **spec)
    add_system(write_capture(path, spec), spec)
    return path


@pytest.mark.parametrize(("chip", "seed"), [(1, 0), (4, 1), (5, 0), (15, 1)])
def test_raw_files_and_databases_give_one_inventory(tmp_path, chip, seed):
    capture = generate(tmp_path / "PROF", chip, (0, 1), seed=seed, slice_bytes=1000)
    # Without a raw run, the markers of the steps and the kernels' names are in the database alone.
    tables = [name for name in TABLES[chip] if name != "markers" or chip in RAW_CHIPS]
    decoded, parsed = (
        export(capture, tmp_path / own, source=own, tables=tables) for own in ("raw", "sqlite")
    )
    assert decoded.manifest["failures"] == []
    assert not [warning for warning in decoded.warnings if "skipped" in warning or "lost" in warning]
    for name in tables:
        ours, theirs = (
            frame.sort_values([own for own in ORDER if own in frame], kind="stable")
            for frame in (decoded.table(name), without_parser_defects(name, parsed.table(name)))
        )
        assert len(ours), name
        unnamed = name == "page_faults" and chip not in RAW_CHIPS
        assert_same_frames(ours, theirs, slack_ns=1, ignore=["op_name"] * unnamed)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("system")
    captures = {chip: generate(folder / f"PROF_{chip}", chip, seed=chip) for chip in (4, 5, 15)}
    for parsed in folder.glob("*/*/sqlite"):
        shutil.rmtree(parsed)
    export(captures[5], folder / "imports everything")
    return captures


def test_pandas_is_not_imported(generated, out):
    script = "import sys, msprof_analysis as ma; ma.export(*sys.argv[1:]); sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, generated[5], out], check=True, timeout=120)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(12))
def test_mutated_files_never_crash_the_decoder_or_fill_the_memory(generated, tmp_path, out, seed):
    chance, chip = random.Random(seed), (4, 5, 15)[seed % 3]
    capture = shutil.copytree(generated[chip], tmp_path / "PROF")
    for path in sorted(capture.glob("*/data/*[0-9]")):
        path.write_bytes(mutated(path.read_bytes(), chance))
    tracemalloc.start()
    try:
        inventory = export(capture, out, jobs=1, tables=TABLES[chip])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert inventory.manifest["failures"] == []
    assert peak < 50_000_000


@pytest.mark.parametrize("chip", [1, 4])
def test_a_whole_capture_of_an_older_chip_gives_no_warning(tmp_path, out, chip):
    wrapper = write_whole(tmp_path / "run_ascend_pt", Spec(chip=chip, tasks=30))
    assert export(wrapper, out, source="raw").warnings == []
