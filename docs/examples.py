"""Run the examples of the guides and the READMEs, and refresh the outputs they show: `make docs`.

The blocks of a page run in their order, in one empty folder and one Python namespace.

    console  Each line after `$ ` is a command, and the lines below it are its output.
    python   As a notebook's cell. A `text` block right after it is its output.
    sql      Runs on the inventory of the page's last `query` command. Its output is shown likewise.

A line of `...` in an output stands for any lines. A block that begins with `# Needs an NPU` is not run.
"""

import ast
import io
import os
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd

from msprof_analysis._cli import app
from msprof_analysis.errors import CaptureWarning

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/guides/*.md"))]
NEEDS_NPU = "# Needs an NPU"
BLOCK = re.compile(
    r"^```(?P<language>\w*)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
_COMMAND = re.compile(r"^\$ (?P<code>.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.MULTILINE)
_LEFT_OUT = re.compile(r"^\.\.\.\n", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    code: str
    shown: str
    real: str
    span: tuple[int, int] | None
    """Of the shown output in the page; None if the page has no block for it."""

    @property
    def is_current(self) -> bool:
        pattern = r"(?:.*\n)*?".join(map(re.escape, _LEFT_OUT.split(self.shown)))
        return re.fullmatch(pattern, self.real) is not None

    def refreshed(self) -> str:
        """The real output. If lines were left out, those that are most like each part that was shown."""
        parts = _LEFT_OUT.split(self.shown)
        if len(parts) == 1:
            return self.real
        rest, kept = self.real.splitlines(keepends=True), []
        for part in parts:
            start, size = _most_like(part, rest), part.count("\n")
            kept.append("".join(rest[start : start + size]))
            rest = rest[start + size :]
        return "...\n".join(kept)


def _most_like(part: str, lines: list[str]) -> int:
    def likeness(start: int) -> float:
        window = "".join(lines[start : start + part.count("\n")])
        return SequenceMatcher(None, part, window, autojunk=False).ratio()

    return max(range(len(lines)), key=likeness, default=0)


class _Reader:
    """Someone who types a page's examples. Commands run in this process, which spares their imports."""

    def __init__(self) -> None:
        self._names: dict[str, Any] = {}
        self._inventory = ""
        self._exit_code = 0

    def shell(self, line: str) -> None:
        words = shlex.split(line, comments=True)
        if words == ["echo", "$?"]:
            print(self._exit_code)
            self._exit_code = 0
            return
        self.check_exit_code()
        match words:
            case ["msprof-analyze", command, path, *_]:
                self._inventory = path if command == "query" else self._inventory
                self._main(app.run, words)
            case ["python", "-m", module, *arguments]:
                self._main(partial(_run_module, module), [module, *arguments])
            case _:
                settings = os.environ | {"LC_ALL": "C"}
                print(subprocess.check_output(line, shell=True, env=settings, text=True), end="")

    def python(self, code: str) -> None:
        cell = ast.parse(code)
        last = cell.body[-1]
        if isinstance(last, ast.Expr):
            cell.body.pop()
        with warnings.catch_warnings():
            warnings.simplefilter("always", CaptureWarning)
            warnings.showwarning = lambda message, category, *_: print(f"{category.__name__}: {message}")
            exec(compile(cell, "<example>", "exec"), self._names)
            if isinstance(last, ast.Expr) and (value := eval(ast.unparse(last), self._names)) is not None:
                print(repr(value))

    def sql(self, code: str) -> None:
        self.shell(shlex.join(["msprof-analyze", "query", self._inventory, code]))

    def check_exit_code(self) -> None:
        if self._exit_code:
            raise RuntimeError(f"a command exited with {self._exit_code}, and no `echo $?` shows that")

    def _main(self, main: Callable[[], None], arguments: list[str]) -> None:
        with patch.object(sys, "argv", arguments), warnings.catch_warnings():
            try:
                main()
            except SystemExit as stop:
                self._exit_code = int(stop.code or 0)


def _run_module(name: str) -> None:
    warnings.filterwarnings("ignore", ".* found in sys.modules", RuntimeWarning)
    runpy.run_module(name, run_name="__main__")


@contextmanager
def _in_empty_folder() -> Iterator[None]:
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)


def _example(run: Callable[[str], None], found: re.Match[str]) -> Example:
    output = io.StringIO()
    try:
        with redirect_stdout(output), redirect_stderr(output):
            run(found["code"])
    except Exception as error:
        raise RuntimeError(f"at this example:\n{found['code']}\n{output.getvalue()}") from error
    real = "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())
    span = None if found["shown"] is None else found.span("shown")
    return Example(found["code"], found["shown"] or "", real, span)


def run_examples(text: str) -> list[Example]:
    reader, examples = _Reader(), []
    runners = {"python": reader.python, "sql": reader.sql}
    with _in_empty_folder(), pd.option_context("display.width", 110, "display.max_columns", None):
        for block in BLOCK.finditer(text):
            if block["language"] == "console":
                commands = _COMMAND.finditer(text, *block.span("code"))
                examples += [_example(reader.shell, own) for own in commands]
            elif block["language"] in runners and not block["code"].startswith(NEEDS_NPU):
                examples.append(_example(runners[block["language"]], block))
    reader.check_exit_code()
    return examples


def refreshed(text: str) -> str:
    for example in reversed(run_examples(text)):
        if example.span and not example.is_current:
            text = text[: example.span[0]] + example.refreshed() + text[example.span[1] :]
    return text


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
