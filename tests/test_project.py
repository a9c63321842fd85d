"""Rules about the code and the docs."""

import ast
import importlib.util
import re
import subprocess
import sys

import pytest

from docs import generate_tables
from msprof_analysis import analysis
from msprof_analysis._cli.app import app

from .support import ROOT, run

PACKAGE = ROOT / "msprof_analysis"
LAYERS = [
    {"__init__", "__main__"},
    {"_cli"},
    {"_report", "_regression", "_convert"},
    {"_summary"},
    {"analysis"},
    {"_api"},
    {"_export"},
    {"processors"},
    {"_runner"},
    {"_sources", "_inventory"},
    {"_tables"},
    {"_lookup", "_intervals"},
    {"_clock", "_chips", "_index", "_paths", "_output"},
    {"_arrays", "_wording", "_version", "errors", "_records", "_csv_cells"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imported_parts(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            if module.startswith(PACKAGE.name):
                yield from (f"{module}.{alias.name}".split(".")[1] for alias in node.names)


def test_imports_point_down():
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert {part for part in imported_parts(path) if DEPTH[part] <= DEPTH[own]} <= {own}, path


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["export", "PROF_sample", "--tables", "tasks"], "pandas"), (["--help"], "pyarrow")],
)
def test_the_command_imports_only_what_it_needs(capture, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "msprof_analysis", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, cwd=capture.parent, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in modules
    assert unwanted not in modules


def test_the_table_reference_is_current():
    assert generate_tables.PAGE.read_text() == generate_tables.render(), "run `make docs`"


@pytest.mark.parametrize("command", [command.callback.__name__ for command in app.registered_commands])
def test_every_option_is_documented(command):
    options = set(re.findall(r"--[a-z]+", run(command, "--help").stdout)) - {"--help"}
    assert options
    assert options <= set(re.findall(r"--[a-z]+", (ROOT / "docs/usage.md").read_text()))


def test_every_reason_is_documented():
    source = "".join(path.read_text() for path in PACKAGE.rglob("*.py"))
    reasons = set(re.findall(r'Reason\(\s*"(\w+)"', source))
    assert reasons
    assert reasons <= set(re.findall(r"`(\w+)`", (ROOT / "docs/inventory.md").read_text()))


def test_every_analysis_is_documented():
    assert set(analysis.__all__) <= set(re.findall(r"`(\w+)[`(]", (ROOT / "docs/analysis.md").read_text()))
