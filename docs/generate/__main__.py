"""Write the reference: `python -m docs.generate`, or `make docs`."""

from . import PAGES

for path, render in PAGES.items():
    path.write_text(render(), encoding="utf-8")
