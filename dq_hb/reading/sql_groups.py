"""A database table's rows in groups, each with a checksum that the database works out."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from dq_hb.reading.cells import column_text, numbers_and_text
from dq_hb.reading.databases.session import SqlColumn
from dq_hb.reading.sql import OpenTable

# A cell in a form that both JSON and SQL take.
Value = str | float | None


class Groups(NamedTuple):
    """The groups of rows that have the same values in some columns.

    Timestamps are grouped by their day, or each row might be a group of its own.

    Attributes:
        least: For each of those columns, the cell of each group. Of timestamps, the earliest.
        greatest: The same, but of timestamps the latest.
        zoned: Whether some of the columns hold timestamps with a zone.
        sizes: How many rows each group has.
        checksums: For each group, text that changes if any of its cells does.
    """

    least: list[pl.Series]
    greatest: list[pl.Series]
    zoned: bool
    sizes: list[int]
    checksums: list[str]


def find_groups(table: OpenTable, by: Sequence[SqlColumn], condition: str = "true") -> Groups:
    """In one query, the groups among the rows that meet a condition, in order."""
    keys = [
        f"CAST({column.alias} AS DATE)" if column.is_timestamp else column.alias for column in by
    ]
    ends = [
        f"{end}({column.alias})" if column.is_timestamp else column.alias
        for end in ("min", "max")
        for column in by
    ]
    clauses = f"WHERE {condition}"
    if keys:
        clauses += f" GROUP BY {', '.join(keys)} ORDER BY {', '.join(keys)}"
    cells = table.select([*ends, "count(*)", table.session.checksum(table.columns)], clauses)
    sizes, checksums = cells.columns[len(ends) :]
    return Groups(
        least=cells.columns[: len(by)],
        greatest=cells.columns[len(by) : len(ends)],
        zoned=any(getattr(dtype, "time_zone", None) for dtype in cells.types.values()),
        sizes=sizes.to_list(),
        checksums=[
            f"{size} {text}" for size, text in zip(sizes, column_text(checksums), strict=True)
        ],
    )


def values_of(groups: Groups, by: Sequence[SqlColumn], chosen: list[int]) -> list[list[Value]]:
    """For each column, the values that some groups have. Of timestamps, the first and the last."""
    values = []
    for column, least, greatest in zip(by, groups.least, groups.greatest, strict=True):
        starts = _values(least.gather(chosen))
        if column.is_timestamp:
            values.append([starts[0], _values(greatest.gather(chosen))[-1]])
        else:
            values.append(list(dict.fromkeys(starts)))
    return values


def _values(cells: pl.Series) -> list[Value]:
    numbers, _ = numbers_and_text(cells)
    texts = column_text(cells).to_list()
    if numbers is None or numbers.dtype.is_decimal():
        return texts
    return [text if number is None else number for number, text in zip(numbers, texts, strict=True)]


def having(table: OpenTable, by: Sequence[SqlColumn], values: Sequence[Sequence[Value]]) -> str:
    """The condition for the rows with `values_of` some groups, in a form that can use an index."""
    conditions = []
    for column, allowed in zip(by, values, strict=True):
        literals = [table.session.literal(value) for value in allowed if value is not None]
        options = []
        if None in allowed:
            options.append(f"coalesce(CAST({column.alias} AS TEXT), '') = ''")
        if literals and column.is_timestamp:
            options.append(f"{column.alias} BETWEEN {literals[0]} AND {literals[-1]}")
        elif literals:
            options.append(f"{column.alias} IN ({', '.join(literals)})")
        conditions.append(f"({' OR '.join(options)})")
    return f"({' AND '.join(conditions)})"
