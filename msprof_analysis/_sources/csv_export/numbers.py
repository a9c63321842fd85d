"""Numbers from text, with either decimal mark. What is no number becomes null."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base import arrays

POINT, COMMA = ".", ","
OTHER_MARK = {POINT: COMMA, COMMA: POINT}

# The sum of two such numbers still fits int64. As a time, this is the year 2116.
_LIMIT = 2.0**62
_PADDING = " \t\N{NO-BREAK SPACE}'\""
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_FLOAT = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
_DECIMAL = r"^[-+]?(\d{1,19}(\.\d{0,20})?|\.\d{1,20})([eE][-+]?0?1?\d)?$"


def matching(cells: pa.Array, pattern: str) -> arrays.Mask:
    return arrays.bools(pc.match_substring_regex(cells, pattern))


def trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, _PADDING)


def could_be_thousands(cells: pa.Array, mark: str) -> arrays.Mask:
    return matching(cells, rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")


def surely_decimal(cells: pa.Array, mark: str) -> arrays.Mask:
    has_fraction = matching(cells, rf"^[-+]?[\d{OTHER_MARK[mark]}{_SPACES}]*[{mark}]\d+([eE][-+]?\d+)?$")
    return has_fraction & ~could_be_thousands(cells, mark)


def reals(cells: pa.Array, mark: str) -> pa.Array:
    values = _cast_if_plain(cells, mark, pa.float64())
    if values is None:
        values = _only(_with_point(cells, mark), _FLOAT).cast(pa.float64())
    return arrays.null_where(values, ~np.isfinite(arrays.floats(values)))


def integers(cells: pa.Array, mark: str) -> pa.Array:
    if (values := _cast_if_plain(cells, mark, pa.int64())) is not None:
        return values
    text = _with_point(cells, mark)
    values = _scaled(text, 0)
    numbers = arrays.ints(values)
    has_fraction = arrays.floats(_only(text, _DECIMAL).cast(pa.float64())) != numbers
    # 4.29497E+09 has lost its last digits, and an id that is nearly right is wrong.
    is_rounded = matching(text, "[eE]") & (numbers >= 10**6) & (numbers % 10 == 0)
    return arrays.null_where(values, has_fraction | is_rounded)


def exact(cells: pa.Array, mark: str, decimals: int) -> pa.Array:
    """The numbers times 10 ** `decimals`, as int64. Further decimals are rounded."""
    return _scaled(_with_point(cells, mark), decimals)


def unwrapped(cells: pa.Array, mark: str) -> pa.Array:
    """Microseconds as ns, where a length may stand as 2 ** 64 ns less itself."""
    prefix = r"^\s*1844674(\d{10}[.,]\d{3}\s*)$"
    tails = exact(pc.replace_substring_regex(cells, prefix, r"\1"), mark, 3)
    ns = arrays.ints(tails)
    return arrays.from_numpy(
        np.where(matching(cells, prefix), 2**64 % 10**13 - ns, ns), arrays.is_null(tails)
    )


def sizes(cells: pa.Array, mark: str, unit_bytes: int) -> pa.Array:
    values = arrays.floats(reals(cells, mark))
    is_known = np.abs(values) < _LIMIT / unit_bytes
    return arrays.from_numpy(np.rint(np.where(is_known, values, 0) * unit_bytes).astype(np.int64), ~is_known)


def _cast_if_plain(cells: pa.Array, mark: str, to: pa.DataType) -> pa.Array | None:
    """The fast way for a file as it was written."""
    if mark == POINT or to == pa.int64():
        with suppress(pa.ArrowInvalid):
            return cells.cast(to)
    return None


def _with_point(cells: pa.Array, mark: str) -> pa.Array:
    """Without padding and thousands separators, and with a decimal point."""
    text = trimmed(cells)
    separators = f"[{OTHER_MARK[mark]}{_SPACES}]"
    if (is_separated := matching(text, separators)).any():
        in_thousands = matching(text, rf"^[-+]?[1-9]\d{{0,2}}({separators}\d{{3}})+([{mark}]\d*)?$")
        text = pc.replace_substring_regex(
            arrays.null_where(text, is_separated & ~in_thousands), separators, ""
        )
    return text if mark == POINT else pc.replace_substring(text, mark, POINT)


def _only(text: pa.Array, pattern: str) -> pa.Array:
    return arrays.null_where(text, ~matching(text, pattern))


def _scaled(text: pa.Array, decimals: int) -> pa.Array:
    text = _only(text, _DECIMAL)
    size = np.abs(arrays.floats(text.cast(pa.float64())))  # Only the range is judged by floats.
    text = arrays.null_where(text, size * 10**decimals >= _LIMIT)
    if matching(text, rf"[eE]|\.\d{{{decimals + 1}}}").any():
        text = pc.round(text.cast(pa.decimal256(76, 40)), decimals)
    return text.cast(pa.decimal128(38, decimals)).view(pa.decimal128(38, 0)).cast(pa.int64())
