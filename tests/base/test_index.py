"""Joins against their brute-force versions."""

from collections import Counter
from unittest import mock

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from msprof_analysis._base.index import Index, previous_in_group
from msprof_analysis._base.lookup import Lookup

small = st.integers(-1, 2)
keys = st.lists(st.tuples(small, small | st.sampled_from([256, 2**40, 2**63 - 1, -(2**63)])))


def parts(rows):
    return list(np.array(rows, np.int64).reshape(-1, 2).T)


def matching(stored, key):
    return [row for row, candidate in enumerate(stored) if candidate == key]


@given(keys, keys)
def test_first_last_and_all(stored, asked):
    index, found = Index(parts(stored)), [matching(stored, key) for key in asked]
    assert index.first(parts(asked)).tolist() == [min(rows, default=-1) for rows in found]
    assert index.last(parts(asked)).tolist() == [max(rows, default=-1) for rows in found]
    assert list(zip(*index.all(parts(asked)), strict=True)) == [
        (n, row) for n, rows in enumerate(found) for row in rows
    ]


@given(keys, keys)
def test_keys_are_searched_a_few_at_a_time(stored, asked):
    with mock.patch("msprof_analysis._base.index._KEYS_AT_ONCE", 2):
        found = Index(parts(stored)).last_up_to(parts(asked), np.arange(len(stored)), np.arange(len(asked)))
    assert found.tolist() == [max(matching(stored[: n + 1], key), default=-1) for n, key in enumerate(asked)]


@given(keys)
def test_shared_keys(stored):
    assert Index(parts(stored)).is_shared().tolist() == [stored.count(key) > 1 for key in stored]


@given(keys, st.lists(keys, max_size=3))
def test_claims_count_across_calls(stored, calls):
    index, claimed, seen = Index(parts(stored)), np.zeros(len(stored), np.int64), Counter()
    for asked in calls:
        expected = []
        for key in asked:
            expected.append(next(iter(matching(stored, key)[seen[key] :]), -1))
            seen[key] += 1
        assert index.claim(parts(asked), claimed).tolist() == expected


@given(st.lists(small))
def test_previous_in_group(groups):
    expected = [max(matching(groups[:row], group), default=-1) for row, group in enumerate(groups)]
    assert previous_in_group(np.array(groups, np.int64)).tolist() == expected


def test_a_lookup_keeps_every_value_of_many_varied_columns():
    random = np.random.default_rng(4)
    stored = random.integers(0, 90, (300, 12))[random.integers(0, 300, 1000)]
    columns = {f"c{n}": pa.array(values, mask=values == 0) for n, values in enumerate(stored.T)}
    batch = pa.record_batch(columns | {"text": columns["c0"].cast(pa.string()).dictionary_encode()})
    ids = np.arange(1000) * 2**22
    lookup = Lookup([([ids[:400]], batch[:400]), ([ids[400:]], batch[400:])])
    assert len(lookup.distinct_values) <= 600
    found = lookup.values(lookup.index.last([np.append(ids, 1)]))
    assert found.to_pylist() == [*batch.to_pylist(), dict.fromkeys(batch.schema.names)]


@given(keys, keys, st.integers(-1, 9))
def test_last_up_to(stored, asked, limit):
    values = np.arange(len(stored)) // 2 * 1.0
    expected = [
        max((row for row in matching(stored, key) if values[row] <= limit), default=-1) for key in asked
    ]
    found = Index(parts(stored)).last_up_to(parts(asked), values, np.full(len(asked), limit))
    assert found.tolist() == expected
