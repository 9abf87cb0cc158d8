"""Guess which columns identify a unit, and which hold amounts."""

import re
from collections.abc import Sequence

import polars as pl

from dq_hb.data.table import as_text
from dq_hb.errors import DataError

_ID = re.compile(r"(?i)(id|(\b|_)(number|num|no|nr|code|key|ref|reference|unit))\.?$|^id[\W_]")
_NO_AMOUNT = re.compile(
    r"(?i)(\b|_)(year|month|zip|postcode|lat\w*|lon|longitude|type|naics|weight)(\b|_)|type$"
)
# Agencies give totals and adjustments ids such as 0, 88888 and 99999.
_NO_RESPONDENT = r"(?i)^(0+|8{5,}|9{5,}|total)$"
_MOST_PARTS, _FEW_VALUES = 5, 200


def guess_key(
    tables: list[pl.DataFrame], given: Sequence[str], period: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The fewest columns that tell each period's rows apart, and the ids that are no units."""
    names = [
        n for n in tables[-1].columns if n not in period and all(n in t.columns for t in tables)
    ]
    tables = [pl.DataFrame([as_text(table[name]) for name in names]) for table in tables]
    latest = tables[-1]

    def merit(name: str) -> tuple[bool, float]:
        # An id has many values, and the same ones in every period.
        lasting = (
            latest[name]
            .drop_nulls()
            .unique()
            .is_in(tables[max(-2, -len(tables))][name].implode())
            .sum()
        )
        lasting = int(lasting)
        filled = not latest[name].has_nulls()
        return bool(_ID.search(name)) and filled and lasting > len(latest) / 5, lasting

    key = list(given) or [max(names, key=merit)]
    ids = pl.concat([table[key[0]] for table in tables])
    odd = ids.filter(ids.str.contains(_NO_RESPONDENT))
    # An ordinary id that happens to look like one of them has a single row in each period.
    exclude = sorted(
        name
        for name, count in odd.value_counts().iter_rows()
        if count > len(tables) or name.isalpha()
    )
    tables = [table.filter(~pl.col(key[0]).is_in(exclude).fill_null(False)) for table in tables]

    def repeats(columns: list[str]) -> int:
        return sum(len(table) - table.select(columns).n_unique() for table in tables)

    parts = [
        name
        for name in names
        if latest[name].n_unique() <= min(_FEW_VALUES, len(latest) / 2)
        and latest[name].str.contains(r"\D").any()
    ]
    parts += [name for name in names if _ID.search(name)]
    while count := repeats(key):
        options = [name for name in parts if name not in key and repeats([*key, name]) < count]
        if given or not options or len(key) == _MOST_PARTS:
            raise DataError(
                f"{', '.join(key)} does not tell all rows apart. Name the key with --key."
            )
        key.append(min(options, key=lambda name: (repeats([*key, name]), latest[name].n_unique())))
    return key, exclude


def guess_adjustments(
    tables: list[pl.DataFrame], column: str, label: str, ids: Sequence[str]
) -> list[str]:
    """Those of the ids that are no respondents whose rows mostly call themselves adjustments."""
    latest = tables[-1]
    named = as_text(latest[label]).str.contains("(?i)adjust").fill_null(False)
    rows = {name: (as_text(latest[column]) == name).fill_null(False) for name in ids}
    return [name for name in ids if 2 * named.filter(rows[name]).sum() > rows[name].sum()]


def guess_label(tables: list[pl.DataFrame]) -> str | None:
    """The column with the respondent's name."""
    names = [name for name in tables[-1].columns if re.search(r"name\b", name, re.IGNORECASE)]
    return names[0] if names and all(names[0] in table.columns for table in tables) else None


def guess_measures(
    tables: list[pl.DataFrame], taken: Sequence[str], *, mostly: bool = False
) -> list[str]:
    """The columns of amounts. With `mostly`, also those that have some text among them."""
    measures, few_valued = [], []
    for name in tables[-1].columns:
        if name in taken or _ID.search(name) or _NO_AMOUNT.search(name):
            continue
        columns = [table[name] for table in tables if name in table.columns]
        if mostly:
            digits = as_text(columns[-1]).str.contains(r"^[\d\s.,-]+$").sum()
            numeric = digits > columns[-1].count() / 2
        else:
            numeric = len(columns) == len(tables) and all(c.dtype.is_numeric() for c in columns)
        if numeric and any(c.n_unique() >= min(20, len(c) / 2) for c in columns[-3:]):
            measures.append(name)
        elif numeric:
            few_valued.append(name)
    # A count with few values is an amount if its namesakes are, as with each sector's customers.
    endings = {name.split()[-1] for name in measures if " " in name}
    measures += [name for name in few_valued if name.split()[-1] in endings]
    return [name for name in tables[-1].columns if name in measures]
