"""Rules about the code and the docs."""

import re
import subprocess
import sys

import pytest

import msprof_analysis as ma

from .support import ROOT

PACKAGE = ROOT / "msprof_analysis"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["export", "PROF_sample", "--tables", "tasks"], "pandas"),
        (["summary", str(ROOT / "fixtures/inventories/format-1")], "pandas"),
        (["advise", str(ROOT / "fixtures/inventories/format-1")], "pandas"),
        (["--help"], "pyarrow"),
    ],
)
def test_the_command_imports_only_what_it_needs(capture, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "msprof_analysis", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, cwd=capture.parent, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in modules
    assert unwanted not in modules


def test_completion_offers_the_public_names_and_only_those():
    classes, modules = (
        {"Advice", "Comparison", "Diff", "Inventory", "Summary"},
        {"analysis", "errors", "processors"},
    )
    commands = {
        "advise",
        "baseline",
        "compare",
        "convert",
        "diff",
        "export",
        "open",
        "report",
        "summary",
        "what_if",
    }
    assert set(dir(ma)) == {"__version__", *classes, *modules, *commands}
    assert all(hasattr(ma, name) for name in dir(ma))


def test_every_reason_is_documented():
    source = "".join(path.read_text() for path in PACKAGE.rglob("*.py"))
    reasons = set(re.findall(r'Reason\(\s*"(\w+)"', source))
    assert reasons
    assert reasons <= set(re.findall(r"`(\w+)`", (ROOT / "docs/inventory.md").read_text()))
