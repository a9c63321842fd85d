"""The rules of `advise`, from their declarations."""

import inspect

from msprof_analysis._advice import RULES, TOPICS

from .markdown import code, page


def render() -> str:
    blocks = ["What [`advise`](../analysis.md#advice) looks for. A rule may fit its fix to what it finds."]
    for topic, module in TOPICS.items():
        blocks.append(f"## {topic}")
        for rule in (own for own in RULES if own.check.__module__ == module.__name__):
            needs = ", ".join(need.lack for need in rule.needs)
            risk = f"Risk: {rule.risk}." + (f" It needs {needs}." if needs else "")
            blocks += [f"### `{rule.id}`", inspect.getdoc(rule.check) or "", code(rule.fix), risk]
    return page("Rules", "msprof_analysis/_advice/rules", blocks)
