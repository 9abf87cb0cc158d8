"""Many units in the wrong unit of measure must not hide each other."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb import HB
from tests.support import clean_panel

FACTORS = [10, 100, 1000, 0.1, 0.01, 0.001]
seeds = st.integers(0, 10_000)


def with_wrong_units(share, factor, *, units=300, seed=0, noise=0.03):
    """Two periods of units of like size, and which are wrong: a share of each state."""
    current, prior = clean_panel(units, seed, noise)
    # HB lets a tiny unit be ten times out, and a huge one hardly move.
    shrink = prior.revenue**-0.8
    for table in (current, prior):
        table[["revenue", "sales"]] = table[["revenue", "sales"]].mul(shrink, axis=0)
    wrong = current.groupby("state").id.rank(pct=True) <= share
    current.loc[wrong, "revenue"] *= factor
    return current, prior, wrong


def has_note(result):
    return any("far cluster" in note for note in result.summary.notes)


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("share", [0.26, 0.3, 0.4, 0.48])
@pytest.mark.parametrize("noise", [0.03, 0.15])
@pytest.mark.parametrize("settings", [{}, {"by": "state"}, {"against": "sales"}], ids=str)
def test_just_the_wrong_units_are_flagged(factor, share, noise, settings):
    current, prior, wrong = with_wrong_units(share, factor, noise=noise)
    result = HB("revenue", c=10, **settings).run(current, prior, key="id")
    np.testing.assert_array_equal(result.is_flagged(), wrong)
    assert set(result.flags.reason) == {"high" if factor > 1 else "low"}
    assert has_note(result)
    assert result.bounds.far_cluster.all()
    assert result.bounds.units.sum() == len(current)


@given(
    seed=seeds,
    units=st.sampled_from([60, 300, 5000]),
    share=st.floats(0.15, 0.48),
    factor=st.sampled_from(FACTORS),
    noise=st.floats(0.03, 0.12),
)
def test_the_others_are_judged_as_if_the_wrong_ones_were_absent(seed, units, share, factor, noise):
    current, prior = clean_panel(units, seed, noise)
    wrong = current.index < int(share * units)
    current.loc[wrong, "revenue"] *= factor
    edit = HB("revenue", c=10)
    alone = edit.run(current[~wrong], prior, key="id").units
    pd.testing.assert_frame_equal(edit.run(current, prior, key="id").units[~wrong], alone)


@pytest.mark.parametrize("factors", [[1000, 0.001], [10, 100, 1000], [1000, 1000, 1000, 0.1]])
def test_several_mistakes_at_once(factors):
    current, prior, wrong = with_wrong_units(0.45, 1, noise=0.1)
    current.loc[wrong, "revenue"] *= np.resize(factors, wrong.sum())
    np.testing.assert_array_equal(HB("revenue", c=10).run(current, prior, "id").is_flagged(), wrong)


def test_the_wider_quantiles_of_a_tied_stratum_are_not_masked():
    current, prior, wrong = with_wrong_units(0.15, 1000)
    current.loc[150:, "revenue"] = prior.revenue
    result = HB("revenue", c=10).run(current, prior, key="id")
    assert result.bounds.tied.all()
    np.testing.assert_array_equal(result.is_flagged(), wrong)


def test_a_small_stratum_takes_the_fit_of_the_surveys_main_cluster():
    current, prior, wrong = with_wrong_units(0.4, 1000)
    current.loc[[0, 1, 298, 299], "state"] = "AK"
    result = HB("revenue", by="state", c=10).run(current, prior, key="id")
    np.testing.assert_array_equal(result.is_flagged(), wrong)


def test_a_wrong_majority_is_a_shift():
    current, prior, wrong = with_wrong_units(0.6, 1000)
    result = HB("revenue", c=10).run(current, prior, key="id")
    np.testing.assert_array_equal(result.units.reason == "stratum_shift", wrong)
    assert not has_note(result)


@pytest.mark.parametrize(
    "edit",
    [HB("revenue", c=10, ties="textbook"), dq_hb.SigmaGap("revenue", beta=5, main_cluster=False)],
    ids=repr,
)
def test_the_textbook_method_is_left_as_it_is(edit):
    current, prior, _ = with_wrong_units(0.4, 0.001)
    result = edit.run(current, prior, key="id")
    assert result.flags.empty
    assert not has_note(result)


@given(seed=seeds, units=st.integers(50, 1000), noise=st.floats(0.01, 1.5))
def test_wide_noise_and_a_few_outliers_are_no_cluster(seed, units, noise):
    current, prior = clean_panel(units, seed, noise)
    current.loc[:1, "revenue"] *= 1000
    assert not has_note(HB("revenue").run(current, prior, key="id"))


@pytest.mark.parametrize("factor", [1000, 0.001, 10, 0.1])
@pytest.mark.parametrize("share", [0.3, 0.48])
@pytest.mark.parametrize(
    "edit",
    [
        dq_hb.Ratio("revenue", c=10),
        dq_hb.MeanHB("revenue", weight="sales", c=15),
        dq_hb.Regression("revenue", lag=1, c=10),
        dq_hb.Regression("revenue", on="sales", lag=1, by="state", c=15),
        dq_hb.SigmaGap("revenue", by="state", beta=3),
    ],
    ids=repr,
)
def test_other_fitted_edits(edit, share, factor):
    current, prior, wrong = with_wrong_units(share, factor, noise=0.12)
    result = edit.run(current, prior, key="id")
    np.testing.assert_array_equal(result.is_flagged(), wrong)
    assert has_note(result)


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_thousand_needs_no_help(factor):
    current, prior, wrong = with_wrong_units(0.48, factor, noise=0.15)
    for edit in (dq_hb.Thousand("revenue"), dq_hb.Thousand("revenue", against="sales")):
        np.testing.assert_array_equal(edit.run(current, prior, key="id").is_flagged(), wrong)


def test_a_far_cluster_does_not_drag_the_trend_of_accumulation():
    current, prior, _ = with_wrong_units(0.48, 0.001, noise=0.15)
    result = dq_hb.Accumulation("revenue").run(current, prior, key="id")
    assert result.bounds["median"][0] == pytest.approx(1, abs=0.03)
    assert has_note(result)
