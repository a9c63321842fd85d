"""Writing CSV in which text stays text."""

import pyarrow as pa
import pyarrow.compute as pc


def text_cells(text: pa.Array) -> pa.Array:
    """Quoted where needed, and with an apostrophe before what a spreadsheet would run as a formula."""
    guarded = pc.replace_substring_regex(text, r"^('*[=+\-@\t\r])", r"'\1")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(guarded, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(guarded, '[",\r\n]'), quoted, guarded)


def lines(cells: list[pa.Array]) -> bytes:
    """The rows of columns of finished cells. A null is an empty cell."""
    row = pc.binary_join_element_wise(*(pc.fill_null(column, "") for column in cells), ",")
    ended = pc.binary_join_element_wise(row, "", "\n")
    whole = pa.ListArray.from_arrays([0, len(ended)], ended)
    joined: bytes = pc.binary_join(whole, "")[0].as_buffer().to_pybytes()
    return joined
