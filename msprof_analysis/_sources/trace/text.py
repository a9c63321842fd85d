"""The text of a trace, block by block."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..._base.problems import FileError
from ..._base.text import codec_of_part
from ..._base.wording import cause

BLOCK_BYTES = 2**17
"""So few that the objects of their events stay in the processor's cache, which halves the time."""
_SAMPLE_BYTES = 2**16
_GZIP_MAGIC = b"\x1f\x8b"


def text_blocks(path: Path) -> Iterator[str]:
    """A byte that the encoding lacks becomes U+FFFD, so that it costs a name and not the file."""
    decoder = None
    for block in _byte_blocks(path):
        if decoder is None:
            decoder = codecs.getincrementaldecoder(codec_of_part(block[:_SAMPLE_BYTES], path))("replace")
        yield decoder.decode(block)


def _byte_blocks(path: Path) -> Iterator[bytes]:
    parts: list[bytes] = []
    try:
        # Compressed text that is cut off ends early, which its reader notices.
        with path.open("rb") as stored, suppress(EOFError):
            file = gzip.GzipFile(fileobj=stored) if stored.peek().startswith(_GZIP_MAGIC) else stored
            size = 0
            while part := file.read1(BLOCK_BYTES):
                parts.append(part)
                if (size := size + len(part)) >= BLOCK_BYTES:
                    yield b"".join(parts)
                    parts, size = [], 0
    except (gzip.BadGzipFile, zlib.error) as error:
        raise FileError(path, f"damaged gzip data ({error})") from error
    except OSError as error:
        raise FileError(path, cause(error)) from error
    if parts:
        yield b"".join(parts)
