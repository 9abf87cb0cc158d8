"""A survey's calendar, and periods as people spell them."""

import datetime
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from dq_hb.errors import DataError

Frequency = Literal["weekly", "monthly", "quarterly", "annual"]

_MONTHS_IN = {"monthly": 1, "quarterly": 3, "annual": 12}
_MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_EXAMPLES = {
    "weekly": "2021-10-04 or 2021-W40",
    "monthly": "2021-10 or Oct 2021",
    "quarterly": "2021Q4",
    "annual": "2021",
}


@dataclass(frozen=True)
class Calendar:
    """Periods are named 2021, 2021Q4, 2021-10 or, for a week, by its first day. Names sort by time.

    Attributes:
        frequency: How long a period is.
        weekday: The day on which weeks start, from 0 for Monday.
    """

    frequency: Frequency
    weekday: int = 0

    @property
    def season(self) -> int | None:
        """How many periods make a year, if more than one does."""
        return {"weekly": 52, "monthly": 12, "quarterly": 4}.get(self.frequency)

    def parse(self, text: object, day_first: bool | None = None) -> str:
        """The period that some text names, or that contains the date that it names."""
        options = [day_first] if day_first is not None else [True, False]
        days = filter(None, (self.day(str(text), option) for option in options))
        periods = sorted({self.containing(day) for day in days})
        if not periods:
            example = _EXAMPLES[self.frequency]
            raise DataError(f"{str(text)!r} is no {self.frequency} period. Write it as {example}.")
        if len(periods) > 1:
            raise DataError(
                f"{text!r} may be in {' or '.join(periods)}. Set day_first to true or false."
            )
        return periods[0]

    def day_order(self, texts: Iterable[str]) -> bool | None:
        """Whether the day comes first, if some of the dates can be read in only one way."""
        readable = {tuple(bool(self.day(text, first)) for first in (True, False)) for text in texts}
        proven = {as_day_first for as_day_first, other in readable if as_day_first != other}
        return proven.pop() if len(proven) == 1 else None

    def containing(self, day: datetime.date) -> str:
        match self.frequency:
            case "weekly":
                return str(day - datetime.timedelta((day.weekday() - self.weekday) % 7))
            case "monthly":
                return f"{day:%Y-%m}"
            case "quarterly":
                return f"{day.year}Q{(day.month + 2) // 3}"
        return str(day.year)

    def first_day(self, period: str) -> datetime.date:
        day = self.day(period, day_first=True)
        assert day, period
        return day

    def shift(self, period: str, steps: int) -> str:
        day = self.first_day(period)
        if self.frequency == "weekly":
            return self.containing(day + datetime.timedelta(weeks=steps))
        year, month = divmod(12 * day.year + day.month - 1 + steps * _MONTHS_IN[self.frequency], 12)
        return self.containing(datetime.date(year, month + 1, 1))

    def title(self, period: str) -> str:
        """The period as a sentence would name it."""
        day = self.first_day(period)
        month = f"{_MONTH_NAMES[day.month - 1]} {day.year}"
        titles = {"weekly": f"the week of {day.day} {month}", "monthly": month}
        return titles.get(self.frequency, period)

    def day(self, text: str, day_first: bool) -> datetime.date | None:
        """A day in the period that the text names, or None if it names none of this frequency."""
        text = re.sub(r"[ t]\d\d?:\d\d.*$|^fy|(?<=\d)(st|nd|rd|th)\b", "", text.strip().lower())
        words = re.findall(r"[^\W\d]+|\d+", text.replace("_", " "))
        if len(words) == 1 and len(text) in (6, 8) and text.isdigit():
            words = [text[:4], *re.findall("..", text[4:])]
        shape = "".join(map(_shape, words))
        numbers = [_month(word) or int(word) for word in words if _shape(word) in "YNM"]
        span = _MONTHS_IN.get(self.frequency, 0)
        try:
            match shape, numbers:
                case ("YNN" | "YMN", [year, month, day]) | ("NMY", [day, month, year]):
                    return datetime.date(year, month, day)
                case "MNY", [month, day, year]:
                    return datetime.date(year, month, day)
                case "NNY" | "NNN" | "NMN", [day, month, year]:
                    if not day_first and "M" not in shape:
                        day, month = month, day
                    return datetime.date(_century(year), month, day)
                case ("YwN", [year, week]) | ("wNY", [week, year]) if not span:
                    return datetime.date.fromisocalendar(year, week, self.weekday + 1)
                case "YN" | "YY", [year, after] if span == 12 and after % 100 == (year + 1) % 100:
                    return datetime.date(year, 1, 1)
                case ("YN" | "YM" | "YmN", [year, month]) | ("NY" | "MY" | "MN", [month, year]):
                    return datetime.date(_century(year), month, 1) if span else None
                case ("YqN", [year, quarter]) | ("qNY" | "NqY", [quarter, year]) if span >= 3:
                    return datetime.date(year, 3 * quarter - 2, 1)
                case "Y", [year] if span == 12:
                    return datetime.date(year, 1, 1)
        except ValueError:
            pass
        return None


def _month(word: str) -> int:
    matches = (n for n, name in enumerate(_MONTH_NAMES, 1) if name.lower().startswith(word))
    return next(matches, 0) if len(word) >= 3 else 0


def _shape(word: str) -> str:
    """Y for a year, N for a small number, M for a month's name, and q, w or m for a prefix."""
    if word.isascii() and word.isdigit():
        return "N" if len(word) <= 2 else "Y" if 1800 <= int(word) < 2200 else "?"
    prefixes = {"q": "q", "quarter": "q", "w": "w", "week": "w", "m": "m"}
    return "M" if _month(word) else prefixes.get(word, "?")


def _century(year: int) -> int:
    return year if year > 99 else year + (1900 if year >= 69 else 2000)
