"""Tables as HTML. Sorting and paging happen here, so a browser gets only the rows that it shows."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl
from htmltools import Tag, tags

from dq_hb.data.table import as_text
from dq_hb.report.sentences import number

PAGE = 50
_DIGITS = dict.fromkeys(("value", "reference", "lower", "upper", "magnitude"), 6)
_DIGITS |= {"score": 3, "r": 4, "s": 3, "e": 4}
_MEANINGS = {
    "lower": "The lowest value that would pass",
    "upper": "The highest value that would pass",
    "score": "Above 1 for a flag",
    "r": "The ratio of the value to its reference",
    "magnitude": "The larger of the two",
    "s": "The symmetric ratio",
    "e": "The effect",
}


class Order(NamedTuple):
    column: str = "score"
    descending: bool = True


def _spelt(table: pl.DataFrame, digits: Mapping[str, int]) -> pl.DataFrame:
    """Every cell as text. Numbers that have no `digits`, such as years, stay as they were given."""

    def spelt(column: pl.Series) -> pl.Series:
        if not (column.name in digits and column.dtype.is_numeric()):
            return as_text(column)
        text = number(pl.lit(column).cast(float), digits[column.name])
        return pl.select(text).to_series().alias(column.name)

    return pl.DataFrame([spelt(column) for column in table]).fill_null("")


def plain(table: pl.DataFrame, *, header: bool = True) -> Tag:
    kinds = ["number" if kind.is_numeric() else None for kind in table.dtypes]

    def row(cell: str, cells: tuple[str, ...]) -> Tag:
        return tags.tr(
            *(Tag(cell, own, class_=kind) for own, kind in zip(cells, kinds, strict=True))
        )

    return tags.table(
        tags.thead(row("th", tuple(table.columns))) if header else None,
        tags.tbody(
            *(row("td", cells) for cells in _spelt(table, dict.fromkeys(table.columns, 4)).rows())
        ),
        class_="table table-sm",
    )


def pairs(figures: Mapping[str, float | None]) -> Tag:
    values = pl.Series([*figures.values()], dtype=pl.Float64, strict=False)
    return plain(pl.DataFrame({"figure": [*figures], "value": values}), header=False)


def units(table: pl.DataFrame, order: Order, page: int) -> Tag:
    """One page of `Analysis.table`. A heading sorts by its column, and a unit's name opens it."""
    order = order if order.column in table.columns else Order()
    places = table[order.column].arg_sort(descending=order.descending, nulls_last=True)
    table = table[places[page * PAGE :][:PAGE]]
    shown = table.drop("row", "flagged")
    kinds = ["number" if kind.is_numeric() else None for kind in shown.dtypes]
    way = "descending" if order.descending else "ascending"
    headings = [
        tags.th(
            tags.button(name, id=f"sort-{place}", data_sort=name, title=_MEANINGS.get(name)),
            class_=kind,
            scope="col",
            aria_sort=way if name == order.column else None,
        )
        for place, (name, kind) in enumerate(zip(shown.columns, kinds, strict=True))
    ]
    rows = [
        tags.tr(
            tags.th(
                tags.button(name, id=f"unit-{row}", data_row=str(row), title=name), scope="row"
            ),
            *(tags.td(cell, class_=kind) for cell, kind in zip(cells, kinds[1:], strict=True)),
            class_="flagged" if flagged else None,
        )
        for row, flagged, (name, *cells) in zip(
            table["row"], table["flagged"], _spelt(shown, _DIGITS).rows(), strict=True
        )
    ]
    return tags.table(
        tags.thead(tags.tr(*headings)), tags.tbody(*rows), class_="table table-sm table-hover units"
    )
