"""Guess which columns identify a unit, and which hold amounts."""

import re
from collections.abc import Sequence

import polars as pl

from dq_hb.data.table import as_text
from dq_hb.errors import DataError

_ID_NAME = re.compile(r"(?i)(id|(\b|_)(number|num|no|nr|code|key|ref|reference|unit))\.?$|^id[\W_]")
_NO_AMOUNT_NAME = re.compile(
    r"(?i)(\b|_)(year|month|zip|postcode|lat\w*|lon|longitude|type|naics|weight)(\b|_)|type$"
)
# Agencies give totals and adjustments ids such as 0, 88888 and 99999.
_PLACEHOLDER_ID = r"(?i)^(0+|8{5,}|9{5,}|total)$"
_MOST_KEY_COLUMNS = 5
# A column of categories, such as states, has at most so many values.
_MOST_CATEGORIES = 200
# A column of numbers may be a code unless it has so many values in one of the latest periods.
_LEAST_AMOUNTS = 20
_LATEST_PERIODS = 3
# A unit keeps its code, so few values are counts if this share of units change between periods.
_CHANGING_SHARE = 0.25


def guess_key(
    tables: list[pl.DataFrame], given: Sequence[str], period: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The fewest columns that tell each period's rows apart, and the ids that are no units.

    Args:
        tables: A table for each period, oldest first.
        given: The key, if the user has named it. It is then only checked.
        period: The columns that hold the period.
    """
    names = [name for name in tables[-1].columns if name not in period and _in_all(name, tables)]
    if not names:
        raise DataError("the files have no column in common that could identify a unit")
    tables = [pl.DataFrame([as_text(table[name]) for name in names]) for table in tables]
    latest = tables[-1]
    key = list(given) or [max(names, key=lambda name: _merit_as_id(name, tables))]
    placeholders = _placeholder_ids(tables, key[0])
    respondents = [
        table.filter(~pl.col(key[0]).is_in(placeholders).fill_null(False)) for table in tables
    ]

    candidates = [name for name in names if _holds_categories(latest[name])]
    candidates += [name for name in names if _ID_NAME.search(name)]
    while repeats := _count_repeats(respondents, key):
        repeats_with = {
            name: _count_repeats(respondents, [*key, name])
            for name in candidates
            if name not in key
        }
        helpful = [name for name in repeats_with if repeats_with[name] < repeats]
        if given or not helpful or len(key) == _MOST_KEY_COLUMNS:
            raise DataError(
                f"{', '.join(key)} does not tell all rows apart. Name the key with --key."
            )
        key.append(min(helpful, key=lambda name: (repeats_with[name], latest[name].n_unique())))
    return key, placeholders


def _in_all(name: str, tables: list[pl.DataFrame]) -> bool:
    return all(name in table.columns for table in tables)


def _merit_as_id(name: str, tables: list[pl.DataFrame]) -> tuple[bool, int]:
    """Whether a column is named and filled like an id, and how many values the prior period had.

    An id has many values, and the same ones in every period.
    """
    latest = tables[-1][name]
    prior = tables[-2][name] if len(tables) > 1 else latest
    lasting = int(latest.drop_nulls().unique().is_in(prior.implode()).sum())
    has_many_lasting = lasting > len(latest) / 5
    return bool(_ID_NAME.search(name)) and not latest.has_nulls() and has_many_lasting, lasting


def _placeholder_ids(tables: list[pl.DataFrame], column: str) -> list[str]:
    ids = pl.concat([table[column] for table in tables])
    counts = ids.filter(ids.str.contains(_PLACEHOLDER_ID)).value_counts()
    # An ordinary id that happens to look like a placeholder has a single row in each period.
    return sorted(text for text, rows in counts.iter_rows() if rows > len(tables) or text.isalpha())


def _holds_categories(column: pl.Series) -> bool:
    has_few_values = column.n_unique() <= min(_MOST_CATEGORIES, len(column) / 2)
    return has_few_values and bool(column.str.contains(r"\D").any())


def _count_repeats(tables: list[pl.DataFrame], key: list[str]) -> int:
    return sum(len(table) - table.select(key).n_unique() for table in tables)


def guess_adjustments(
    tables: list[pl.DataFrame], column: str, label: str, placeholders: Sequence[str]
) -> list[str]:
    """The placeholder ids in `column` whose rows mostly have "adjust" in their `label`."""
    latest = tables[-1]
    says_adjustment = as_text(latest[label]).str.contains("(?i)adjust").fill_null(False)
    adjustments = []
    for placeholder in placeholders:
        rows = says_adjustment.filter(as_text(latest[column]) == placeholder)
        if rows.sum() > len(rows) / 2:
            adjustments.append(placeholder)
    return adjustments


def guess_label(tables: list[pl.DataFrame]) -> str | None:
    """The column with the respondent's name."""
    names = [name for name in tables[-1].columns if re.search(r"name\b", name, re.IGNORECASE)]
    return names[0] if names and _in_all(names[0], tables) else None


def is_named_like_a_code(name: str) -> bool:
    """Whether a column's name says that its numbers are no amounts, as ids and years are not."""
    return bool(_ID_NAME.search(name) or _NO_AMOUNT_NAME.search(name))


def guess_measures(
    tables: list[pl.DataFrame],
    taken: Sequence[str],
    *,
    mostly: bool = False,
    key: Sequence[str] = (),
) -> list[str]:
    """The columns of amounts.

    Args:
        tables: A table for each period, oldest first.
        taken: The columns that are known to be something else.
        mostly: Whether to include columns that have some text among their numbers.
        key: The columns that identify a unit. With them, small counts are told from codes.
    """
    measures = []
    few_valued = []
    for name in tables[-1].columns:
        if name in taken or is_named_like_a_code(name):
            continue
        columns = [table[name] for table in tables if name in table.columns]
        if mostly:
            numbers = as_text(columns[-1]).str.contains(r"^[\d\s.,-]+$").sum()
            is_numeric = numbers > columns[-1].count() / 2
        else:
            is_numeric = _in_all(name, tables) and all(
                column.dtype.is_numeric() for column in columns
            )
        if not is_numeric:
            continue
        if any(map(_has_many_values, columns[-_LATEST_PERIODS:])) or _changes(name, tables, key):
            measures.append(name)
        else:
            few_valued.append(name)
    # A count with few values is an amount if its namesakes are, as with each sector's customers.
    last_words = {name.split()[-1] for name in measures if " " in name}
    measures += [name for name in few_valued if name.split()[-1] in last_words]
    return [name for name in tables[-1].columns if name in measures]


def _changes(name: str, tables: list[pl.DataFrame], key: Sequence[str]) -> bool:
    """Whether many units' values differ between the latest periods."""
    latest = [table for table in tables[-_LATEST_PERIODS:] if name in table.columns]
    if not key or not latest:
        return False
    cells = pl.concat(
        table.select(as_text(table[part]) for part in (*key, name)) for table in latest
    )
    distinct = cells.drop_nulls(name).group_by(key).agg(pl.col(name).n_unique())[name]
    return (distinct > 1).sum() > _CHANGING_SHARE * len(distinct)


def _has_many_values(column: pl.Series) -> bool:
    return column.n_unique() >= min(_LEAST_AMOUNTS, len(column) / 2)
