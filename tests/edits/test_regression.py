"""The paper's future work: a regression edit, and HB for a weighted mean."""

import numpy as np
import pandas as pd
import pytest

import dq_hb
from dq_hb.evaluation import Planting, Trial, evaluate
from dq_hb.stats.groups import Groups
from dq_hb.stats.regression import robust_fit
from tests.support import clean_panel, flagged


def test_the_biweight_equals_rlm_on_brownlees_stack_loss_data():
    air = [80, 80, 75, 62, 62, 62, 62, 62, 58, 58, 58, 58, 58, 58, 50, 50, 50, 50, 50, 56, 70]
    water = [27, 27, 25, 24, 22, 23, 24, 24, 23, 18, 18, 17, 18, 19, 18, 18, 19, 19, 20, 20, 20]
    acid = [89, 88, 90, 87, 87, 87, 93, 93, 87, 80, 89, 88, 82, 93, 89, 86, 72, 79, 80, 82, 91]
    loss = [42, 37, 37, 28, 18, 18, 19, 20, 15, 14, 14, 13, 11, 12, 8, 7, 8, 8, 9, 15, 15]
    ones = np.ones(21)
    [coefficients], [scale] = robust_fit(
        np.array([ones, air, water, acid]), np.array(loss, float), ones, Groups.single(21), ones > 0
    )
    np.testing.assert_allclose(coefficients, [-42.2853, 0.9275, 0.6507, -0.1123], atol=2e-4)
    assert scale == pytest.approx(2.28, abs=0.005)


def power_law(units=900):
    """Two periods in which revenue follows sales and its prior value, by each state's exponent."""
    current, prior = clean_panel(units)
    rng = np.random.default_rng(1)
    current["sales"] = prior.revenue * rng.lognormal(0, 0.3, units)
    exponent = current.state.map({"CA": 0.8, "NY": 0.5, "TX": 0.2})
    noise = rng.lognormal(0, 0.01, units)
    current["revenue"] = 3 * current.sales**exponent * prior.revenue ** (1 - exponent) * noise
    return current, prior


def test_each_stratums_slopes_survive_errors_in_the_terms():
    current, prior = power_law()
    current.loc[::10, "sales"] *= 1000
    current.loc[5::10, "revenue"] *= 0.001
    regression = dq_hb.Regression("revenue", on="sales", lag=1, by="state")
    bounds = regression.run(current, prior, "id").bounds
    np.testing.assert_allclose(bounds["slope sales"], [0.8, 0.5, 0.2], atol=0.01)
    np.testing.assert_allclose(bounds["slope lag 1"], [0.2, 0.5, 0.8], atol=0.01)
    np.testing.assert_allclose(np.exp(bounds.intercept), 3, rtol=0.02)


def test_it_ranks_first_an_error_that_hb_does_not():
    current, prior = power_law()
    row = current.revenue.idxmax()
    current.loc[row, "revenue"] *= 1.1
    regression = dq_hb.Regression("revenue", on="sales", lag=1, by="state")
    assert regression.run(current, prior, "id").flags.index[0] == row
    assert row not in dq_hb.HB("revenue", by="state").run(current, prior, "id").flags.index[:1]


def test_a_stratum_in_the_wrong_unit_and_terms_that_repeat_each_other():
    current, _ = clean_panel()
    current.loc[current.state == "NY", "revenue"] *= 1000
    edit = dq_hb.Regression("revenue", on=["sales", "copy"], by="state", c=100)
    flags = edit.run(current.assign(copy=current.sales), key="id").flags
    assert set(flags.reason) == {"stratum_shift"}
    assert sorted(flags.index) == list(current.index[current.state == "NY"])


def prices(seed=0, units=500):
    rng = np.random.default_rng(seed)
    prior = pd.DataFrame(
        {
            "id": range(units),
            "price": rng.lognormal(0, 0.2, units),
            "sold": rng.lognormal(5, 2, units),
        }
    )
    return prior.assign(price=prior.price * rng.lognormal(0, 0.05, units)), prior


def test_for_a_mean_the_magnitude_is_the_units_part_in_it():
    current, prior = prices()
    big = current.sold.idxmax()
    small = current.sold.idxmin()
    current.loc[[big, small], "price"] *= 2
    edit = dq_hb.MeanHB("price", weight="sold", c=40)
    result = edit.run(current, prior, key="id")
    assert flagged(result) == [big]
    share = current.sold / current.sold.sum()
    np.testing.assert_allclose(
        result.units.magnitude, share * np.maximum(current.price, prior.price)
    )

    current.loc[[big, small], "sold"] = [np.nan, 0]
    prior.loc[small, "sold"] = 0
    hidden = edit.run(current, prior, key="id")
    assert flagged(hidden) == [big]
    assert hidden.units.reason[small] == "zero"


def test_it_leaves_less_error_in_the_mean_than_hb():
    trials = [Trial(current, None, prior, "id") for current, prior in map(prices, range(5))]
    edits = [dq_hb.HB("price"), dq_hb.MeanHB("price", weight="sold")]
    planting = Planting("price", rate=0.1, kinds="slip")
    left = evaluate(edits, trials, planting).indicators.left_at_review
    assert left[1] < left[0] / 2
