"""HB against what Banff 3.1.3, univOutl 0.5.0 and vaskify 0.0.5 answer on the same panels."""

import json

import numpy as np
import pandas as pd
import pytest

import dq_hb
from tests.support import shared

PANELS = ["g1_lognormal", "g2_stratified", "g3_zeros_missing_negatives", "g4_unchanged40"]


def run(name, **settings):
    """A panel with the reference answers, and by row: HB's units, its bounds and the positive pairs."""
    data = pd.read_csv(shared(f"reference/hb/{name}.csv"))
    given = json.loads(shared(f"reference/hb/{name}.json").read_text())["hb"]
    edit = dq_hb.HB(
        "value", by="stratum", c=given["c"], c_error=given["c_fti"], ties="textbook", **settings
    )
    prior = data.assign(value=data.prior).sample(frac=1, random_state=0)
    result = edit.run(data.assign(value=data.current), prior, key="unit")
    bounds = data[["stratum"]].merge(result.bounds, how="left")
    return data, result.units, bounds, (data.prior > 0) & (data.current > 0)


def assert_close(actual, reference, rows):
    rows = rows & reference.notna()
    assert rows.sum() > 100
    np.testing.assert_allclose(actual[rows], reference[rows], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", PANELS)
def test_equals_banff(name):
    data, units, bounds, positive = run(name, quantile_method="weibull")
    judged = positive & data.banff_flag.notna()
    assert (units.status == "flagged")[judged].equals((data.banff_flag == 1)[judged])
    assert units.likely_error[judged].equals((data.banff_status == "FTI")[judged])
    assert_close(units.effect, data.banff_effect, judged)
    assert_close(bounds.median_effect, data.banff_m, judged)
    assert_close(bounds.lower_effect, data.banff_excl_bnd_l, judged)
    assert_close(bounds.upper_effect, data.banff_excl_bnd_r, judged)


@pytest.mark.parametrize("name", PANELS)
def test_with_zeros_excluded_it_flags_nothing_that_banff_does_not(name):
    data, units, bounds, _ = run(name, quantile_method="weibull", zeros="exclude")
    fitted = ~bounds.pooled  # Banff does not judge small strata
    assert (units.status == "flagged")[fitted].equals((data.banff_flag == 1)[fitted])


# univOutl lets the negative pairs of g3 into its quantiles.
@pytest.mark.parametrize("name", [name for name in PANELS if "g3" not in name])
def test_equals_univoutl(name):
    data, units, bounds, positive = run(name, min_units=1)
    judged = positive & data.univoutl_flag.notna()
    assert (units.status == "flagged")[judged].equals((data.univoutl_flag == 1)[judged])
    assert_close(units.effect, data.univoutl_effect, judged)
    assert_close(bounds.lower_effect, data.univoutl_lo, judged)
    assert_close(bounds.upper_effect, data.univoutl_hi, judged)


def test_the_lower_limit_equals_vaskifys_where_the_value_fell():
    # vaskify holds the magnitude fixed, which is exact only while the reference is the larger.
    data, units, _, positive = run("g1_lognormal")
    assert_close(units.lower / units.reference, data.vaskify_ratio_lo, positive & (units.ratio < 1))
