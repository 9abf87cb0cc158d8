"""Names with a period in them, such as the file `sales {period}*.csv`."""

import re
from collections.abc import Iterator

from dq_hb.survey.calendar import Calendar

PERIOD = "{period}"
# A number, a word, or any other single character.
WORD = re.compile(r"\d+|[^\W\d_]+|.")


def as_glob(template: str) -> str:
    """A pattern for `Path.glob` that finds every name which may fit a template."""
    return re.sub(r"\*+", "*", template.replace(PERIOD, "*").replace("[", "[[]"))


def period_text(template: str, name: str, calendar: Calendar) -> str | None:
    """The part of a name that is its period, or None if it has none or does not fit."""
    match = _pattern(template).fullmatch(name)
    if not match:
        return None
    text = _joined(match.groups())
    is_beside_star = f"*{PERIOD}" in template or f"{PERIOD}*" in template
    if not is_beside_star and calendar.names_period(text):
        return text
    # Beside a *, only the calendar can say where a period ends: 2024-02 in "2024-02 late".
    texts = [_joined(parts) for parts in _ways_to_fit(template, name)]
    periods = [text for text in reversed(texts) if calendar.names_period(text)]
    return max(periods, key=len, default=None)


def _pattern(template: str) -> re.Pattern[str]:
    """A template's `{period}` as a group, and its `*` as anything within one part of a path."""
    escaped = re.escape(template).replace(r"\*", "[^/]*")
    return re.compile(escaped.replace(re.escape(PERIOD), "(.+?)"), re.IGNORECASE)


def _joined(parts: tuple[str, ...]) -> str:
    """One text for a path that gives its period twice, or a year's folder and then a month."""
    return " ".join(dict.fromkeys(parts))


def _ways_to_fit(template: str, name: str) -> Iterator[tuple[str, ...]]:
    """Each choice of texts for the `{period}`s in which no `*` takes part of a word or number."""
    if PERIOD not in template:
        if _pattern(template).fullmatch(name):
            yield ()
        return
    before, after = template.split(PERIOD, maxsplit=1)
    leading = _pattern(before)
    word_edges = [0, *(word.end() for word in WORD.finditer(name))]
    starts = word_edges if before.endswith("*") else range(len(name))
    ends = word_edges if after.startswith("*") else range(len(name) + 1)
    for start in starts:
        if not leading.fullmatch(name[:start]):
            continue
        for end in ends:
            if end > start:
                for rest in _ways_to_fit(after, name[end:]):
                    yield (name[start:end], *rest)
