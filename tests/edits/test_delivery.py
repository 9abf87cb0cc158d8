import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from benchmarks.accidents import DELIVERIES, Period
from tests.hosts import each_host
from tests.support import clean_panel, history

FIGURES = ["revenue", "sales", "customers"]
DELIVERY = dq_hb.Delivery(FIGURES, season=12)
# What the failure says about each accident.
MESSAGES = {
    "the last period's file again": "was that period sent again?",
    "cut at 70%": "no row",
    "a column 60% blank": "blank",
    "two columns swapped": "were columns swapped?",
    "values one row off their keys": "still line up with their units?",
    "35% of units in another unit of measure": "about 1,000 times the expected",
    "every amount doubled": "times that of the prior period",
}


def spoilt(accident, current, prior, figures=FIGURES):
    period = Period(pl.from_pandas(current), pl.from_pandas(prior), figures)
    return DELIVERIES[accident](period).to_pandas()


@pytest.mark.parametrize("periods", [1, 3, 25])
@pytest.mark.parametrize("accident", DELIVERIES)
def test_each_accident_is_stopped_and_named(accident, periods):
    current, earlier = history()
    earlier = {lag: table for lag, table in earlier.items() if lag <= periods}
    assert DELIVERY.run(current, earlier, "id").failure is None
    result = DELIVERY.run(spoilt(accident, current, earlier[1]), earlier, "id")
    assert MESSAGES[accident] in result.failure
    assert result.flags.empty


@given(seed=st.integers(0, 5), back=st.integers(0, 24))
def test_clean_months_pass_with_any_length_of_history(seed, back):
    assert DELIVERY.run(*history(seed, back), "id").failure is None


@given(seed=st.integers(0, 1000), accident=st.sampled_from(list(DELIVERIES)))
def test_the_order_of_rows_does_not_matter(seed, accident):
    current, prior = clean_panel(seed=seed)
    current = spoilt(accident, current, prior, FIGURES[:2])
    edit = dq_hb.Delivery(FIGURES[:2])
    shuffled = [table.sample(frac=1, random_state=seed) for table in (current, prior)]
    failure = edit.run(current, prior, "id").failure
    assert failure is not None
    assert edit.run(*shuffled, "id").failure == failure


def test_it_says_who_drives_a_loss():
    current, prior = clean_panel()
    largest = prior.nlargest(12, "revenue")
    failure = dq_hb.Delivery("revenue").run(current.drop(index=largest.index), prior, "id").failure
    share = largest.revenue.sum() / prior.revenue.sum()
    assert failure.startswith(f"{share:.0%} of the revenue of the prior period has no row")
    assert failure.endswith(f"the largest such unit is {largest.id.iloc[0]}.")


@pytest.mark.parametrize("factor", [1000, 0, -1, np.nan])
def test_a_fault_in_one_giant_is_left_to_the_other_edits(factor):
    current, earlier = history()
    current = current.copy()
    current.loc[current.revenue.idxmax(), "revenue"] *= factor
    assert DELIVERY.run(current, earlier, "id").failure is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(revenue=0.0), "zero"),
        (lambda table: table.assign(revenue=-table.revenue), "changed sign"),
        (lambda table: table.assign(revenue=table.revenue / 1000), "0.001"),
        (
            lambda table: table.assign(id=table.id.mask(table.id % 5 < 2, table.id + 5000)),
            "are new",
        ),
        (lambda table: table[:0], "100% of the"),
        (lambda table: history(back=12)[0], "sent again"),
    ],
)
def test_other_accidents(change, message):
    current, earlier = history()
    assert message in DELIVERY.run(change(current), earlier, "id").failure


def test_a_peak_that_comes_each_year_is_expected():
    base, _ = clean_panel()
    rng = np.random.default_rng(0)

    def month(*, peak):
        level = 2 if peak else 1
        return base.assign(revenue=base.revenue * rng.lognormal(0, 0.03, len(base)) * level)

    edit = dq_hb.Delivery("revenue", season=12)
    seasonal = {lag: month(peak=lag % 12 == 0) for lag in range(1, 26)}
    assert edit.run(month(peak=True), seasonal, "id").failure is None
    assert edit.run(month(peak=True), {lag: month(peak=False) for lag in seasonal}, "id").failure


def test_a_column_that_seldom_changes_is_no_repeat():
    current, earlier = history()
    tables = {lag: table.assign(plants=table.id % 7 + 1) for lag, table in earlier.items()}
    edit = dq_hb.Delivery(["revenue", "plants"])
    for prior in (tables, tables[1]):
        assert edit.run(current.assign(plants=current.id % 7 + 1), prior, "id").failure is None


@pytest.mark.parametrize("kind", [object, str])
def test_numbers_that_are_held_as_objects_or_text_are_judged_too(kind):
    current, prior = (table.astype({"revenue": kind}) for table in clean_panel())
    edit = dq_hb.Delivery("revenue")
    assert edit.run(current, prior, "id").failure is None
    assert "sent again" in edit.run(prior, prior, "id").failure


def test_with_no_earlier_period_it_is_no_pass():
    with pytest.warns(dq_hb.UncheckedWarning, match="No baseline"):
        assert not dq_hb.Suite([DELIVERY]).run(history()[0], key="id").passed


def test_it_is_a_hard_edit_of_the_whole_table(tmp_path):
    dq_hb.Suite([DELIVERY]).save(tmp_path / "suite.yaml")
    [check] = dq_hb.Suite.load(tmp_path / "suite.yaml").checks.values()
    assert (check.edit, check.hard) == (DELIVERY, True)
    with pytest.raises(dq_hb.DefinitionError, match="takes no row_condition"):
        dq_hb.Check(
            DELIVERY, row_condition={"type": "nullity", "column": {"name": "x"}, "is_null": True}
        )


@each_host
def test_every_host_stops_it_and_says_why(host, tmp_path):
    current, prior = clean_panel()
    edit = dq_hb.Delivery(["revenue", "sales"])
    assert host(edit, current, prior, tmp_path)[0]
    passed, message = host(edit, current[:200], prior, tmp_path)
    assert not passed
    assert "has no row" in message or "have no row" in message


@each_host
def test_every_host_flags_a_large_blank(host, tmp_path):
    current, prior = clean_panel()
    edit = dq_hb.Response("revenue")
    assert host(edit, current, prior, tmp_path)[0]
    blank = pd.Series(current.index == prior.revenue.idxmax())
    assert not host(edit, current.assign(revenue=current.revenue.mask(blank)), prior, tmp_path)[0]
