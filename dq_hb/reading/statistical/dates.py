"""Dates and times, which these files hold as numbers that only a display format marks.

pyreadstat would leave months, quarters and weeks as counts, and those are often a survey's periods.
"""

import re
from collections.abc import Callable
from datetime import date, datetime
from functools import partial

import polars as pl

# Turns an expression of numbers into one of what they stand for.
_Conversion = Callable[[pl.Expr], pl.Expr]
# By a pattern for the start of a display format, its conversion. The first that fits is used.
Formats = dict[str, _Conversion]

# SAS and Stata count from this year, and SPSS from the first day of the Gregorian calendar.
_FIRST_YEAR = 1960
_EPOCH = datetime(_FIRST_YEAR, 1, 1)
_SPSS_EPOCH = datetime(1582, 10, 14)
_DAY_SECONDS = 86_400
_STATA_WEEKS_A_YEAR = 52
# No date is this many of any unit from the epoch, and arithmetic on it could overflow.
_MOST_SECONDS = (date.max - date.min).total_seconds()


def _moment(seconds: pl.Expr, epoch: datetime = _EPOCH) -> pl.Expr:
    milliseconds = (pl.when(seconds.abs() < _MOST_SECONDS).then(seconds) * 1000).round()
    return pl.lit(epoch) + pl.duration(milliseconds=milliseconds.cast(pl.Int64), time_unit="us")


def _day(days: pl.Expr) -> pl.Expr:
    return _moment(days * _DAY_SECONDS).dt.date()


def _first_of_month(months: pl.Expr) -> pl.Expr:
    months = pl.when(months.abs() < 12 * _FIRST_YEAR).then(months).cast(pl.Int64)
    return pl.date(_FIRST_YEAR + months // 12, months % 12 + 1, 1)


def _first_of_week(weeks: pl.Expr) -> pl.Expr:
    new_year = _first_of_month(weeks // _STATA_WEEKS_A_YEAR * 12)
    return new_year + pl.duration(weeks=(weeks % _STATA_WEEKS_A_YEAR).cast(pl.Int64))


def _clock(seconds: pl.Expr) -> pl.Expr:
    """Text such as 08:30:00. The same formats show durations, so the hours may pass 24."""
    whole = seconds.abs().round().cast(pl.Int64, strict=False)
    parts = [
        part.cast(pl.String).str.zfill(2) for part in (whole // 3600, whole // 60 % 60, whole % 60)
    ]
    sign = pl.when(seconds < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return sign + pl.concat_str(parts, separator=":")


SAS: Formats = {
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQ)|NLDATM|([BE]|IS)8601D[NTZ]": _moment,
    r"TIME|HHMM|TOD|NLTIM|([BE]|IS)8601TM": _clock,
    r"(DATE|DDMMYY|MMDDYY|MMYY|MONYY|YYMM|YYMON|YYQ|YEAR|WEEK(DAT|[UVW])|WORDDAT|JULIAN|NLDATE"
    r"|EURDF(DD|DE|MY|WDX|WKX)|([BE]|IS)8601DA)": _day,
}
STATA: Formats = {
    r"%-?t[cC](HH|Hh|hH|hh)[^DdNnYy]*$": lambda milliseconds: _clock(
        milliseconds / 1000 % _DAY_SECONDS
    ),
    r"%-?t[cC]": lambda milliseconds: _moment(milliseconds / 1000),
    r"%-?t?d": _day,
    r"%-?tw": _first_of_week,
    r"%-?tm": _first_of_month,
    r"%-?tq": lambda quarters: _first_of_month(quarters * 3),
    r"%-?th": lambda halves: _first_of_month(halves * 6),
}
SPSS: Formats = {
    r"DATETIME|YMDHMS": partial(_moment, epoch=_SPSS_EPOCH),
    r"[AEJS]?DATE|MOYR|QYR|WKYR": lambda seconds: _moment(seconds, _SPSS_EPOCH).dt.date(),
    r"[DM]?TIME": _clock,
}


def as_displayed(numbers: pl.Series, display_format: str, formats: Formats) -> pl.Series:
    """The dates or times that a column's format makes of it, or else the column as it is.

    A month, a quarter or a week is its first day. So that no value is lost, a column that has a
    number which no date could be stays numbers.
    """
    for pattern, convert in formats.items():
        if re.match(pattern, display_format):
            converted = numbers.to_frame().select(convert(pl.first())).to_series()
            is_whole = converted.null_count() == numbers.null_count()
            return converted.alias(numbers.name) if is_whole else numbers
    return numbers
