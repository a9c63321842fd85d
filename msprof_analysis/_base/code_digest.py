"""Telling installs apart by their code, since those from git share a version number."""

import hashlib
import os
from functools import cache
from pathlib import Path

from .version import __version__


@cache
def code_version(*layers: str) -> str:
    """Returns the version with a digest of these folders of the package, or of all."""
    package, digest = Path(__file__).parent.parent, hashlib.sha256()
    for folder, _, names in sorted(found for layer in layers or ["."] for found in os.walk(package / layer)):
        for name in sorted(name for name in names if name.endswith(".py") and not name.startswith(".")):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                digest.update(file.read())
    return f"{__version__}+{digest.hexdigest()[:12]}"
