"""The pages of docs/reference, made from the code."""

from pathlib import Path

from . import commands, problems, python, rules, tables

FOLDER = Path(__file__).parent.with_name("reference")
PAGES = {
    FOLDER / "commands.md": commands.render,
    FOLDER / "python.md": python.render,
    FOLDER / "tables.md": tables.render,
    FOLDER / "rules.md": rules.render,
    FOLDER / "problems.md": problems.render,
}
