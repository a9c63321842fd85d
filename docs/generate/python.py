"""The Python interface, from its signatures and docstrings."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import msprof_analysis as ma

from .markdown import code, escaped, page, table

_SECTIONS = {"Args": "Argument", "Raises": "Raises"}
_PAGE = re.compile(r"docs/([\w/]+\.md)")


def render() -> str:
    public = {name: getattr(ma, name) for name in ma.__all__}
    functions = {name: own for name, own in public.items() if inspect.isfunction(own)}
    classes = {name: own for name, own in public.items() if inspect.isclass(own)}
    anchors = {name: f"ma{name}" for name in [*functions, "analysis", "processors", "errors"]}
    anchors |= {name: f"class-{name.lower()}" for name in classes}
    blocks = [
        code("import msprof_analysis as ma", "python"),
        *_described(ma),
        ", ".join(f"[`{name}`](#{anchor})" for name, anchor in anchors.items()),
    ]
    for name, function in functions.items():
        blocks += [f"## ma.{name}", code(f"ma.{name}{_signature(function)}"), *_described(function)]
    for name, kind in classes.items():
        blocks += [f"## Class {name}", *_described(kind), *_members(kind)]
    blocks += [*_analyses(), *_processors(), *_errors()]
    return page("Python", "the signatures and docstrings in msprof_analysis", blocks)


def _members(kind: type) -> Iterator[str]:
    for name, member in inspect.getmembers(kind):
        if not name.startswith("_"):
            yield f"### {kind.__name__}.{name}"
            yield code(f"{kind.__name__.lower()}.{name}{_usage(member)}")
            yield from _described(member)


def _usage(member: Any) -> str:
    if isinstance(member, property | cached_property):
        return f": {_result(member.func if isinstance(member, cached_property) else member.fget)}"
    return _signature(member)


def _analyses() -> Iterator[str]:
    yield "## ma.analysis"
    yield from _described(ma.analysis)
    yield ", ".join(f"[`{name}`](#{name})" for name in ma.analysis.__all__)
    for name in ma.analysis.__all__:
        function = getattr(ma.analysis, name)
        yield from [f"### {name}", code(f"ma.analysis.{name}{_signature(function)}"), *_described(function)]


def _processors() -> Iterator[str]:
    example = ma.processors.TaskProcessor
    yield "## ma.processors"
    yield from _described(ma.processors)
    yield "[Tables](tables.md) names the processor of each table."
    yield code(f"ma.processors.TaskProcessor{_parameters(example.__init__)}")
    yield from _described(example.__init__)
    yield code(f"processor.run{_signature(example.run)}")
    yield from _described(example.run)


def _errors() -> Iterator[str]:
    kinds = [getattr(ma.errors, name) for name in ma.errors.__all__]
    rows = [
        (f"`{own.__name__}`", ", ".join(f"`{base.__name__}`" for base in own.__bases__), _doc(own))
        for own in kinds
    ]
    yield "## ma.errors"
    yield from _described(ma.errors)
    yield table(["Class", "Is a", "Meaning"], rows)


def _signature(function: Callable[..., Any]) -> str:
    return f"{_parameters(function)} -> {_result(function)}"


def _parameters(function: Callable[..., Any]) -> str:
    """Without their types, whose unions would hide the names."""
    parameters = inspect.signature(function).parameters.values()
    bare = [own.replace(annotation=own.empty) for own in parameters if own.name != "self"]
    return str(inspect.Signature(bare))


def _result(function: Any) -> str:
    kind = function.__annotations__["return"]
    return re.sub(r"(\w+\.)+", "", kind if isinstance(kind, str) else inspect.formatannotation(kind))


def _doc(thing: object) -> str:
    if not (text := inspect.getdoc(thing)):
        raise ValueError(f"{thing!r} is public, so it needs a docstring")
    return escaped(text)


def _described(thing: object) -> Iterator[str]:
    for paragraph in _doc(thing).split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        if title in _SECTIONS:
            entries = (own.partition(": ") for own in re.split(r"\n(?! )", textwrap.dedent(body)))
            yield table([_SECTIONS[title], "Meaning"], [(f"`{name}`", text) for name, _, text in entries])
        else:
            yield _PAGE.sub(r"[\1](../\1)", paragraph)
