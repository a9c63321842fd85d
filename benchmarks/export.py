"""Time `msprof-analyze export` on a generated capture, beside the script that it replaces.

The baseline is `pandas.read_sql` and `DataFrame.to_parquet`, which converts and joins nothing. Both
run as whole processes, in turn. The scope `raw` compares two exports of one capture instead: from its
raw files and from its databases. The last line printed is JSON with the medians.
"""

import argparse
import json
import tempfile
from pathlib import Path

from fixtures import databases
from fixtures.generate import write_capture
from fixtures.spec import Spec

from .measure import cached, measure, print_medians

_BASELINE_TABLES = {
    "tasks": [databases.ASCEND_TASK],
    "all": [
        databases.ASCEND_TASK,
        databases.METRIC_SUMMARY,
        databases.TASK_INFO,
        databases.HOST_TASK,
        databases.API_DATA,
    ],
}
_BASELINE = """
import sys, pandas, sqlalchemy
out, *sources = sys.argv[1:]
for path, table in zip(sources[::2], sources[1::2]):
    engine = sqlalchemy.create_engine(f"sqlite:///{path}")
    pandas.read_sql(f"SELECT * FROM {table}", engine).to_parquet(f"{out}/{table}.parquet")
"""


def generated(scope: str, tasks: int) -> Path:
    spec = Spec(tasks=tasks, tasks_only=scope == "tasks", raw=scope == "raw")
    return cached(f"{scope}-{tasks}", lambda path: write_capture(path, spec))


def _export(capture: Path, inventory: Path, options: list[str]) -> tuple[float, float, int]:
    """Also returns the number of tasks written."""
    seconds, peak = measure("-m", "msprof_analysis", "export", capture, "-o", inventory, *options)
    tables = json.loads((inventory / "manifest.json").read_text())["tables"]
    return seconds, peak, tables["tasks"]["rows"] if "tasks" in tables else 0


def _both_sources(capture: Path, options: list[str]) -> dict[str, float]:
    figures: dict[str, float] = {}
    for source in ("raw", "sqlite"):
        with tempfile.TemporaryDirectory() as out:
            seconds, peak, written = _export(capture, Path(out, "inventory"), [*options, "--source", source])
        figures |= {f"{source}_tasks_written": written, f"{source}_s": seconds, f"{source}_mb": peak}
    return figures | {
        f"ratio_{unit}": figures[f"raw_{unit}"] / figures[f"sqlite_{unit}"] for unit in ("s", "mb")
    }


def _one_run(scope: str, capture: Path, options: list[str], baseline: bool) -> dict[str, float]:
    if scope == "raw":
        return _both_sources(capture, options)
    with tempfile.TemporaryDirectory() as out:
        seconds, peak, written = _export(capture, Path(out, "inventory"), options)
        figures = {"tasks_written": written, "export_s": seconds, "export_mb": peak}
        if baseline:
            sources = [
                str(part)
                for table in _BASELINE_TABLES[scope]
                for part in (next(capture.glob(f"*/sqlite/{table.database}")), table.name)
            ]
            slow_seconds, slow_peak = measure("-c", _BASELINE, out, *sources)
            figures |= {
                "baseline_s": slow_seconds,
                "baseline_mb": slow_peak,
                "speedup": slow_seconds / seconds,
            }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.export", description=__doc__)
    parser.add_argument("scope", choices=[*_BASELINE_TABLES, "raw"])
    parser.add_argument("--tasks", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--jobs")
    parser.add_argument("--no-baseline", action="store_true")
    parser.add_argument("--tables", help="with the scope raw: export only these, such as tasks")
    args = parser.parse_args()
    if args.tables and args.scope != "raw":
        parser.error("--tables needs the scope raw")
    capture = generated(args.scope, args.tasks)
    tables = "tasks" if args.scope == "tasks" else args.tables
    options = ["--tables", tables] if tables else []
    options += ["--jobs", args.jobs] if args.jobs else []
    runs = [_one_run(args.scope, capture, options, not args.no_baseline) for _ in range(args.runs)]
    print_medians(runs)


if __name__ == "__main__":
    main()
