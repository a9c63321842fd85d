"""Time the export of a `trace_view.json` beside `json.load` of the same file.

Each is a whole process. The last line printed is JSON with the medians.
"""

import argparse
import tempfile
from pathlib import Path

from fixtures.trace import torch_events, write_trace

from .measure import cached, command, measure, print_medians

_BYTES_OF_A_LAUNCH = 2160
_LOAD = "import json, os, sys; events = json.load(open(sys.argv[1])); os._exit(0)"


def _one_run(trace: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        figures = command("export", "export", trace, "-o", Path(out, "a"))
    seconds, peak = measure("-c", _LOAD, trace)
    figures |= {"file_mb": trace.stat().st_size / 1e6, "json_load_s": seconds, "json_load_mb": peak}
    return figures | {"ratio_s": figures["export_s"] / seconds}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trace", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    events = torch_events(args.megabytes * 10**6 // _BYTES_OF_A_LAUNCH)
    folder = cached(
        f"trace-{args.megabytes}", lambda path: write_trace(path / "trace_view.json", events).parent
    )
    print_medians([_one_run(folder / "trace_view.json") for _ in range(args.runs)])


if __name__ == "__main__":
    main()
