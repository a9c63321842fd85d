"""`diff`: its time for many small captures, and how often it takes noise for a change or the reverse."""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np

import msprof_analysis as ma
from fixtures import reruns
from fixtures.generate import write_capture
from fixtures.spec import Spec

from .measure import cached, command, print_medians

_SLOWDOWNS = (0.05, 0.1, 0.25, 0.5)


def _write_captures(folder: Path, count: int) -> Path:
    for seed in range(count):
        write_capture(folder / f"variant{seed // 5}_n{2 ** (seed % 5)}", Spec(seed=seed, tasks=700))
    return folder


def speed(count: int, runs: int) -> None:
    captures = sorted(cached(f"variants-{count}", lambda path: _write_captures(path, count)).iterdir())
    figures = []
    for _ in range(runs):
        own = command("diff", "diff", *captures)
        apart = sum(command("summary", "summary", capture)["summary_s"] for capture in captures)
        figures.append(own | {"summaries_s": apart, "percent": 100 * own["diff_s"] / apart})
    print_medians(figures)


def _change_rate(pairs: list[tuple[ma.Inventory, ma.Inventory]], kernel: str | None = None) -> float:
    """How often a change of that kernel, or of any, is beyond the noise."""
    found = 0
    for pair in pairs:
        changes = ma.diff(*pair).to_dict()["changes"]
        names = {name for own in changes if not own["is_noise"] for name in own["after_names"]}
        found += kernel in names if kernel else bool(names)
    return found / len(pairs)


def noise(runs: int) -> None:
    """Prints a Markdown table."""
    workloads = {
        "Benchmark, 700 calls": reruns.benchmark(),
        "Training, 1 step": reruns.training(),
        "Training, 6 steps": reruns.training(6),
    }
    print(f"| Workload | None | {' | '.join(f'{own:.0%}' for own in _SLOWDOWNS)} |")
    with tempfile.TemporaryDirectory() as folder:
        for seed, (title, workload) in enumerate(workloads.items()):
            random, kernel = np.random.default_rng(seed), int(np.abs(workload.shares - 0.05).argmin())
            by_slowdown = {}
            for slowdown in (0, *_SLOWDOWNS):
                factors = 1 + slowdown * (np.arange(len(workload.calls)) == kernel)
                calls = (reruns.rerun(workload, random, factors) for _ in range(runs))
                # A name that ends in a number would pass for the node of a graph.
                named = (own.assign(kernel=own["kernel"].astype(str) + "x") for own in calls)
                by_slowdown[slowdown] = [
                    ma.open(reruns.write_csv(Path(folder, "run.csv"), own, workload.steps > 0))
                    for own in named
                ]
            base = by_slowdown.pop(0)
            rates = [f"{_change_rate(list(itertools.combinations(base, 2))[::3]):.0%}"]
            rates += (
                f"{_change_rate(list(zip(base, own, strict=True)), f'Kernel{kernel}x'):.0%}"
                for own in by_slowdown.values()
            )
            print(f"| {title} | {' | '.join(rates)} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.diff", description=__doc__)
    parser.add_argument("what", choices=["speed", "noise"])
    parser.add_argument("--captures", type=int, default=50)
    parser.add_argument("--runs", type=int)
    args = parser.parse_args()
    if args.what == "speed":
        speed(args.captures, args.runs or 1)
    else:
        noise(args.runs or 25)


if __name__ == "__main__":
    main()
