"""How often `compare` raises a false alarm, and how often it finds a slowdown, on seeded synthetic reruns.

Each run goes the whole way, from a CSV. The result is a Markdown table.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np

from fixtures import reruns
from fixtures.reruns import Floats, Workload
from msprof_analysis._api import opened
from msprof_analysis._regression.devices import Mode
from msprof_analysis._regression.measurement import Measurement
from msprof_analysis._regression.measuring import measure
from msprof_analysis._regression.outcome import PASS, judge, overall
from msprof_analysis._regression.pairing import Side, judge_runs
from msprof_analysis._regression.settings import Settings
from msprof_analysis._view import Selection

_SUITE = 20
_IDLE = "the step, by idle time"
_SLOWDOWNS = (0.05, 0.1, 0.15, 0.25, 0.5, 1.0)


def measured_runs(
    workload: Workload, count: int, seed: int, slowdown: Floats | float = 1.0, step_slowdown: float = 1.0
) -> list[Measurement]:
    random, runs = np.random.default_rng(seed), []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(count):
            calls = reruns.rerun(workload, random, slowdown, step_slowdown)
            view = opened(reruns.write_csv(Path(folder, "run.csv"), calls, workload.steps > 0))
            runs.append(measure(view.runs[0], (), Mode()))
    return runs


def alarm_rate(pairs: list[tuple[Measurement, Measurement]]) -> float:
    return sum(judge(base, new, Settings()).verdict != PASS for base, new in pairs) / len(pairs)


def suite_alarm_rate(pairs: list[tuple[list[Measurement], list[Measurement]]]) -> float:
    """Of suites, whose runs go together by their place."""

    def side(runs: list[Measurement]) -> Side:
        return Side.of_file("", {str(place): run for place, run in enumerate(runs)}, Selection())

    return sum(
        overall(*judge_runs(side(base), side(new), Settings())).verdict != PASS for base, new in pairs
    ) / len(pairs)


def _suite_row(runs: int, pairs: int) -> str:
    """Its benchmarks take from 2 to 200 us a call. The shortest, which is the noisiest, slows down."""
    workloads = [reruns.benchmark(100, us) for us in np.geomspace(2, 200, _SUITE)]
    unchanged = [measured_runs(own, runs, seed) for seed, own in enumerate(workloads)]
    random = np.random.default_rng(0)

    def pair(slower: list[Measurement] | None = None) -> tuple[list[Measurement], list[Measurement]]:
        base, new = map(
            list,
            zip(
                *([own[at] for at in random.choice(runs, 2, replace=False)] for own in unchanged), strict=True
            ),
        )
        return base, [slower[random.integers(len(slower))], *new[1:]] if slower else new

    rates = [f"{suite_alarm_rate([pair() for _ in range(pairs)]):.1%}"]
    for seed, slowdown in enumerate(_SLOWDOWNS, _SUITE):
        slower = measured_runs(workloads[0], runs // 2, seed, 1 + slowdown)
        rates.append(f"{suite_alarm_rate([pair(slower) for _ in range(pairs // 15)]):.0%}")
    return f"| Suite of {_SUITE} benchmarks | one of them | {' | '.join(rates)} |"


def _one_kernel(workload: Workload, share: float) -> Floats:
    """1 for the smallest kernel that has this share of compute, and 0 for the others."""
    chosen: Floats = np.eye(len(workload.shares))[
        np.where(workload.shares >= share, workload.shares, 2).argmin()
    ]
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gate", description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="unchanged runs of each workload")
    args = parser.parse_args()
    print(f"| Workload | What slows down | None | {' | '.join(f'{s:.0%}' for s in _SLOWDOWNS)} |")
    print("|---" * (3 + len(_SLOWDOWNS)) + "|")
    workloads = {"Benchmark, 700 calls": reruns.benchmark(), "Training, 1 step": reruns.training()}
    for name, workload in (workloads | {"Training, 6 steps": reruns.training(6)}).items():
        unchanged = measured_runs(workload, args.runs, seed=1)
        rounds = (zip(unchanged, unchanged[n:] + unchanged[:n], strict=True) for n in range(1, 11))
        false_alarms = f"{alarm_rate(list(itertools.chain(*rounds))):.1%}"
        targets = {"every kernel": np.ones(len(workload.shares))}
        if len(workload.shares) > 1:
            targets |= {f"a kernel of {share:.0%}": _one_kernel(workload, share) for share in (0.05, 0.01)}
            targets |= {_IDLE: np.zeros(len(workload.shares))}
        for target, weights in targets.items():
            rates = []
            for seed, slowdown in enumerate(_SLOWDOWNS, 2):
                slower = measured_runs(
                    workload, args.runs // 5, seed, 1 + slowdown * weights, 1 + slowdown * (target == _IDLE)
                )
                rates.append(alarm_rate(list(zip(unchanged, itertools.cycle(slower)))))
            print(
                f"| {name} | {target} | {false_alarms} | {' | '.join(f'{rate:.0%}' for rate in rates)} |",
                flush=True,
            )
    print(_suite_row(args.runs * 2 // 5, args.runs * 3))


if __name__ == "__main__":
    main()
