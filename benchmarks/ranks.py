"""Time a job of many ranks: its export, another export after one rank has changed, and its summary."""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fixtures.cluster import Job, write_job

from .measure import cached, command, print_medians


def _one_run(job: Path, options: list[str], other: Path | None) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        inventory = Path(out, "inventory")
        figures = command("first", "export", job, "-o", inventory, *options)
        for database in min(job.iterdir()).glob("*/sqlite/*.db"):
            database.touch()
        figures |= command("again", "export", job, "-o", inventory, *options)
        figures |= command("summary", "summary", inventory, *options)
        if not options:
            figures |= command("one_core", "export", job, "-o", Path(out, "one"), "--jobs", "1")
            figures["gain_of_all_cores"] = figures["one_core_s"] / figures["first_s"]
        if other:
            figures |= command("other_first", "export", job, "-o", Path(out, "other"), checkout=other)
            figures |= command("other_summary", "summary", Path(out, "other"), checkout=other)
            for name in ("first", "summary"):
                figures[f"{name}_over_other"] = figures[f"{name}_s"] / figures[f"other_{name}_s"]
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ranks", description=__doc__)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--tasks", type=int, default=100_000, help="of each rank")
    parser.add_argument("--workers", type=int, help="use a Dask cluster of so many processes, on loopback")
    parser.add_argument("--beside", type=Path, help="another checkout, to run in turn with this one")
    parser.add_argument("--runs", type=int, default=1)
    args = parser.parse_args()
    job = cached(
        f"job-{args.ranks}-{args.tasks}",
        lambda path: write_job(path, Job(ranks=args.ranks, tasks=args.tasks)),
    )
    with ExitStack() as resources:
        options = []
        if args.workers:
            from distributed import LocalCluster

            start: Any = LocalCluster
            cluster = start(
                n_workers=args.workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            )
            options = ["--scheduler", resources.enter_context(cluster).scheduler_address]
        figures = [_one_run(job, options, args.beside) for _ in range(args.runs)]
    input_mb = sum(path.stat().st_size for path in job.rglob("*.db")) / 2**20
    print_medians([run | {"input_mb": input_mb} for run in figures])


if __name__ == "__main__":
    main()
