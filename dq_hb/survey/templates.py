"""Names with a period in them, such as the file `sales {period}*.csv`."""

import re
from collections.abc import Iterator

from dq_hb.survey.calendar import Calendar

PERIOD = "{period}"


def names_period(text: str, calendar: Calendar) -> bool:
    return bool(calendar.day(text, day_first=True) or calendar.day(text, day_first=False))


def as_glob(template: str) -> str:
    return re.sub(r"\*+", "*", template.replace(PERIOD, "*").replace("[", "[[]"))


def period_text(template: str, name: str, calendar: Calendar) -> str | None:
    """The part of a name that is its period, or None if it has none or does not fit."""
    if not (match := _pattern(template).fullmatch(name)):
        return None
    delimited = f"*{PERIOD}" not in template and f"{PERIOD}*" not in template
    if delimited and names_period(text := _joined(match.groups()), calendar):
        return text
    # Beside a *, only the calendar can say where a period ends: 2024-02 in "2024-02 late".
    texts = [_joined(parts) for parts in _ways_to_fit(template, name)]
    periods = [text for text in reversed(texts) if names_period(text, calendar)]
    return max(periods, key=len, default=None)


def _pattern(template: str) -> re.Pattern[str]:
    """A template's `{period}` as a group, and its `*` as anything within one part of a path."""
    escaped = re.escape(template).replace(r"\*", "[^/]*")
    return re.compile(escaped.replace(re.escape(PERIOD), "(.+?)"), re.IGNORECASE)


def _joined(parts: tuple[str, ...]) -> str:
    """A path may give its period twice, or a year's folder and then a month."""
    return " ".join(dict.fromkeys(parts))


def _ways_to_fit(template: str, name: str) -> Iterator[tuple[str, ...]]:
    """Each choice of texts for the `{period}`s in which no `*` takes part of a word or number."""
    before, found, after = template.partition(PERIOD)
    leading = _pattern(before)
    if not found:
        if leading.fullmatch(name):
            yield ()
        return
    edges = [0, *(word.end() for word in re.finditer(r"\d+|[^\W\d_]+|.", name))]
    starts = edges if before.endswith("*") else range(len(name))
    ends = edges if after.startswith("*") else range(len(name) + 1)
    for start in starts:
        if leading.fullmatch(name[:start]):
            for end in ends:
                if end > start:
                    for rest in _ways_to_fit(after, name[end:]):
                        yield (name[start:end], *rest)
