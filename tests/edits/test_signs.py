"""No edit that compares with a reference passes over a wrong sign or a wrong negative value."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb import HB
from dq_hb.evaluation.workload import stretches
from tests.support import clean_panel

EDITS = [
    HB("revenue", c=10),
    HB("revenue", by="state", c=(10, 20), c_error=40, zeros="large"),
    dq_hb.MeanHB("revenue", weight="sales", c=10),
    dq_hb.Ratio("revenue"),
    dq_hb.Ratio("revenue", min=0.5, max=2),
    dq_hb.Ratio("revenue", max=2),
    dq_hb.Regression("revenue", lag=1, c=10),
    dq_hb.SigmaGap("revenue", beta_error=3),
    dq_hb.Thousand("revenue"),
    dq_hb.Accumulation("revenue"),
]
each_edit = pytest.mark.parametrize("edit", EDITS, ids=repr)
amounts = st.builds(
    lambda sign, digits: sign * 10.0**digits, st.sampled_from([-1, 0, 1]), st.floats(-4, 8)
)
some_pairs = st.lists(st.tuples(amounts, amounts), min_size=1, max_size=8)


def run(edit, pairs):
    """The result on a clean panel whose first units have these (reference, value) pairs."""
    current, prior = clean_panel(100)
    prior.loc[: len(pairs) - 1, "revenue"] = [reference for reference, _ in pairs]
    current.loc[: len(pairs) - 1, "revenue"] = [value for _, value in pairs]
    current.loc[: len(pairs) - 1, "state"] = "CA"
    return edit.run(current, prior, key="id")


def reasons(edit, pairs):
    return list(run(edit, pairs).units.reason[: len(pairs)].fillna("-"))


@each_edit
def test_wrong_signs_and_wrong_negative_values_are_flagged(edit):
    pairs = [(5000, -5000), (-5000, 5000), (-100, -5e6), (-100, -101), (-100, -1e5)]
    assert reasons(edit, pairs) == ["changed_sign", "changed_sign", "low", "-", "low"]
    units = run(edit, pairs).units
    assert list(units.value[:5]) == [value for _, value in pairs]
    assert units.unit_error[4] == 1000


@each_edit
@given(pairs=some_pairs)
def test_limits_and_scores_agree_with_the_verdicts(edit, pairs):
    units = run(edit, pairs).units.query("status != 'excluded'")
    assert (units.score > 1).equals(units.status == "flagged")
    assert units.value.between(units.lower, units.upper).equals(units.status == "accepted")


@pytest.mark.parametrize("edit", [edit for edit in EDITS if edit.kind != "mean_hb"], ids=repr)
def test_negative_pairs_stay_out_of_the_fit(edit):
    bounds = run(edit, [(-100, -150)] * 30 + [(100, -100)] * 10).bounds
    pd.testing.assert_frame_equal(bounds, run(edit, [(np.nan, np.nan)] * 40).bounds)


@pytest.mark.parametrize("edit", [edit for edit in EDITS if edit.kind != "mean_hb"], ids=repr)
@given(reference=st.floats(1, 1e6), ratio=st.floats(1e-4, 1e4))
def test_a_negative_pair_is_the_mirror_image_of_a_positive_one(edit, reference, ratio):
    value = reference * ratio
    units = run(edit, [(reference, value), (-reference, -value)]).units.fillna({"reason": "-"})
    positive = units.iloc[0]
    negative = units.iloc[1]
    assert negative.reason == {"low": "high", "high": "low", "-": "-"}[positive.reason]
    np.testing.assert_allclose(
        [negative.score, -negative.upper, -negative.lower, -negative.expected],
        [positive.score, positive.lower, positive.upper, positive.expected],
    )


@pytest.mark.parametrize(
    ("zeros", "expected"),
    [
        ("flag", ["changed_sign", "changed_sign", "fell_to_zero", "rose_from_zero", "-", "low"]),
        ("large", ["changed_sign", "-", "fell_to_zero", "rose_from_zero", "-", "low"]),
        ("exclude", ["negative"] * 6),
    ],
)
def test_the_zeros_setting_covers_signs(zeros, expected):
    pairs = [(5000, -5000), (-0.01, 0.01), (-5000, 0), (0, -5000), (-100, -101), (-100, -5e6)]
    assert reasons(HB("revenue", zeros=zeros), pairs) == expected


@pytest.mark.parametrize("side", ["both", "lower", "upper"])
def test_a_change_of_sign_scores_as_a_fall_to_zero_on_any_side(side):
    fall = run(HB("revenue"), [(5000, 0), (5000, 0)]).units.score[0]
    units = run(HB("revenue", side=side, zeros="large"), [(5000, -10), (-10, 5000)]).units[:2]
    assert list(units.reason) == ["changed_sign"] * 2
    assert list(units.score) == pytest.approx([fall, fall])


@given(pairs=some_pairs, zeros=st.sampled_from(["flag", "large"]), factor=st.floats(0.3, 100))
def test_one_run_tells_the_flags_at_any_c(pairs, zeros, factor):
    foreseen = stretches(run(HB("revenue", zeros=zeros), pairs)) > factor
    actual = run(HB("revenue", zeros=zeros, c=4 * factor), pairs).is_flagged()
    np.testing.assert_array_equal(foreseen, actual)


@pytest.mark.parametrize("settings", [{"min": -1, "max": 1}, {"max": 1}])
def test_fixed_limits_may_allow_a_negative_ratio(settings):
    table = pd.DataFrame({"profit": [-5, 5, -50], "sales": [10, -10, -10]})
    result = dq_hb.Ratio("profit", against="sales", **settings).run(table)
    assert list(result.units.reason.fillna("-")) == ["-", "-", "low"]


def test_a_regression_expects_the_sign_of_the_earlier_value():
    current, prior = clean_panel()
    current.loc[[0, 1], "sales"] *= -1
    current.loc[[1, 2], "revenue"] *= -1
    prior.loc[2, "revenue"] *= -1
    units = dq_hb.Regression("revenue", "sales", 1, c=40).run(current, prior, key="id").units
    assert list(units.reason[:3].fillna("-")) == ["-", "changed_sign", "-"]


@pytest.mark.parametrize(
    "edit",
    [HB("revenue"), dq_hb.SigmaGap("revenue"), dq_hb.Thousand("revenue", against="sales")],
    ids=repr,
)
def test_a_column_with_no_positive_pair_is_no_pass(edit):
    current, prior = clean_panel()
    for table in (current, prior):
        table[["revenue", "sales"]] *= -1
    with pytest.warns(dq_hb.UncheckedWarning, match="Too few"):
        edit.run(current, prior, key="id")
