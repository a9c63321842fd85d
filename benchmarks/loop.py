"""Time getting the kernels of a small capture in a warm process, beside a whole export of it."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from fixtures.generate import write_capture
from fixtures.spec import Spec

from .measure import cached, print_medians

_LOOP = """
import statistics, sys, time, msprof_analysis as ma
def median_ms(use):
    seconds = []
    for _ in range(30):
        started = time.perf_counter()
        use(ma.open(sys.argv[1]))
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[5:]) * 1000
print([median_ms(lambda own: own.table("ops")), median_ms(lambda own: own.tables)])
"""


def _loop(capture: Path, checkout: Path | None) -> list[float]:
    output = subprocess.check_output([sys.executable, "-c", _LOOP, capture.absolute()], cwd=checkout)
    return list(map(float, json.loads(output)))


def _one_run(capture: Path, other: Path | None) -> dict[str, float]:
    figures = dict(zip(("ops_ms", "all_tables_ms"), _loop(capture, None), strict=True))
    if other:
        figures["other_ops_ms"] = _loop(capture, other)[0]
        figures["ops_over_other"] = figures["ops_ms"] / figures["other_ops_ms"]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.loop", description=__doc__)
    parser.add_argument("--capture", type=Path, help="by default a synthetic one of 700 tasks")
    parser.add_argument("--beside", type=Path, help="another checkout, to run in turn with this one")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    capture = args.capture or cached("all-700", lambda path: write_capture(path, Spec(tasks=700)))
    print_medians([_one_run(capture, args.beside) for _ in range(args.runs)])


if __name__ == "__main__":
    main()
