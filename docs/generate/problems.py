"""The problems of a capture, from the docstrings of their kinds."""

import ast
import inspect
import re
from itertools import pairwise

from msprof_analysis._base.problems import Problem, ProblemKind, Severity

from .markdown import one_line, page, table

_KIND = re.compile(r"(.+?), in (.+?): (.+)")


def render() -> str:
    severities, kinds = _attribute_docs(Severity), _attribute_docs(ProblemKind)
    blocks = [
        inspect.getdoc(Problem) or "",
        table(["Key", "Content"], [(f"`{name}`", text) for name, text in _attribute_docs(Problem).items()]),
        table(["Severity", "Effect"], [(f"`{own.value}`", severities[own.name]) for own in Severity]),
        "## Kinds",
        inspect.getdoc(ProblemKind) or "",
        table(["Kind", "Severity", "Found in", "Meaning"], [_row(own, kinds) for own in ProblemKind]),
    ]
    return page("Problems", "msprof_analysis/_base/problems.py", blocks)


def _row(kind: ProblemKind, docs: dict[str, str]) -> list[str]:
    if not (parts := _KIND.fullmatch(docs.get(kind.name, ""))):
        raise ValueError(f'{kind.name} needs a docstring such as "Warning, in export: Its meaning."')
    return [f"`{kind.value}`", parts[1].lower(), parts[2], parts[3]]


def _attribute_docs(kind: type) -> dict[str, str]:
    """Python does not keep the string that follows an attribute, so it is read from the source."""
    [definition] = ast.parse(inspect.getsource(kind)).body
    docs = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case (
                ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)),
                ast.Expr(ast.Constant(str(text))),
            ):
                docs[name] = one_line(text)
    return docs
