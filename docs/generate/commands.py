"""The commands, from what `--help` shows."""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from enum import Enum, EnumMeta
from typing import Any, cast, get_args

from typer.main import get_command

from msprof_analysis._cli.app import app

from .markdown import code, escaped, one_line, page, table

_PROGRAM = "msprof-analyze"
_VERBATIM = "\b\n"  # Click's mark of a paragraph that it must not wrap.
_LITERAL = re.compile(r"(?<![\w-])--[a-z-]+|\{.*\}|PROF_\*|\*_ascend_pt")


def render() -> str:
    root: Any = get_command(app)
    commands = list(root.commands.values())
    uses = Counter(row for command in commands for row in _rows(command))
    shared = [row for row, count in uses.items() if count >= len(commands) - 1]
    overview = [(f"[`{own.name}`](#{own.name})", _prose(_paragraphs(own)[0])) for own in commands]
    blocks = [
        *(_prose(own) for own in _paragraphs(root) if not own.startswith(_VERBATIM)),
        table(["Command", "Use"], overview),
        _options([*_rows(root), ("`-h, --help`", "Print a command's help.")]),
        *(block for command in commands for block in _command(command, shared)),
        "## Shared options",
        "[Runs and selection](../analysis.md#runs-and-selection) says what a selection keeps.",
        _options(shared),
    ]
    for paragraph in _paragraphs(root):
        if paragraph.startswith(_VERBATIM):
            title, body = _titled(paragraph)
            blocks += [f"## {title}", _definitions(title, body)]
    return page("Commands", "the help texts in msprof_analysis/_cli", blocks)


def _command(command: Any, shared: list[tuple[str, str]]) -> Iterator[str]:
    required = [_spelling(command, own, own.opts[:1]) for own in command.params if own.required]
    yield f"## {command.name}"
    yield code(" ".join([_PROGRAM, command.name, *required, "[OPTIONS]"]))
    yield from (_prose(own) for own in _paragraphs(command) if not own.startswith(_VERBATIM))
    yield _options([row for row in _rows(command) if row not in shared])
    names = ", ".join(f"`{own.opts[0]}`" for own in command.params if _row(command, own) in shared)
    yield f"It also takes these [shared options](#shared-options): {names}."
    for title, body in (_titled(own) for own in _paragraphs(command) if own.startswith(_VERBATIM)):
        yield code(body, "sh") if title == "Examples" else _definitions(title, body)


def _paragraphs(command: Any) -> list[str]:
    return inspect.cleandoc(command.help).split("\n\n")


def _prose(text: str) -> str:
    return escaped(_LITERAL.sub(r"`\g<0>`", one_line(text)))


def _titled(paragraph: str) -> tuple[str, str]:
    title, _, body = paragraph.removeprefix(_VERBATIM).partition(":\n")
    return title, textwrap.dedent(body)


def _definitions(title: str, body: str) -> str:
    """An entry is a term, two spaces or more, and a meaning, whose further lines are indented."""
    entries = (entry.partition("  ") for entry in re.split(r"\n(?! )", body))
    return table(
        [title.removesuffix("s"), "Meaning"], [(f"`{term}`", _prose(text)) for term, _, text in entries]
    )


def _options(rows: list[tuple[str, str]]) -> str:
    return table(["Argument", "Meaning"], rows)


def _spelling(command: Any, parameter: Any, names: list[str]) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar)
    value = parameter.metavar or "|".join(_choices(_annotation(command, parameter)))
    return f"{', '.join(names)} {value}".strip()


def _annotation(command: Any, parameter: Any) -> Any:
    """It has the choices and the help, which Typer's releases keep in different places, or lose."""
    return inspect.signature(command.callback).parameters[parameter.name].annotation


def _choices(annotation: Any) -> list[str]:
    if isinstance(annotation, EnumMeta):
        return [own.value for own in cast(type[Enum], annotation)]
    return [choice for own in get_args(annotation) for choice in _choices(own)]


def _rows(command: Any) -> list[tuple[str, str]]:
    return [_row(command, own) for own in command.params]


def _row(command: Any, parameter: Any) -> tuple[str, str]:
    [declared] = _annotation(command, parameter).__metadata__
    text, _, stated = declared.help.partition("  [default: ")
    shown = parameter.show_default if isinstance(parameter.show_default, str) else None
    default = stated.removesuffix("]") or shown or getattr(parameter.default, "value", parameter.default)
    meaning = f"{text} Default: {default}." if default else text
    return f"`{_spelling(command, parameter, sorted(parameter.opts, key=len))}`", _prose(meaning)
