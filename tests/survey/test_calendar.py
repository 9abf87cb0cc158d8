import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb.survey import Survey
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
    ("daily", "2020-12-28"): ["2020-12-28", "20201228", "28 Dec 2020", "2020-12-28T23:30-05:00"],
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


@pytest.mark.parametrize("text", ["2021", "2021-10", "Oct 2021", "2021-W40", "2021-02-29"])
def test_what_is_no_day(text):
    with pytest.raises(dq_hb.DataError, match="no daily period"):
        Calendar("daily").parse(text)


def test_days_have_a_weekly_season():
    calendar = Calendar("daily")
    assert calendar.title("2020-12-28") == "Monday 28 December 2020"
    assert calendar.title(calendar.shift("2020-12-28", calendar.season)) == "Monday 4 January 2021"


@pytest.mark.parametrize(
    ("frequency", "text", "period"),
    [
        ("daily", "2021-01-01T04:30:00Z", "2020-12-31"),
        ("daily", "2021-07-01T04:30:00Z", "2021-07-01"),  # an hour later in summer
        ("daily", "2021-01-01 04:30:00.123456+00", "2020-12-31"),
        ("daily", "2021-01-01 04:30:00 UTC", "2020-12-31"),
        ("daily", "31/12/2020 22:30 -0800", "2021-01-01"),
        ("daily", "2021-01-01 00:30:00", "2021-01-01"),
        ("daily", "2021-01-01", "2021-01-01"),
        ("weekly", "2021-01-04T04:30Z", "2020-12-28"),
        ("monthly", "2021-01-01T04:30Z", "2020-12"),
        ("quarterly", "2021-01-01T04:30Z", "2020Q4"),
        ("annual", "2021-01-01T04:30Z", "2020"),
    ],
)
def test_a_time_with_an_offset_is_moved_to_the_surveys_zone(frequency, text, period):
    fields = {"key": "id", "source": {"path": "{period}.csv"}, "suites": "suite.yaml"}
    survey = Survey(
        name="s", frequency=frequency, start="2020-06-15", timezone="America/New_York", **fields
    )
    assert survey.calendar.parse(text) == period


def test_a_time_that_cannot_be_moved_is_refused():
    with pytest.raises(dq_hb.DataError, match="no daily period"):
        Calendar("daily", timezone="Europe/Paris").parse("2021-01-01 25:30Z")


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Sao_Paulo", "Australia/Lord_Howe"])
def test_every_hour_of_a_year_has_the_day_that_polars_gives_it(zone):
    year = (datetime.datetime(2017, 1, 1), datetime.datetime(2018, 1, 1))
    times = pl.datetime_range(*year, "1h", time_zone="UTC", eager=True)
    calendar = Calendar("daily", timezone=zone)
    days = times.dt.convert_time_zone(zone).dt.date().cast(pl.String)
    assert [calendar.parse(text) for text in times.cast(pl.String)] == days.to_list()


def test_day_or_month_first():
    calendar = Calendar("monthly")
    with pytest.raises(dq_hb.DataError, match=r"2021-01 or 2021-02\. Set day_first"):
        calendar.parse("01/02/2021")
    day_first = calendar.day_order(["01/02/2021", "13/02/2021"])
    assert calendar.parse("01/02/2021", day_first) == "2021-02"


@given(
    frequency=st.sampled_from(["daily", "weekly", "monthly", "quarterly", "annual"]),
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
