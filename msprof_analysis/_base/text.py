"""Turning bytes into text."""

import codecs
import math
from contextlib import suppress
from pathlib import Path

import charset_normalizer

from .problems import FileError

GB18030 = "gb18030"
# Nearly all UTF-8 is valid GB18030 too, and hardly any GB18030 is valid UTF-8. So the order decides.
_CODECS = {"ascii": "utf_8_sig", "utf_8": "utf_8_sig", "utf_16": "utf_16", GB18030: GB18030}
NOT_TEXT = "not text in ASCII, UTF-8, GB18030 (GBK), or UTF-16 with a byte order mark"

KEEP_CUT = "msprof_analysis.keep_cut"
"""As `errors` of a decoder: a character that the end of the file cuts becomes U+FFFD. Others are errors."""
_CUT = ("unexpected end of data", "incomplete multibyte sequence", "truncated data")


def _keep_cut(error: UnicodeError) -> tuple[str, int]:
    if isinstance(error, UnicodeDecodeError) and error.reason in _CUT:
        return "\N{REPLACEMENT CHARACTER}", len(error.object)
    raise error


codecs.register_error(KEEP_CUT, _keep_cut)


def codec_of_part(data: bytes, path: Path) -> str:
    """Like `codec_of`, for bytes that may end within a character."""
    for codec in ("utf_8_sig", GB18030, "utf_16"):
        decoder = codecs.getincrementaldecoder(codec)()
        with suppress(UnicodeError):
            decoder.decode(data)
            if decoder.getstate()[0]:
                return codec
            break
    return codec_of(data, path)


def codec_of(data: bytes, path: Path) -> str:
    """Returns the codec that reads all of `data`, which is from the file at `path`."""
    # Names of kernels are no prose, so how much the text looks like a language must not count.
    matches = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=32, threshold=math.inf, cp_isolation=[*_CODECS], preemptive_behaviour=False
    )
    if not matches:
        raise FileError(path, NOT_TEXT)
    return _CODECS[min((match.encoding for match in matches), key=[*_CODECS].index)]
