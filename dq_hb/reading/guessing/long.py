"""Guess whether a table is long, with a row for each unit and item."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from dq_hb.data.table import as_text
from dq_hb.errors import DataError
from dq_hb.reading.guessing.columns import guess_key, guess_measures
from dq_hb.reading.layout import Long

_ITEM_NAME = re.compile(
    r"(data[ _]?)?(item|var|variable|measure|metric|indicator|series|question|field|attribute"
    r"|element|account|concept|statistic|parameter)([ _]?(name|code|id))?",
    re.IGNORECASE,
)
# A name that does not say what is measured, so that another column must.
_VALUE_NAME = re.compile(r"(\w+[ _])?(value|val)|amount|figure|answer|response", re.IGNORECASE)
_MOST_ITEMS = 1000
# The units fill in one form if they have, on average, this share of the items.
_SHARE_OF_FORM = 0.8


class LongGuess(NamedTuple):
    """The item and value columns of a long table, and those that identify a unit."""

    long: Long
    key: list[str]


def guess_long(
    tables: list[pl.DataFrame], given_key: Sequence[str], period: Sequence[str]
) -> LongGuess | None:
    """How some tables are long, or None if they do not seem to be.

    Any table with one amount and a composite key could be read so. It takes two of three signs: a
    column is named like items, the amount's name says nothing, or most units have most items.

    Args:
        tables: A table for each period.
        given_key: The key, if the user has named it.
        period: The columns that hold the period.
    """
    # The longest period is the one to judge by, as another may lack some items.
    tables = sorted(tables, key=len)
    longest = tables[-1]
    taken = [*given_key, *period]
    names = [name for name in longest.columns if all(name in table.columns for table in tables)]
    names = [name for name in names if name not in taken]
    named_like_items = [name for name in names if _ITEM_NAME.fullmatch(name)]
    amounts = guess_measures(tables, [*taken, *named_like_items], mostly=True)
    values = [name for name in amounts if _VALUE_NAME.fullmatch(name)] or amounts
    if len(values) != 1 or values[0] not in names:
        return None
    [value] = values
    # Another amount, such as the number of employees, may only describe the unit.
    other_amounts = [name for name in amounts if name != value]
    is_vague = bool(_VALUE_NAME.fullmatch(value))

    candidates = named_like_items
    if is_vague and not candidates:
        candidates = [name for name in names if name not in amounts]
        candidates.sort(key=lambda name: longest[name].n_unique())
    for item in candidates:
        item_count = longest[item].n_unique()
        if not 1 < item_count <= _MOST_ITEMS:
            continue
        long = Long(item=item, value=value)
        try:
            key = guess_unit_key(tables, long, given_key, period)
        except DataError:
            continue
        units = longest.select(key).n_unique()
        if units == len(longest) or longest.select(*key, *other_amounts).n_unique() > units:
            continue
        is_one_form = longest.select(*key, item).n_unique() >= _SHARE_OF_FORM * units * item_count
        if is_one_form or (is_vague and item in named_like_items):
            return LongGuess(long, key)
    return None


def guess_unit_key(
    tables: list[pl.DataFrame], long: Long, given_key: Sequence[str], period: Sequence[str]
) -> list[str]:
    """The columns that tell apart the rows of a long table's commonest item."""
    if given_key:
        return list(given_key)
    commonest = as_text(tables[-1][long.item]).drop_nulls().mode().min()
    one_item = [table.filter(as_text(table[long.item]) == commonest) for table in tables]
    one_item = [table.drop(long.item, long.value) for table in one_item if len(table)]
    if not one_item:
        raise DataError(f"no row has any {long.item}")
    key, _ = guess_key(one_item, (), period)
    return key
