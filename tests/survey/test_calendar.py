import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb.survey.calendar import Calendar
from tests import support  # noqa: F401 (seeds hypothesis)

SPELLINGS = {
    ("monthly", "2021-10"): [
        *("2021-10", "Oct 2021", "202110", "october 2021", "2021 Oct", "10/2021", "2021M10"),
        *("Oct-21", "2021_10", "2021-10-31", "20211031", "31/10/2021", "10/31/21", "10.10.2021"),
        *("1st Oct 2021", "October 5, 2021", "05-Oct-21"),
        *("2021-10-01 00:00:00", "2021-10-01T09:30"),
    ],
    ("quarterly", "2021Q4"): ["2021Q4", "Q4 2021", "2021-q4", "4Q2021", "2021-11", "2021-12-31"],
    ("annual", "2021"): ["2021", 2021, "FY2021", "2021-22", "2021/2022", "31 Dec 2021"],
    ("weekly", "2021-10-04"): ["2021-10-04", "2021-10-10", "2021-W40", "week 40 2021"],
}


@pytest.mark.parametrize(
    ("frequency", "period", "text"),
    [
        (frequency, period, text)
        for (frequency, period), texts in SPELLINGS.items()
        for text in texts
    ],
)
def test_spellings(frequency, period, text):
    assert Calendar(frequency).parse(text) == period


@pytest.mark.parametrize("text", ["2021", "2021Q4", "2021-13", "Octember 2021", "", "2021_rv"])
def test_what_is_no_month(text):
    with pytest.raises(dq_hb.DataError, match="no monthly period"):
        Calendar("monthly").parse(text)


def test_day_or_month_first():
    calendar = Calendar("monthly")
    with pytest.raises(dq_hb.DataError, match=r"2021-01 or 2021-02\. Set day_first"):
        calendar.parse("01/02/2021")
    day_first = calendar.day_order(["01/02/2021", "13/02/2021"])
    assert calendar.parse("01/02/2021", day_first) == "2021-02"


@given(
    frequency=st.sampled_from(["weekly", "monthly", "quarterly", "annual"]),
    day=st.dates(datetime.date(1950, 1, 1), datetime.date(2090, 1, 1)),
    weekday=st.integers(0, 6),
    steps=st.integers(1, 60),
)
def test_periods_tile_time_and_sort_by_it(frequency, day, weekday, steps):
    calendar = Calendar(frequency, weekday)
    period = calendar.containing(day)
    assert calendar.parse(period) == period
    assert calendar.first_day(period) <= day < calendar.first_day(calendar.shift(period, 1))
    later = calendar.shift(period, steps)
    assert period < later
    assert calendar.shift(later, -steps) == period
