"""How the entry of a cut-off lists the values that it lets pass."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from dq_hb.data.table import unit_names
from dq_hb.stats import Ints
from dq_hb.survey.archive.entries import basis_of, spell
from dq_hb.survey.store.entries import Entry

# By column, each value with the name of its unit.
Listing = dict[str, list[tuple[str, str | None]]]


def listing_of(cells: Mapping[str, Ints], table: pl.DataFrame, key: Sequence[str]) -> Listing:
    """Some cells in a form that does not depend on the order of the rows."""
    listing = {}
    for column, rows in cells.items():
        values = table[column].gather(rows) if column in table.columns else [None] * rows.size
        units = unit_names(table.select(key)[rows])
        listing[column] = list(zip(units, map(spell, values), strict=True))
    return listing


def covered_by(
    cut_off: Entry, cells: Mapping[str, Ints], table: pl.DataFrame, key: Sequence[str]
) -> dict[str, Ints]:
    """Those of some cells that a cut-off lists, with the values that they still have."""
    covered = {}
    for column, values in listing_of(cells, table, key).items():
        listed = set(map(tuple, basis_of(cut_off)["values"].get(column, ())))
        rows = cells[column][np.array([value in listed for value in values], bool)]
        if rows.size:
            covered[column] = rows
    return covered
