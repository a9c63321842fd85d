"""The examples of the guides and the READMEs work, and print what the pages show."""

import re
import subprocess

import pytest

from docs.examples import BLOCK, NEEDS_NPU, PAGES, ROOT, Example, refreshed, run_examples

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return [(own["language"], own["code"]) for own in BLOCK.finditer(page.read_text(encoding="utf-8"))]


@each_page
def test_a_page_shows_the_real_output(page):
    examples = run_examples(page.read_text(encoding="utf-8"))
    assert examples
    for example in (own for own in examples if not own.is_current):
        assert example.shown == example.real, f"run `make docs` for:\n{example.code}"


@each_page
def test_what_is_not_run_needs_an_npu_or_is_setup_and_is_well_formed(page):
    targets = "|".join(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    setup = rf"(make ({targets})|pip install \.|source \.venv/bin/activate)( +#.*)?"
    for language, code in blocks(page):
        if language == "python":
            compile(code, page.name, "exec")
        elif language == "sh" and code.startswith(NEEDS_NPU):
            subprocess.run(["bash", "-n"], input=code.encode(), check=True)
        elif language == "sh":
            assert all(re.fullmatch(setup, line) for line in code.splitlines()), code
        elif language == "yaml":
            assert str(page.relative_to(ROOT)) in (ROOT / ".ci/check-gate").read_text()
        else:
            assert language in ("console", "sql"), code


def test_both_readmes_have_the_same_examples_and_pages():
    def content(page):
        links = set(re.findall(r"\]\((docs/[^)#]+)", page.read_text(encoding="utf-8")))
        return [re.sub(r" +#.*", "", code) for _, code in blocks(page)], links

    assert content(ROOT / "README.md") == content(ROOT / "README.zh-CN.md")


@pytest.mark.parametrize(
    ("shown", "is_current"),
    [
        ("a\nb\nc\n", True),
        ("a\n...\n", True),
        ("...\nb\n...\n", True),
        ("a\n", False),
        ("", False),
        ("c\n...\na\n", False),
        ("...\nb\n", False),
    ],
)
def test_only_a_line_of_dots_leaves_lines_out(shown, is_current):
    assert Example("", shown, "a\nb\nc\n", None).is_current == is_current


def test_refreshing_mends_the_outputs_and_keeps_what_is_left_out():
    page = "```console\n$ echo new\n{}\n$ printf 'x\\ntook 2 ms\\ny\\n'\n...\ntook {} ms\n...\n```\n"
    page += "```python\n1 + 1\n```\n\n```text\n{}\n```\n"
    assert refreshed(page.format("old", 1, 3)) == page.format("new", 2, 2)


def test_a_command_that_fails_must_show_its_exit_code():
    page = "```console\n$ msprof-analyze summary nothing\n...\n{}```\n"
    assert all(own.is_current for own in run_examples(page.format("$ echo $?\n3\n")))
    with pytest.raises(RuntimeError, match="exited with 3"):
        run_examples(page.format(""))
