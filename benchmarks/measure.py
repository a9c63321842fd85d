"""What the benchmarks share."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

_CACHE = Path(__file__).parent.parent / "build" / "benchmark-captures"


def cached(name: str, generate: Callable[[Path], Path]) -> Path:
    path = _CACHE / name
    if not path.exists():
        print(f"generating {path}", file=sys.stderr)
        unfinished = path.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        generate(unfinished).rename(path)
    return path


def measure(*arguments: str | Path, checkout: Path | None = None) -> tuple[float, float]:
    """Wall seconds of a Python process, and the peak resident MB of it or of its largest child."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, cwd=checkout)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the measured process failed with {os.waitstatus_to_exitcode(status)}")
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def command(name: str, *arguments: str | Path, checkout: Path | None = None) -> dict[str, float]:
    """The same of one of our commands, as figures that begin with `name`."""
    seconds, peak = measure("-m", "msprof_analysis", *arguments, checkout=checkout)
    return {f"{name}_s": seconds, f"{name}_mb": peak}


def print_medians(runs: list[dict[str, float]]) -> None:
    print(json.dumps({name: round(statistics.median(run[name] for run in runs), 2) for name in runs[0]}))
