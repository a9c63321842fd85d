"""Whatever names a page, a heading or a file finds it."""

import re
from functools import cache

import pytest

from ..support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.ipynb")])
CODE = ["msprof_analysis", "fixtures", "benchmarks", "docs", "tests"]


@cache
def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings}


def targets(page):
    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in targets(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in targets(ROOT / "README.md")}
    assert not [page.name for page in ROOT.glob("docs/**/*.md") if page.resolve() not in linked]


def test_the_code_names_only_pages_that_exist():
    files = [path for folder in CODE for path in (ROOT / folder).rglob("*.py")]
    named = {
        (page, path.name) for path in files for page in re.findall(r"docs/[\w/-]+\.md", path.read_text())
    }
    assert not {(page, file) for page, file in named if not (ROOT / page).exists()}
