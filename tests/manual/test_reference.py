"""The generated reference is current and whole."""

import re

import pytest
from typer.testing import CliRunner

from docs.generate import FOLDER, PAGES
from msprof_analysis._cli.app import app
from msprof_analysis._cli.boundary import ExitCode

from ..support import ROOT


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_generated_page_is_current(page):
    assert page.read_text(encoding="utf-8") == PAGES[page](), "run `make docs`"


def test_the_reference_has_no_other_pages():
    assert set(FOLDER.iterdir()) == set(PAGES)


def section(title):
    page = (FOLDER / "commands.md").read_text(encoding="utf-8")
    return re.search(rf"^## {title}\n.*?(?=^## |\Z)", page, re.MULTILINE | re.DOTALL)[0]


@pytest.mark.parametrize("command", [own.callback.__name__ for own in app.registered_commands])
def test_every_option_is_under_its_own_command(command):
    def options(text):
        return set(re.findall(r"--[a-z][a-z-]*", text)) - {"--help"}

    listed = re.findall(
        r"^  (-.*?)(?:  |$)", CliRunner().invoke(app, [command, "--help"]).stdout, re.MULTILINE
    )
    assert options(" ".join(listed)) == options(section(command))


def test_every_exit_code_is_explained():
    assert all(f"| `{code.value}` |" in section("Exit codes") for code in ExitCode)


def test_every_environment_variable_is_explained():
    source = "".join(path.read_text() for path in (ROOT / "msprof_analysis").rglob("*.py"))
    variable = re.compile(r"MSPROF_ANALYSIS_\w+")
    assert set(variable.findall(source)) == set(variable.findall(section("Environment variables")))
