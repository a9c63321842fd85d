"""The contents, the styles, the scripts and plotly as one file."""

import base64
import hashlib
import html
import json
from importlib import resources
from string import Template
from typing import Any


def is_report(content: bytes) -> bool:
    """By its head, up to and with the name of the generator."""
    return content.startswith(b"".join(_asset("page.html").encode().partition(b' report">')[:2]))


def page(contents: dict[str, Any]) -> bytes:
    from plotly.offline import get_plotlyjs

    plotly, own = get_plotlyjs(), "\n".join(map(_asset, json.loads(_asset("scripts.json"))))
    data = json.dumps(contents, separators=(",", ":"), allow_nan=False)
    digest = hashlib.sha256(data.encode()).hexdigest()[:4]  # For reports that nothing else tells apart.
    filled = Template(_asset("page.html")).substitute(
        script_hashes=f"{_hash(plotly)} {_hash(own)}",
        title=html.escape(contents["title"]),
        tab_title=html.escape(
            " · ".join(filter(None, [contents["title"], contents.get("subtitle"), digest]))
        ),
        style=_asset("page.css"),
        contents=data.replace("<", r"\u003c"),  # Then no name can end the element, or open a comment in it.
        plotly=plotly,
        script=own,
    )
    return filled.encode()


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(script: str) -> str:
    """By which the Content-Security-Policy lets this script run, and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
