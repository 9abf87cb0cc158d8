"""The domains that are worth a look in a survey whose definition names none."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import as_text, key_columns
from dq_hb.errors import DataError
from dq_hb.survey.review.review import Review

# A column classifies units if it has few values, and they have so many units on average.
_MOST_DOMAINS = 100
_FEWEST_UNITS = 5
# The share of units that may differ from the last period, before it is an answer and not a class.
_MOST_MOVED = 0.05
_MOST_GUESSED = 3


def breakdowns(review: Review) -> list[tuple[str, ...]]:
    """The survey's domains, or else its edits' strata and a few columns that classify units."""
    if review.survey.domains:
        return list(dict.fromkeys(map(key_columns, review.survey.domains)))
    strata = [key_columns(getattr(edit, "by", ())) for edit in review.archive.suite.edits]
    guessed = ((name,) for name in _classifying_columns(review) if (name,) not in strata)
    return list(dict.fromkeys([*filter(None, strata), *islice(guessed, _MOST_GUESSED)]))


def _classifying_columns(review: Review) -> Iterator[str]:
    """The parts of the key, and then the columns of text, that have few and lasting values."""
    survey, table = review.survey, provenance.without_marks(review.reported)
    others = {survey.label, survey.weight, *review.archive.figures}
    texts = [name for name, dtype in table.schema.items() if dtype == pl.String]
    most = min(_MOST_DOMAINS, len(table) // _FEWEST_UNITS)
    for name in dict.fromkeys([*survey.key, *texts]):
        if name not in table.columns or name in others:
            continue
        if _has_few_values(table[name].drop_nulls(), most) and _lasts(review, name):
            yield name


def _has_few_values(column: pl.Series, most: int) -> bool:
    # The first rows are enough to rule out ids and names, which are slow to count.
    return column.head(2 * most).n_unique() <= most and 1 < column.n_unique() <= most


def _lasts(review: Review, column: str) -> bool:
    try:
        baselines = review.panel.baselines(review.panel.nearest_lags())
    except DataError:  # repeated keys, which the checks report
        return True
    for baseline in baselines:
        rows = np.flatnonzero(baseline.rows[: len(review.reported)] >= 0)
        if rows.size and baseline.table.has(column):
            now = as_text(review.reported[column]).gather(rows)
            before = as_text(baseline.table.labels([column]).to_series()).gather(
                baseline.rows[rows]
            )
            return now.ne_missing(before).sum() <= _MOST_MOVED * rows.size
    return True
