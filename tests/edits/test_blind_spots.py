"""What cannot be judged in the usual way is judged in another, or is no pass."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb.imputation import Chain
from tests.hosts import each_host
from tests.support import clean_panel, flagged, history

COMPARISONS = [
    dq_hb.HB("revenue", c=20),
    dq_hb.Ratio("revenue", min=0.3, max=3),
    dq_hb.SigmaGap("revenue"),
    dq_hb.Thousand("revenue"),
    dq_hb.Regression("revenue", lag=1, c=20),
    dq_hb.RollingRange("revenue"),
    dq_hb.AdaptiveHB("revenue", c=20),
]


def changed(table, unit, factor=1.0, undecided=False):
    """The table with one unit's revenue multiplied, and perhaps marked as never reviewed."""
    rows = table.id == unit
    table = table.assign(revenue=table.revenue.mask(rows, table.revenue * factor))
    return table.assign(**{"revenue undecided": rows}) if undecided else table


def largest(table):
    return table.id[table.revenue.idxmax()]


@pytest.mark.parametrize("edit", COMPARISONS, ids=lambda edit: edit.kind)
@pytest.mark.parametrize("last", ["blank", "absent", "undecided"])
def test_a_unit_is_judged_by_its_last_trusted_value(edit, last):
    current, earlier = history()
    unit = largest(current)
    earlier[1] = {
        "blank": changed(earlier[1], unit, np.nan),
        "absent": earlier[1][earlier[1].id != unit],
        "undecided": changed(earlier[1], unit, 1000, undecided=True),
    }[last]
    units = edit.run(current, earlier, "id").units.set_index("id")
    assert units.status[unit] == "accepted"
    assert unit in flagged(edit.run(changed(current, unit, 1000), earlier, "id"))


@given(seed=st.integers(0, 3), lag=st.sampled_from([1, 12]), c=st.floats(2, 30))
def test_stand_ins_change_no_other_units_verdict(seed, lag, c):
    current, earlier = history(seed)
    earlier[lag] = earlier[lag].sample(frac=0.8, random_state=seed)
    edit = dq_hb.HB("revenue", lag=lag, c=c)
    alone, helped = (edit.run(current, prior, "id") for prior in (earlier[lag], earlier))
    pd.testing.assert_frame_equal(helped.bounds, alone.bounds)
    judged = alone.units.status != "excluded"
    pd.testing.assert_frame_equal(helped.units[judged], alone.units[judged])
    assert helped.count("excluded") < alone.count("excluded")


def test_last_month_does_not_pass_for_last_year():
    current, prior = clean_panel()
    month, year = dq_hb.HB("revenue"), dq_hb.HB("revenue", lag=12)
    with pytest.warns(dq_hb.UncheckedWarning, match="lag_12: No baseline"):
        result = dq_hb.Suite([month, year]).run(current, prior, "id")
    assert list(result.summary.excluded) == [0, len(current)]
    assert not result.passed
    assert year.run(current, prior, "id").count("excluded") == 0


@each_host
@pytest.mark.parametrize("edit", [dq_hb.HB("revenue", c=30), dq_hb.Range("revenue", min=0)])
def test_a_mostly_blank_column_is_no_pass(host, edit, tmp_path):
    current, prior = clean_panel()
    assert host(edit, current, prior, tmp_path)[0]
    current.loc[40:, "revenue"] = np.nan
    passed, message = host(edit, current, prior, tmp_path)
    assert not passed
    assert "revenue is blank in 360 of the 400 units" in message


def test_a_column_that_was_always_sparse_passes():
    current, prior = clean_panel()
    current.loc[40:, "revenue"] = prior.loc[40:, "revenue"] = np.nan
    assert dq_hb.Suite([dq_hb.HB("revenue", c=100)]).run(current, prior, "id").passed


def test_the_smallest_number_is_flagged():
    current, earlier = history()
    current = current.copy()
    current.loc[current.revenue.idxmax(), "revenue"] = 5e-324
    result = dq_hb.AdaptiveHB("revenue").run(current, earlier, "id")
    assert largest(history()[0]) in flagged(result)


@pytest.mark.parametrize(
    ("factors", "is_flagged"),
    [
        ([1.3], False),
        ([2], True),
        ([2, 2], False),
        ([2, 2, 2], False),
        ([1000, 1000, 1000], True),  # a unit error, however long it lasts
    ],
)
def test_a_level_that_holds_becomes_the_units_own(factors, is_flagged):
    """The unit had these factors in the latest periods, each flagged, and has the last again."""
    current, earlier = history()
    unit = largest(current)
    for lag, factor in enumerate(factors, 1):
        earlier[lag] = changed(earlier[lag], unit, factor, undecided=True)
    for edit in (dq_hb.AdaptiveHB("revenue", season=12, c=8), dq_hb.HB("revenue", c=14)):
        flagged_units = flagged(edit.run(changed(current, unit, factors[0]), earlier, "id"))
        assert (unit in flagged_units) == is_flagged


def test_a_level_that_contradicts_a_related_column_is_not_learnt():
    current, earlier = history()
    unit = largest(current)
    for lag in (1, 2, 3):
        earlier[lag] = changed(earlier[lag], unit, 2, undecided=True)
    edit = dq_hb.AdaptiveHB("revenue", related="sales", season=12)
    assert unit in flagged(edit.run(changed(current, unit, 2), earlier, "id"))


@pytest.mark.parametrize("unset", [False, None, "", "false", "FALSE", 0])
def test_unset_marks_mark_nothing(unset):
    current, prior = clean_panel()
    marked = prior.assign(**{"revenue imputed": unset, "revenue undecided": unset})
    with_blank = current.assign(revenue=current.revenue.mask(current.index == 0))
    assert dq_hb.HB("revenue").run(current, marked, "id").count("excluded") == 0
    filled = Chain(["last_value"], columns="revenue").run(with_blank, marked, key="id").table
    assert filled.revenue[0] == prior.revenue[0]


def test_a_merged_unit_is_no_better_than_its_worst_part():
    prior = pl.DataFrame(
        {
            "id": ["a", "b", "c", "d"],
            "x": [1.0, 2, 3, 4],
            "x imputed": [None, "donor", None, None],
            "x undecided": [False, False, False, True],
        }
    )
    merged = dq_hb.remap(prior, {"b": "a", "d": "c"}, key="id").sort("id")
    assert merged.rows() == [("a", 3, "donor", None), ("c", 7, None, True)]
