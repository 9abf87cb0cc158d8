from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dq_hb.stats import blocks, hb
from dq_hb.stats.groups import Groups, QuantileMethod
from tests import support  # noqa: F401 (seeds hypothesis)

rows = st.lists(st.tuples(st.integers(0, 3), st.floats(-1e6, 1e6) | st.just(np.nan)), max_size=60)


@pytest.mark.parametrize("method", get_args(QuantileMethod))
@given(rows=rows, p=st.sampled_from([0.1, 0.25, 0.5, 0.75, 0.9]))
def test_quantiles_equal_numpys(method, rows, p):
    codes = np.array([code for code, _ in rows], np.uint8)
    values = np.array([value for _, value in rows])
    quantiles = Groups(codes, 4).rank_array(values).quantile(p, method)
    for group in range(4):
        known = values[(codes == group) & ~np.isnan(values)]
        expected = np.quantile(known, p, method=method) if known.size else np.nan
        np.testing.assert_allclose(quantiles[group], expected, atol=1e-6)


@given(st.lists(st.integers(1, 12), min_size=2, max_size=80))
def test_ties_are_found_when_over_a_quarter_share_a_value(values):
    most_shared = np.bincount(values).max()
    ranked = Groups.single(len(values)).rank_array(np.array(values, float))
    if len(values) > 8:
        assert ranked.quarter_tied(1e-9)[0] == (most_shared > len(values) / 4)


@given(ratio=st.floats(1e-6, 1e6), median=st.floats(1e-3, 1e3), u=st.floats(0, 1))
def test_ratio_at_inverts_the_effect(ratio, median, u):
    ratio, median, u = np.array([ratio]), np.array([median]), np.array([u])
    effect = hb.symmetric_ratio(ratio, median) * np.maximum(ratio, 1) ** u
    np.testing.assert_allclose(hb.ratio_at(effect, median, u), ratio, rtol=1e-11)


@given(st.lists(st.sampled_from([0, 1, 1 + 2e-16, 1 + 4e-16, 2.5, np.inf]) | st.floats(0, 9)))
def test_descending_is_a_stable_sort(scores):
    scores = np.abs(np.array(scores, float))
    assert list(blocks.descending(scores)) == list(np.argsort(-scores, kind="stable"))


def test_each_row_of_a_table_has_its_own_medians():
    rng = np.random.default_rng(0)
    codes = rng.choice([0, 1, 3], 200)
    table = np.where(rng.random((5, 200)) < 0.3, np.nan, rng.normal(size=(5, 200)))
    table[2, codes == 1] = np.nan
    expected = pd.DataFrame(table.T).groupby(codes).median().reindex(range(5)).T
    np.testing.assert_allclose(Groups(codes, 5).rank_each(table).quantile(0.5), expected)
