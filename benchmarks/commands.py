"""Time the commands that read an inventory, beside the export that makes it."""

import argparse
import tempfile
from pathlib import Path

from .export import generated
from .measure import command, print_medians


def _one_run(capture: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        inventory = Path(out, "inventory")
        figures = command("export", "export", capture, "-o", inventory)
        figures |= command("summary", "summary", inventory)
        figures |= command("advise", "advise", inventory)
        figures |= command("compare", "compare", inventory, inventory)
        figures |= command("diff", "diff", inventory, inventory)
        figures |= command("report", "report", inventory, "-o", report := Path(out, "report.html"))
        figures["report_file_mb"] = report.stat().st_size / 2**20
        for form, name in (("csv", "csv"), ("trace", "trace.json"), ("db", "unified.db")):
            figures |= command(form, "convert", inventory, "--to", form, "-o", Path(out, name))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000)
    parser.add_argument("--capture", type=Path, help="in place of a generated one")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    capture = args.capture or generated("raw", args.tasks)
    print_medians([_one_run(capture) for _ in range(args.runs)])


if __name__ == "__main__":
    main()
