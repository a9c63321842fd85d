"""Time the export of `FRAMEWORK/` beside a full export of the same capture without it, both from raw files.

Each is a whole process. The first includes decoding the host's calls, to which the operators are linked.
The last line printed is JSON with the medians.
"""

import argparse
import json
import tempfile
from pathlib import Path

from fixtures.framework import add_framework
from fixtures.generate import write_capture
from fixtures.spec import Spec

from .export import generated
from .measure import cached, command, print_medians

_TASKS_PER_OPERATOR = 0.59
"""In a synthetic capture, with some to spare."""


def _with_operators(path: Path, operators: int) -> Path:
    spec = Spec(tasks=int(operators * _TASKS_PER_OPERATOR), raw=True)
    add_framework(write_capture(path / "PROF_0", spec), spec, with_db=False)
    return path


def _one_run(wrapper: Path, capture: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        tables = ("--tables", "steps,framework_ops,framework_launches")
        figures = command("framework", "export", wrapper, "-o", Path(out, "a"), "--source", "raw", *tables)
        figures |= command("tasks", "export", capture, "-o", Path(out, "b"), "--source", "raw")
        written = json.loads(Path(out, "a/manifest.json").read_text())["tables"]
    figures |= {name: written[name]["rows"] for name in ("framework_ops", "framework_launches")}
    return figures | {"ratio_s": figures["framework_s"] / figures["tasks_s"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.framework", description=__doc__)
    parser.add_argument("--count", type=int, default=1_000_000, help="of operators, and of tasks")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    wrapper = cached(f"framework-{args.count}", lambda path: _with_operators(path, args.count))
    capture = generated("raw", args.count)
    print_medians([_one_run(wrapper, capture) for _ in range(args.runs)])


if __name__ == "__main__":
    main()
