"""What the desk proposes for a unit's values, and how it draws their history."""

import pytest

import dq_hb
from dq_hb.explorer.desk.history_chart import history_chart
from dq_hb.explorer.desk.open_period import OpenPeriod
from dq_hb.explorer.desk.unit_values import Proposal, unit_values
from dq_hb.survey.review.typed_numbers import plain_spelling
from tests.surveys import SOFT, Office, responses

PRICE = dq_hb.Ratio("revenue", against="sales", min=0.05, max=0.2)
VOLUME = dq_hb.Ratio("sales", against="revenue", min=5, max=20)


def values_of(folder, checks, **errors):
    office = Office(folder, checks)
    january = office.deliver("2024-01")
    office.cli("cut-off", "2024-01", "--keep", "0", "--note", "the first month")
    office.cli("finalise", "2024-01")
    office.deliver("2024-02", **errors)
    values = unit_values(OpenPeriod.of(office.review("2024-02")), 1)
    return january.iloc[1], {value.column: value for value in values}


def test_a_unit_error_is_undone_exactly(tmp_path):
    _, values = values_of(tmp_path, [PRICE, SOFT], U01=1000)
    assert values["revenue"].proposal.value == pytest.approx(
        responses("2024-02").revenue[1], abs=0.01
    )
    assert values["sales"].proposal is None


@pytest.mark.parametrize("checks", [[VOLUME], [PRICE, VOLUME]])
def test_of_two_values_that_disagree_the_steady_one_gets_no_proposal(tmp_path, checks):
    _, values = values_of(tmp_path, checks, U01=1000)
    assert values["sales"].is_open
    assert values["sales"].proposal is None
    assert bool(values["revenue"].proposal) == (PRICE in checks)


@pytest.mark.parametrize("tolerance", [0, 0.002])
def test_a_value_that_breaks_a_balance_is_proposed_to_the_last_digit(tmp_path, tolerance):
    office = Office(tmp_path, [dq_hb.Rules("revenue + sales == total", tolerance=tolerance), SOFT])
    for period in ("2024-01", "2024-02"):
        table = responses(period).eval("total = revenue + sales").round(2)
        right = table.revenue[1]
        table.loc[1, "revenue"] *= 3 if period == "2024-02" else 1
        office.deliver(period, table)
        office.cli("finalise", period)
    first = unit_values(OpenPeriod.of(office.review("2024-02")), 1)[0]
    assert (first.column, first.proposal) == ("revenue", (right, "as the rules need"))


def test_the_chart_shows_a_range_that_lies_beyond_every_value(tmp_path):
    _, values = values_of(tmp_path, [dq_hb.Range("revenue", min=1e5, max=2e5)])
    assert max(history_chart(values["revenue"], "February 2024").ticks.values()) == 1e5


@pytest.mark.parametrize("decimal", [".", ",", None])
@pytest.mark.parametrize("value", [8.125, 8.2, 8200.0, -0.125, 11498.676, 1e-7, 3e20])
def test_a_proposal_reads_the_same_by_any_files_conventions(value, decimal):
    assert float(plain_spelling(Proposal(value, "").spelt, decimal)) == value
