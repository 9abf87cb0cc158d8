"""Say which columns of numbers get no edit, and why."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from dq_hb.data.table import joined
from dq_hb.errors import listing
from dq_hb.reading.guessing.columns import is_named_like_a_code

# Two columns may be one if the usual unit's values in them differ by less than this factor.
_ALIKE_FACTOR = 1.5
_LEAST_UNITS_COMPARED = 5
_MOST_UNITS_COMPARED = 1000


def describe_left_out(
    tables: Mapping[str, pl.DataFrame], accounted_for: Collection[str], key: Sequence[str]
) -> list[str]:
    """Sentences that name every other column of numbers, and any renaming that would mend it.

    Args:
        tables: Each period's respondents, oldest first.
        accounted_for: The columns that are edited, or are known to be something else.
        key: The columns that identify a unit.
    """
    names = dict.fromkeys(
        column.name
        for table in reversed(list(tables.values()))
        for column in table
        if column.dtype.is_numeric() and column.count() and column.name not in accounted_for
    )
    by_reason = defaultdict(list)
    for name in names:
        by_reason[_reason(name, tables)].append(name)
    notes = [f"Not edited, {why}: {', '.join(group)}." for why, group in by_reason.items()]
    if renaming := _guess_renaming(list(tables.values()), list(names), key):
        options = [f"--rename {shlex.quote(f'{old}={new}')}" for old, new in renaming.items()]
        notes.append(
            "Some columns seem only to have changed their names, as their values carry on. To "
            f"edit them, start again with: {' '.join(options)}"
        )
    return notes


def _reason(name: str, tables: Mapping[str, pl.DataFrame]) -> str:
    if is_named_like_a_code(name):
        return "as the name suggests a code"
    if lacking := [period for period, table in tables.items() if name not in table.columns]:
        return f"as there is no such column in {listing(lacking)}"
    if in_words := [period for period in tables if not tables[period][name].dtype.is_numeric()]:
        return f"as the column has text in {listing(in_words)}"
    return "as the values are few or do not change, like a code's"


def _guess_renaming(
    tables: list[pl.DataFrame], names: list[str], key: Sequence[str]
) -> dict[str, str]:
    """The latest name of each column that gave way to one with much the same values."""
    renaming: dict[str, str] = {}
    later = tables[-1]
    for table in reversed(tables[:-1]):
        earlier = table.rename(renaming, strict=False)
        gone = _numbers_only_in(earlier, later, names)
        come = _numbers_only_in(later, earlier, names)
        if gone and come:
            for old, new in _plain_matches(earlier, gone, later, come, key).items():
                if not any({old, new} <= set(other.columns) for other in tables):
                    renaming[old] = new
        later = table.rename(renaming, strict=False)
    return renaming


def _numbers_only_in(table: pl.DataFrame, other: pl.DataFrame, names: list[str]) -> list[str]:
    only = set(names).difference(other.columns)
    return [column.name for column in table if column.name in only and column.dtype.is_numeric()]


def _plain_matches(
    earlier: pl.DataFrame, gone: list[str], later: pl.DataFrame, come: list[str], key: Sequence[str]
) -> dict[str, str]:
    """The old and new columns whose values are alike, and nearer than either's are to any other."""
    before = earlier.select(gone).with_columns(joined(earlier.select(key)).alias(key[0]))
    after = later.select(come).with_columns(joined(later.select(key)).alias(key[0]))
    units = before.join(after, on=key[0], maintain_order="left")
    units = units.gather_every(len(units) // _MOST_UNITS_COMPARED + 1)
    distances = np.array([_distances(units, old, come) for old in gone])
    matches = {}
    for row, column in enumerate(distances.argmin(axis=1)):
        distance = distances[row, column]
        rivals = (distances[row] <= distance).sum() + (distances[:, column] <= distance).sum() - 2
        if distance < np.log(_ALIKE_FACTOR) and not rivals:
            matches[gone[row]] = come[column]
    return matches


def _distances(units: pl.DataFrame, old: str, come: list[str]) -> list[float]:
    """For each new column, how far its values usually are from the old one's, as a logarithm."""
    distances = []
    for new in come:
        gaps = (pl.nth(units.get_column_index(new)) / units[old]).log().abs().drop_nans()
        median = pl.when(gaps.count() >= _LEAST_UNITS_COMPARED).then(gaps.median())
        distances.append(median.fill_nan(None).fill_null(np.inf).alias(new))
    return list(units.select(distances).row(0))
