import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb import HB
from dq_hb.evaluation.workload import stretches
from tests.support import clean_panel, flagged, panel

# The ratio edit with limits from quartiles has to survive the same cases.
each_fitted_edit = pytest.mark.parametrize("make", [HB, dq_hb.Ratio])


def reasons(result):
    return result.units.set_index("id").reason


def test_follows_the_papers_formulas():
    current, prior = clean_panel(noise=0.2)
    y = current.revenue
    x = prior.revenue
    r = y / x
    s = np.where(r < r.median(), 1 - r.median() / r, r / r.median() - 1)
    e = s * np.maximum(x, y) ** 0.75
    q1, q2, q3 = np.quantile(e, [0.1, 0.5, 0.9])
    low = q2 - 2 * max(q2 - q1, abs(0.05 * q2))
    high = q2 + 3 * max(q3 - q2, abs(0.05 * q2))

    result = HB("revenue", u=0.75, c=(2, 3), quantiles=(0.1, 0.9)).run(current, prior, key="id")
    np.testing.assert_allclose(result.units.effect, e)
    np.testing.assert_allclose(result.bounds[["lower_effect", "upper_effect"]], [[low, high]])
    assert (result.units.reason == "low").equals(e < low)
    assert (result.units.reason == "high").equals(e > high)
    assert result.flags.score.is_monotonic_decreasing


@each_fitted_edit
@pytest.mark.parametrize("share", [0.4, 0.6, 0.95])
@pytest.mark.parametrize("seed", range(5))
def test_repeated_values_do_not_collapse_the_bounds(make, share, seed):
    current, prior = clean_panel(seed=seed)
    repeats = current.index < share * 400
    current.loc[repeats, "revenue"] = prior.revenue
    current.loc[399, "revenue"] *= 1000
    result = make("revenue").run(current, prior, key="id")
    assert result.flags.id.iloc[0] == "U0399"
    assert len(result.flags) - 1 <= 0.03 * 399
    assert "ties" in str(result.summary)
    assert result.bounds.tied.all()
    assert len(HB("revenue", ties="textbook").run(current, prior, key="id").flags) > 15


@each_fitted_edit
@pytest.mark.parametrize("units", [10, 11, 20, 200])
@pytest.mark.parametrize("method", ["linear", "weibull"])
def test_one_error_among_unchanged_units(make, units, method):
    _, prior = clean_panel(units)
    current = prior.copy()
    current.loc[3, "revenue"] *= 1000
    edit = make("revenue", c=40, quantile_method=method)
    assert flagged(edit.run(current, prior, key="id")) == ["U0003"]


@each_fitted_edit
@pytest.mark.parametrize("decimals", [2, 15])
def test_rounding_noise_is_not_flagged(make, decimals):
    _, prior = clean_panel()
    current = prior.assign(revenue=(prior.revenue * 1.1).round(decimals))
    assert make("revenue").run(current, prior, key="id").flags.empty


@each_fitted_edit
@pytest.mark.parametrize("factor", [1000, 0.001, 10])
def test_a_stratum_or_file_in_the_wrong_unit(make, factor):
    current, prior = clean_panel()
    texas = current.state == "TX"
    wrong = current.assign(revenue=current.revenue * np.where(texas, factor, 1))
    result = make("revenue", by="state").run(wrong, prior, key="id")
    assert (result.units.reason == "stratum_shift").equals(texas)
    assert set(result.units.unit_error[texas]) == {factor}
    assert "TX" in str(result.summary)

    wrong = current.assign(revenue=current.revenue * factor)
    assert set(make("revenue").run(wrong, prior, key="id").units.reason) == {"stratum_shift"}


def test_units_that_are_right_in_a_shifted_stratum_are_not_blamed():
    current, prior = clean_panel()
    current.loc[100:, "revenue"] *= 1000
    assert flagged(HB("revenue").run(current, prior, key="id")) == list(current.id[100:])


def test_a_stratum_shift_between_columns():
    current, _ = clean_panel()
    texas = current.state == "TX"
    current.loc[texas, "revenue"] *= 1000
    result = HB("revenue", against="sales", by="state").run(current, key="id")
    assert (result.units.reason == "stratum_shift").equals(texas)


def test_a_shifted_stratum_does_not_set_the_bounds_of_a_small_one():
    current, prior = clean_panel()
    current.loc[:2, "state"] = "AK"
    current.loc[current.state.isin(["TX", "NY"]), "revenue"] *= 1000
    assert reasons(HB("revenue", by="state", c=20).run(current, prior, key="id"))[:3].isna().all()


@each_fitted_edit
def test_every_unit_is_accounted_for(make):
    current, prior = panel()
    current.loc[current.id == "U0010", "revenue"] = np.inf
    prior.loc[11, "revenue"] = np.nan
    result = make("revenue").run(current, prior, key="id")
    assert reasons(result)[:11].to_dict() == {
        "U0000": "high",
        "U0001": "low",
        "U0002": "high",
        "U0003": "fell_to_zero",
        "U0004": "both_zero",
        "U0005": "missing",
        "U0006": "changed_sign",
        "U0007": "rose_from_zero",
        "U0009": "new_unit",
        "U0010": "infinite",
        "U0011": "missing",
    }
    assert list(result.exits.id) == ["U0008"]
    assert result.exits.share[0] == pytest.approx(prior.revenue[8] / prior.revenue.sum())
    assert result.flags.id.iloc[0] == "U0010"
    assert (result.flags.score > 1).all()


def test_a_large_unit_that_falls_to_zero_ranks_above_a_small_one():
    current, prior = clean_panel()
    small = prior.revenue.idxmin()
    large = prior.revenue.idxmax()
    current.loc[[small, large], "revenue"] = 0
    score = HB("revenue").run(current, prior, key="id").units.score
    assert np.inf > score[large] > score[small] > 1


def with_zeros(seed=0):
    """Units 0 to 19 fall to zero and 20 to 39 rise from it, at sizes from tiny to huge."""
    current, prior = clean_panel(200, seed, noise=0.1)
    sizes = np.geomspace(1e-4, 1e6, 20)
    zeros = np.zeros(20)
    current.loc[:39, "revenue"] = [*zeros, *sizes]
    prior.loc[:39, "revenue"] = [*sizes, *zeros]
    return current.assign(weight=1 + current.index % 3), prior


def test_only_large_moves_to_or_from_zero_can_be_flagged():
    reason = reasons(HB("revenue", zeros="large").run(*with_zeros(), key="id")).fillna("-")
    assert list(reason.iloc[[0, 19, 20, 39]]) == ["-", "fell_to_zero", "-", "rose_from_zero"]


@given(
    seed=st.integers(0, 10_000),
    u=st.sampled_from([0, 0.1, 0.5, 1]),
    c=st.floats(1, 500),
    side=st.sampled_from(["both", "lower", "upper"]),
)
def test_small_moves_to_or_from_zero_have_limits_and_scores_that_agree(seed, u, c, side):
    edit = HB("revenue", u=u, c=c, side=side, weight="weight", zeros="large")
    units = edit.run(*with_zeros(seed), key="id").units
    assert (units.score > 1).equals(units.status == "flagged")
    assert units.value.between(units.lower, units.upper).equals(units.status == "accepted")


def test_a_file_of_zeros_is_flagged_though_nothing_can_be_fitted():
    current, prior = clean_panel()
    result = HB("revenue", zeros="large").run(current.assign(revenue=0), prior, key="id")
    assert set(result.units.reason) == {"fell_to_zero"}


@pytest.mark.parametrize("zeros", ["flag", "large"])
@pytest.mark.parametrize("factor", [0.3, 1, 40])
def test_one_run_tells_the_flags_at_any_c(zeros, factor):
    edit = HB("revenue", zeros=zeros)
    foreseen = stretches(edit.run(*with_zeros(), key="id")) > factor
    actual = edit.replace(c=edit.c * factor).run(*with_zeros(), key="id").is_flagged()
    np.testing.assert_array_equal(foreseen, actual)


def test_zeros_can_be_excluded_as_in_banff():
    result = HB("revenue", zeros="exclude").run(*panel(), key="id")
    assert list(reasons(result)[["U0003", "U0007"]]) == ["zero", "zero"]


@each_fitted_edit
def test_units_match_by_key_whatever_their_stratum(make):
    current, prior = clean_panel()
    current.loc[0, ["state", "revenue"]] = ["TX", current.revenue[0] * 1000]
    prior.loc[0, "state"] = "CA"
    assert reasons(make("revenue", by="state").run(current, prior, key="id"))["U0000"] == "high"


@each_fitted_edit
def test_a_small_stratum_is_judged_by_the_whole_survey(make):
    current, prior = clean_panel()
    current.loc[:2, "state"] = "AK"
    current.loc[0, "revenue"] *= 1000
    result = make("revenue", by="state").run(current, prior, key="id")
    whole = make("revenue").run(current, prior, key="id")
    pd.testing.assert_frame_equal(result.units[:3], whole.units[:3])
    assert reasons(result)["U0000"] == "high"
    assert result.bounds.set_index("state").pooled.to_dict() == {
        "AK": True,
        "CA": False,
        "NY": False,
        "TX": False,
    }
    assert "whole survey's bounds: 1 stratum (AK)" in str(result.summary)


def test_a_survey_too_small_to_fit_is_no_pass():
    with pytest.warns(dq_hb.UncheckedWarning, match="Too few"):
        result = HB("revenue").run(*clean_panel(5), key="id")
    assert set(result.units.reason) == {"too_few_units"}


def test_weights_raise_importance_and_never_the_ratio():
    current, prior = clean_panel()
    current["weight"] = np.where(current.index < 10, 50, 1)
    plain = HB("revenue").run(current, prior, key="id").units
    weighted = HB("revenue", weight="weight").run(current, prior, key="id").units
    assert weighted.ratio.equals(plain.ratio)
    np.testing.assert_allclose(weighted.effect, plain.effect * np.sqrt(current.weight))
    assert (weighted.upper < plain.upper)[:10].all()


def test_a_missing_weight_is_refused():
    current, prior = clean_panel()
    current["weight"] = np.where(current.index == 7, np.nan, 1)
    with pytest.raises(dq_hb.DataError, match="'weight' must be positive, but unit U0007"):
        HB("revenue", weight="weight").run(current, prior, key="id")


def test_unit_errors_are_named_in_each_direction():
    current, prior = clean_panel()
    prior.loc[:1, "revenue"] = [5_200, 5_000]
    current.loc[:1, "revenue"] = [5_300_000, 5]
    current.loc[2, "revenue"] *= 4
    units = HB("revenue").run(current, prior, key="id").units
    assert list(units.unit_error[:2]) == [1000, 0.001]
    assert list(units.value[:2]) == [5_300_000, 5]
    assert units.unit_error[2:].isna().all()


@pytest.mark.parametrize(
    ("side", "kept"),
    [
        ("lower", ["low", "fell_to_zero", "changed_sign"]),
        ("upper", ["high", "rose_from_zero", "changed_sign"]),
    ],
)
def test_one_side(side, kept):
    both = HB("revenue").run(*panel(), key="id").flags
    result = HB("revenue", side=side).run(*panel(), key="id")
    assert flagged(result) == sorted(both.id[both.reason.isin(kept)])


def test_strata_of_several_columns_with_settings_of_their_own():
    current, prior = clean_panel(900, noise=0.2)
    current["size"] = np.where(current.index % 2, "big", None)
    special = {"u": 0.9, "c": 2, "quantiles": (0.2, 0.8)}
    edit = HB(
        "revenue", by=["state", "size"], per_stratum={("CA", "big"): special, "XX/": {"c": 1}}
    )
    result = edit.run(current, prior, key="id")
    assert len(result.bounds) == 6
    assert "absent: XX/" in str(result.summary)
    for (state, size), part in current.groupby(["state", "size"], dropna=False):
        settings = special if (state, size) == ("CA", "big") else {}
        alone = HB("revenue", **settings)
        expected = alone.run(part, prior, key="id").units
        pd.testing.assert_frame_equal(result.units.loc[part.index], expected)


def test_a_mapping_supplies_the_period_at_each_lag():
    current, prior = panel()
    periods = {1: prior.assign(revenue=1.0), 12: prior}
    assert flagged(HB("revenue", lag=12).run(current, periods, key="id")) == flagged(
        HB("revenue").run(current, prior, key="id")
    )


def test_rescale_frees_the_flags_from_each_columns_unit():
    current, _ = panel()
    edit = HB("revenue", against="sales", rescale=True)
    in_cents = current.assign(revenue=current.revenue * 100)
    assert flagged(edit.run(in_cents, key="id")) == flagged(edit.run(current, key="id"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"quantile": 0.1}, "unknown field 'quantile'. Did you mean 'quantiles'?"),
        ({"u": 2}, "u: input should be less than or equal to 1, not 2"),
        ({"c": 0}, "greater than 0"),
        ({"c": 10, "c_error": 5}, "c_error must be at least c"),
        ({"against": "sales", "lag": 12}, "not both"),
        ({"by": "state", "per_stratum": {"CA": {"cc": 3}}}, "per_stratum.CA: unknown field 'cc'"),
        ({"ties": "robst"}, "'robust' or 'textbook'"),
    ],
)
def test_bad_parameters(settings, message):
    with pytest.raises(dq_hb.DefinitionError) as raised:
        HB("revenue", **settings)
    assert message in str(raised.value)
