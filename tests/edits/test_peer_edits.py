"""The sigma-gap, quartile, thousand and accumulation edits."""

import numpy as np
import pandas as pd
import pytest

import dq_hb
from tests.support import clean_panel, flagged, shared


def test_sigma_gap_equals_banff_on_ratios():
    data = pd.read_csv(shared("reference/hb/g1_lognormal.csv"))
    edit = dq_hb.SigmaGap("value", by="stratum", beta=0.25, beta_error=3)
    units = edit.run(data.assign(value=data.current), data.assign(value=data.prior), "unit").units
    assert (units.status == "flagged").equals(data.banffsg_status.notna())
    assert units.likely_error.equals(data.banffsg_status == "FTI")
    assert 0 < units.likely_error.sum() < (units.status == "flagged").sum()


# The rows that Banff 3.1.3 marks FTE and FTI in this table.
@pytest.mark.parametrize(
    ("edit", "exclude", "impute"),
    [
        (dq_hb.SigmaGap("x", lag=0, by="s", beta=0.8, beta_error=2), [1, 4, 9, 13, 14, 48, 55, 60, 93, 103, 140, 183, 193, 196, 205, 231], [12, 17, 31, 65, 102, 122, 176]),
        (dq_hb.SigmaGap("x", lag=0, by="s", beta=0.8, beta_error=2, start=0.9), [1, 4, 9, 13, 14, 48, 55, 93, 102, 140, 183, 196, 205, 231], [122, 176]),
        (dq_hb.Quartile("x", by="s", c=3, c_error=5, quantile_method="weibull"), [1, 4, 9, 48, 55, 102, 140, 176, 183, 205, 231], [122, 196]),
    ],
)  # fmt: skip
def test_one_period_equals_banff(edit, exclude, impute):
    rng = np.random.RandomState(0)
    table = pd.DataFrame({"s": rng.randint(8, size=240), "x": rng.lognormal(5, 0.6, 240)})
    flags = edit.run(table).flags.sort_index()
    assert list(flags.index[~flags.likely_error]) == exclude
    assert list(flags.index[flags.likely_error]) == impute


@pytest.mark.parametrize(
    "edit", [dq_hb.SigmaGap("revenue", by="state"), dq_hb.Quartile("revenue", by="state", c=500)]
)
def test_a_small_stratum_takes_the_whole_surveys_limits(edit):
    current, prior = clean_panel()
    current.loc[:2, "state"] = "AK"
    current.loc[0, "revenue"] *= 1e6
    result = edit.run(current, prior, key="id")
    assert "U0000" in flagged(result)
    assert "1 stratum (AK)" in result.summary.notes[0]
    with pytest.warns(dq_hb.UncheckedWarning, match="Too few"):
        edit.run(current[:5], prior[:5], key="id")


def test_sigma_gap_bears_ties_and_edits_one_side():
    current, prior = clean_panel(noise=0.01)
    current.loc[100:, "revenue"] = prior.revenue
    current.loc[:1, "revenue"] *= [10, 0.1]
    assert flagged(dq_hb.SigmaGap("revenue").run(current, prior, key="id")) == ["U0000", "U0001"]
    assert flagged(dq_hb.SigmaGap("revenue", side="lower").run(current, prior, "id")) == ["U0001"]


@pytest.mark.parametrize("against", [None, "sales"])
def test_thousand_flags_only_the_wrong_unit_of_measure(against):
    current, prior = clean_panel()
    current.loc[:4, "revenue"] *= [1000, 0.001, 100, 0.01, 0]
    result = dq_hb.Thousand("revenue", against).run(current, prior, key="id")
    assert result.flags.sort_index().unit_error.to_dict() == {0: 1000, 1: 0.001}
    assert result.units.reason[4] == "zero"


def test_accumulation_allows_for_the_trend_unless_told_not_to():
    current, prior = clean_panel()
    current["revenue"] *= 1.6
    current.loc[0, "revenue"] += prior.revenue[0]
    assert flagged(dq_hb.Accumulation("revenue").run(current, prior, key="id")) == ["U0000"]
    plain = dq_hb.Accumulation("revenue", trend=False).run(current, prior, key="id")
    assert (plain.units.status == "flagged").equals(current.revenue > 1.5 * prior.revenue)
