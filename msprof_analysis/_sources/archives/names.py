"""An archive is known by its name."""

import os
import re
from pathlib import Path

# A browser calls the second download `run.tar (1).gz`.
_SUFFIX = re.compile(r"(?<=[^/])\.(zip|tgz|tar|tar( ?\([0-9]+\))?\.(gz|bz2|xz))$", re.IGNORECASE)


def is_archive(path: Path) -> bool:
    return bool(_SUFFIX.search(path.name)) and os.path.isfile(path)


def without_archive_suffix(name: str) -> str:
    return _SUFFIX.sub("", name)
