import threading
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb.data import matching
from dq_hb.stats import blocks
from tests.support import clean_panel, history

one_key = st.tuples(st.integers(0, 9), st.sampled_from(["a", "b", "", None]))
keys = st.lists(one_key, unique=True)
EDIT = dq_hb.Ratio("x", max=10)


def frame(rows):
    return pl.DataFrame(rows, schema={"id": pl.Int64, "part": pl.String}, orient="row")


def references(current, prior, key="id"):
    tables = [pd.DataFrame({"id": ids, "x": np.arange(len(ids)) + 1.0}) for ids in (current, prior)]
    return EDIT.run(*tables, key=key)


@pytest.mark.parametrize("bits", [0, 2, 5, 64])
@given(current=keys, prior=keys, block=st.integers(1, 40))
def test_matching_is_exact_however_the_hashes_collide(bits, current, prior, block):
    real, kept = matching._hashes, np.uint64((2**bits - 1) << (64 - bits))
    with (
        patch.object(matching, "_hashes", lambda keys: real(keys) & kept),
        patch.multiple(blocks, _SHORT=2, _BLOCK=block),
    ):
        found = matching.match(frame(current), frame(prior), ("current", "prior"))
    assert list(found) == [prior.index(key) if key in prior else -1 for key in current]


@pytest.mark.parametrize("find", [matching.first_matches, matching.look_up])
@given(current=st.lists(one_key), prior=st.lists(one_key))
def test_a_repeated_key_finds_its_first_row(find, current, prior):
    found = find(frame(current), frame(prior))
    assert list(found) == [prior.index(key) if key in prior else -1 for key in current]


def test_earlier_tables_are_loaded_in_the_callers_thread(monkeypatch):
    monkeypatch.setattr(blocks, "THREADS", 2)
    monkeypatch.setattr(blocks, "_SHORT", 2)
    current, prior = history()
    threads = set()

    class Watched(dict):
        def get(self, lag):
            threads.add(threading.get_ident())
            return super().get(lag)

    for edit in dq_hb.HB("revenue", by="region"), dq_hb.AdaptiveHB("revenue", by="region"):
        edit.run(current, Watched(prior), key="id")
    assert threads == {threading.get_ident()}


@pytest.mark.parametrize(
    "prior",
    [
        [7.0, 123.0],
        ["7", " 123"],
        pd.array([7, 123], "UInt8"),
        pd.Categorical([7, 123]),
        np.array(["7", 123.0], object),
    ],
)
def test_keys_match_across_types(prior):
    assert list(references([123, 7], prior).units.reference) == [2, 1]


def test_long_ids_keep_every_digit():
    ids = [2**62, 2**62 + 1]
    assert list(references(ids, [str(n) for n in ids[::-1]]).units.reference) == [2, 1]


def test_repeated_keys_in_the_prior_table_are_refused():
    with pytest.raises(dq_hb.DataError, match=r"prior table has more than one row for id 9\."):
        references([1, 2], [1, 2, 9, 9])


def test_a_row_with_no_key_is_refused():
    with pytest.raises(dq_hb.DataError, match="1 row with no id: row 1"):
        references([1, None], [1, 2])


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        (["1", "2", "3a"], "leading zeros, such as '01' and '1'"),
        (["7", "8", "9"], "renumbered"),
    ],
)
def test_few_matches_are_reported_with_the_likely_cause(prior, cause):
    with pytest.warns(dq_hb.UncheckedWarning, match=f"Only 0 of 3 keys match.*{cause}"):
        references(["01", "02", "03a"], prior)


def test_a_minority_of_misspelt_keys_is_noted():
    current, prior = clean_panel()
    prior.loc[:29, "id"] = prior.id.str.lower()
    summary = dq_hb.HB("revenue").run(current, prior, key="id").summary
    assert "30 keys would match but for upper and lower case" in str(summary)
