"""A survey's calendar, and periods as people spell them."""

import datetime
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

from dq_hb.errors import DataError

Frequency = Literal["daily", "weekly", "monthly", "quarterly", "annual"]

_DAYS_IN = {"daily": 1, "weekly": 7}
_MONTHS_IN = {"monthly": 1, "quarterly": 3, "annual": 12}
_PERIODS_IN_SEASON = {"daily": 7, "weekly": 52, "monthly": 12, "quarterly": 4}
_MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_EXAMPLES = {
    "daily": "2021-10-04",
    "weekly": "2021-10-04 or 2021-W40",
    "monthly": "2021-10 or Oct 2021",
    "quarterly": "2021Q4",
    "annual": "2021",
}
# A time of day, the FY of a financial year, and the ending of 1st or 4th.
_DECORATION = re.compile(r"[ t]\d\d?:\d\d.*$|^fy|(?<=\d)(st|nd|rd|th)\b")
# A time of day that ends in its offset, as in 23:30Z, 23:30:00 UTC or 23:30:00-05:00.
_TIME_WITH_OFFSET = re.compile(r"[ T](\d\d?:\d\d.*(?:Z|UTC|[+-]\d\d(?::?\d\d)?))$")
_PREFIX_SHAPES = {"q": "q", "quarter": "q", "w": "w", "week": "w", "m": "m"}
# A number outside this range is taken for a code, and not for a year.
_YEARS = range(1800, 2200)
# As in POSIX, 69 is 1969 and 68 is 2068.
_FIRST_SHORT_YEAR = 69


@dataclass(frozen=True)
class Calendar:
    """The periods of a survey, and their names.

    A period is named 2021, 2021Q4, 2021-10 or 2021-10-04. A week goes by its first day. Names sort
    by time.

    Attributes:
        frequency: How long a period is.
        weekday: The day on which weeks start, from 0 for Monday.
        timezone: The zone, such as "Europe/Paris", to which a time that has an offset is moved
            before its period is taken. Without one, a date counts as it is written.
    """

    frequency: Frequency
    weekday: int = 0
    timezone: str | None = None

    @property
    def season(self) -> int | None:
        """How many periods make a week if they are days, or else a year if more than one does."""
        return _PERIODS_IN_SEASON.get(self.frequency)

    def parse(self, text: object, day_first: bool | None = None) -> str:
        """The period that some text names, or that contains the date that it names.

        Args:
            text: A period or a date, such as "Oct 2021", "2021Q4" or "31/10/2021".
            day_first: Whether 01/02/2021 is in February. It is needed only where that matters.

        Raises:
            DataError: If the text names no period of this frequency, or may name two.
        """
        orders = [True, False] if day_first is None else [day_first]
        days = [self.day(str(text), order) for order in orders]
        periods = sorted({self.containing(day) for day in days if day})
        if not periods:
            example = _EXAMPLES[self.frequency]
            raise DataError(f"{str(text)!r} is no {self.frequency} period. Write it as {example}.")
        if len(periods) > 1:
            raise DataError(
                f"{text!r} may be in {' or '.join(periods)}. Set day_first to true or false."
            )
        return periods[0]

    def names_period(self, text: str) -> bool:
        """Whether the text is a period or a date, with either the day or the month first."""
        return bool(self.day(text, day_first=True) or self.day(text, day_first=False))

    def day_order(self, texts: Iterable[str]) -> bool | None:
        """Whether the day comes first, if some of the dates can be read in only one way."""
        proven = set()
        for text in texts:
            fits_day_first = self.day(text, day_first=True) is not None
            fits_month_first = self.day(text, day_first=False) is not None
            if fits_day_first != fits_month_first:
                proven.add(fits_day_first)
        return proven.pop() if len(proven) == 1 else None

    def containing(self, day: datetime.date) -> str:
        """The period in which a day lies."""
        match self.frequency:
            case "daily":
                return f"{day:%Y-%m-%d}"
            case "weekly":
                days_into_week = (day.weekday() - self.weekday) % 7
                return str(day - datetime.timedelta(days_into_week))
            case "monthly":
                return f"{day:%Y-%m}"
            case "quarterly":
                return f"{day.year}Q{(day.month + 2) // 3}"
        return str(day.year)

    def first_day(self, period: str) -> datetime.date:
        """The day on which a period starts. The period must be named as `parse` names it."""
        if self.frequency == "quarterly":
            year, quarter = map(int, period.split("Q"))
            return datetime.date(year, 3 * quarter - 2, 1)
        year, month, day, *_ = (*map(int, period.split("-")), 1, 1)
        return datetime.date(year, month, day)

    def shift(self, period: str, steps: int) -> str:
        """The period that is so many steps later or, if `steps` is negative, earlier."""
        day = self.first_day(period)
        try:
            if self.frequency in _DAYS_IN:
                return self.containing(day + datetime.timedelta(steps * _DAYS_IN[self.frequency]))
            years, month_index = divmod(day.month - 1 + steps * _MONTHS_IN[self.frequency], 12)
            return self.containing(datetime.date(day.year + years, month_index + 1, 1))
        except (ValueError, OverflowError):
            raise DataError(f"no period lies {abs(steps):,} steps away from {period}") from None

    def title(self, period: str) -> str:
        """The period as a sentence would name it, such as "October 2021"."""
        day = self.first_day(period)
        month = f"{_MONTH_NAMES[day.month - 1]} {day.year}"
        if self.frequency == "daily":
            return f"{_DAY_NAMES[day.weekday()]} {day.day} {month}"
        if self.frequency == "weekly":
            return f"the week of {day.day} {month}"
        return month if self.frequency == "monthly" else period

    def day(self, text: str, day_first: bool) -> datetime.date | None:
        """A day in the period that the text names, or None if it names none of this frequency."""
        shape, numbers = _shape_and_numbers(text)
        try:
            if date := _date(shape, numbers, day_first):
                day: datetime.date | None = self._local_date(date, text)
            else:
                day = self._start_of_period(shape, numbers)
        except ValueError:  # such as a thirteenth month
            return None
        # A zone, or the start of its week, can take a day into a year that is not read as one.
        return day if day and int(self.containing(day)[:4]) in _YEARS else None

    def _local_date(self, date: datetime.date, text: str) -> datetime.date:
        """The date in the calendar's zone, if the text goes on to a time that has an offset."""
        written = _TIME_WITH_OFFSET.search(text.strip().upper())
        if not (self.timezone and written):
            return date
        time = datetime.time.fromisoformat(written[1].replace(" ", "").replace("UTC", "Z"))
        return datetime.datetime.combine(date, time).astimezone(ZoneInfo(self.timezone)).date()

    def _start_of_period(self, shape: str, numbers: Sequence[int]) -> datetime.date | None:
        """The first day of a week, month, quarter or year that lies within one period."""
        is_weekly = self.frequency == "weekly"
        is_annual = self.frequency == "annual"
        holds_months = self.frequency in _MONTHS_IN
        holds_quarters = self.frequency in ("quarterly", "annual")
        match shape, numbers:
            case ("YwN", [year, week]) | ("wNY", [week, year]) if is_weekly:
                return datetime.date.fromisocalendar(year, week, self.weekday + 1)
            case "YN" | "YY", [year, end] if is_annual and end % 100 == (year + 1) % 100:
                return datetime.date(year, 1, 1)  # a year such as 2021-22
            case ("YN" | "YM" | "YmN", [year, month]) | ("NY" | "MY" | "MN", [month, year]):
                return datetime.date(_full_year(year), month, 1) if holds_months else None
            case ("YqN", [year, quarter]) | ("qNY" | "NqY", [quarter, year]) if holds_quarters:
                return datetime.date(year, 3 * quarter - 2, 1)
            case "Y", [year] if is_annual:
                return datetime.date(year, 1, 1)
        return None


# Listing a source asks several times about each file's name. There is room for 40 years of days.
@lru_cache(maxsize=15_000)
def _shape_and_numbers(text: str) -> tuple[str, tuple[int, ...]]:
    """The `_shape` of each word of a period or a date, and its years, months and days."""
    words = _words(text)
    numbers = [_month_number(word) or int(word) for word in words if _shape(word) in "YNM"]
    return "".join(map(_shape, words)), tuple(numbers)


def _words(text: str) -> list[str]:
    """The words and numbers of a period or a date. 202110 and 20211031 are taken apart."""
    text = _DECORATION.sub("", text.strip().lower())
    words = re.findall(r"[^\W\d]+|\d+", text.replace("_", " "))
    if len(words) == 1 and len(text) in (6, 8) and text.isdigit():
        return [text[:4], *re.findall("..", text[4:])]
    return words


def _shape(word: str) -> str:
    """Y for a year, N for a small number, M for a month's name, q, w or m for a prefix, or "?".

    The shape of "Oct 2021" is thus MY, and that of "2021-W40" is YwN.
    """
    if word.isascii() and word.isdigit():
        if len(word) <= 2:
            return "N"
        return "Y" if len(word) == 4 and int(word) in _YEARS else "?"
    if _month_number(word):
        return "M"
    return _PREFIX_SHAPES.get(word, "?")


def _date(shape: str, numbers: Sequence[int], day_first: bool) -> datetime.date | None:
    """The date, if the shape has a day, a month and a year."""
    match shape, numbers:
        case ("YNN" | "YMN", [year, month, day]) | ("NMY", [day, month, year]):
            return datetime.date(year, month, day)
        case "MNY", [month, day, year]:
            return datetime.date(year, month, day)
        case "NNY" | "NNN", [month, day, year] if not day_first:
            return datetime.date(_full_year(year), month, day)
        case "NNY" | "NNN" | "NMN", [day, month, year]:
            return datetime.date(_full_year(year), month, day)
    return None


def _month_number(word: str) -> int | None:
    """The month whose name begins with a word of three letters or more."""
    if len(word) >= 3:
        for number, name in enumerate(_MONTH_NAMES, 1):
            if name.lower().startswith(word):
                return number
    return None


def _full_year(year: int) -> int:
    if year > 99:
        return year
    return year + (1900 if year >= _FIRST_SHORT_YEAR else 2000)
