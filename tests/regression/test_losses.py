"""A slower run never passes for having lost a file, or a part of one."""

import shutil

import numpy as np
import pytest

import msprof_analysis as ma
from fixtures.generate import write_capture
from fixtures.spec import Spec

pytestmark = pytest.mark.slow

SOURCES = ("sqlite", "raw", "db", "csv")
DAMAGES_OF_A_KIND = 14


def written(folder, source, **options):
    capture = write_capture(folder / "PROF", Spec(devices=(0, 1), tasks=150, raw=source == "raw", **options))
    if source in ("db", "csv"):
        ma.convert(capture, to=source, output=(converted := folder / source))
        return converted
    for parsed in list(capture.glob("*/sqlite")) if source == "raw" else ():
        shutil.rmtree(parsed)
    return capture


@pytest.mark.parametrize("damage", ["removed", "emptied", "cut"])
@pytest.mark.parametrize("source", SOURCES)
def test_a_slower_run_that_lost_a_file_never_passes(tmp_path, source, damage):
    base = ma.baseline(written(tmp_path / "base", source, seed=1), tmp_path / "baseline.json")
    slower = written(tmp_path / "slower", source, seed=2, optimizer_slowdown=1.5)
    assert ma.compare(base, slower).verdict == "regression"
    random = np.random.default_rng([SOURCES.index(source), len(damage)])
    files = [path for path in sorted(slower.rglob("*")) if path.is_file() and path.stat().st_size]
    # The larger a file, the likelier it holds kernels.
    weights = np.sqrt([path.stat().st_size for path in files])
    for path in random.choice(
        files, DAMAGES_OF_A_KIND if damage == "cut" or len(files) > 1 else 1, p=weights / weights.sum()
    ):
        content = path.read_bytes()
        path.write_bytes(content[: random.integers(len(content)) if damage == "cut" else 0])
        size = path.stat().st_size
        if damage == "removed":
            path.unlink()
        assert ma.compare(base, slower).verdict != "pass", (path, size)
        path.write_bytes(content)


def test_a_csv_that_is_cut_after_any_line_never_passes(tmp_path):
    def csv(name, slowdown):
        durations = [100] * 19 + [100 * slowdown]
        rows = [f"{n // 20},op{n % 20}x,{10**15 + 500 * n}.125,{us}\n" for n, us in enumerate(durations * 2)]
        return tmp_path / name, ["Step Id,Name,Start Time(us),Duration(us)\n", *rows]

    (base, lines), (new, slower) = csv("base.csv", 1), csv("new.csv", 2)
    base.write_text("".join(lines))
    for count in (5, 12, 20, 21, 30, 39, 40):
        new.write_text("".join(slower[:count]))
        assert ma.compare(base, new).verdict != "pass", count
