import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from msprof_analysis._base import arrays

words = st.sampled_from(["a", "", "中", "N/A", None])


def encoded(values):
    return pa.array(values, pa.string()).dictionary_encode()


@given(st.lists(st.none() | st.integers(-(2**63), 2**63 - 1)), st.integers(0, 9))
def test_integers_survive_numpy_from_any_offset(values, offset):
    array = pa.array(values, pa.int64())[offset:]
    assert arrays.ints(array, fill=7).tolist() == [7 if v is None else v for v in values[offset:]]
    assert arrays.from_numpy(arrays.ints(array), arrays.is_null(array)).to_pylist() == values[offset:]


@given(st.lists(st.tuples(st.booleans(), words, words)))
def test_text_operations_equal_their_loops(triples):
    mask = np.array([triple[0] for triple in triples], bool)
    left, right = encoded([triple[1] for triple in triples]), encoded([triple[2] for triple in triples])
    assert arrays.where_text(mask, left, right).to_pylist() == [a if m else b for m, a, b in triples]
    assert arrays.null_where(left, mask).to_pylist() == [None if m else a for m, a, _ in triples]
    assert arrays.is_any(left, "中", None).tolist() == [a in ("中", None) for _, a, _ in triples]
    assert arrays.map_text(left, lambda word: "x" if word else None).to_pylist() == [
        "x" if a else None for _, a, _ in triples
    ]
