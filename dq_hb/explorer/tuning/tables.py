"""Tables as HTML. Sorting and paging happen here, so a browser gets only the rows that it shows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl
from htmltools import Tag, tags

from dq_hb.data.table import as_text
from dq_hb.report.sentences import number

PAGE_ROWS = 50
# Significant digits: in a plain table, and by column in the table of units.
_PLAIN_DIGITS = 4
_UNIT_DIGITS = {
    **dict.fromkeys(("value", "reference", "lower", "upper", "magnitude"), 6),
    "score": 3,
    "r": 4,
    "s": 3,
    "e": 4,
}
_TOOLTIPS = {
    "lower": "The lowest value that would pass",
    "upper": "The highest value that would pass",
    "score": "Above 1 for a flag",
    "r": "The ratio of the value to its reference",
    "magnitude": "The larger of the two",
    "s": "The symmetric ratio",
    "e": "The effect",
}


class Order(NamedTuple):
    """How the table of units is sorted."""

    column: str = "score"
    descending: bool = True

    def after_click_on(self, column: str) -> "Order":
        """A first click on a heading sorts upwards, and another turns the order round."""
        if column == self.column:
            return Order(column, descending=not self.descending)
        return Order(column, descending=False)


def plain(table: pl.DataFrame, *, header: bool = True) -> Tag:
    """A whole table, with no sorting or paging."""
    classes = _column_classes(table)
    rows = _as_text(table, dict.fromkeys(table.columns, _PLAIN_DIGITS)).rows()
    return tags.table(
        tags.thead(tags.tr(*_cells("th", table.columns, classes))) if header else None,
        tags.tbody(*(tags.tr(*_cells("td", row, classes)) for row in rows)),
        class_="table table-sm",
    )


def labelled(figures: Mapping[str, float | None]) -> Tag:
    """Figures with their labels, a line each."""
    values = pl.Series(list(figures.values()), dtype=pl.Float64, strict=False)
    return plain(pl.DataFrame({"figure": list(figures), "value": values}), header=False)


def folded(summary: str, sentences: Sequence[str]) -> Tag | None:
    """A list of sentences that opens on a click, or nothing if there are none."""
    if not sentences:
        return None
    return tags.details(tags.summary(summary), *map(tags.p, sentences))


def units(table: pl.DataFrame, order: Order, page: int) -> Tag:
    """One page of `Analysis.table`. A heading sorts by its column, and a unit's name opens it."""
    if order.column not in table.columns:
        order = Order()
    in_order = table[order.column].arg_sort(descending=order.descending, nulls_last=True)
    on_page = table[in_order.slice(page * PAGE_ROWS, PAGE_ROWS)]
    shown = on_page.drop("row", "flagged")
    classes = _column_classes(shown)
    headings = [
        _sorting_heading(name, position, classes[position], order)
        for position, name in enumerate(shown.columns)
    ]
    texts = _as_text(shown, _UNIT_DIGITS).rows()
    lines = []
    for row, flagged, (name, *cells) in zip(on_page["row"], on_page["flagged"], texts, strict=True):
        opener = tags.button(name, id=f"unit-{row}", data_row=str(row), title=name)
        line = tags.tr(
            tags.th(opener, scope="row"),
            *_cells("td", cells, classes[1:]),
            class_="flagged" if flagged else None,
        )
        lines.append(line)
    return tags.table(
        tags.thead(tags.tr(*headings)),
        tags.tbody(*lines),
        class_="table table-sm table-hover units",
    )


def _sorting_heading(name: str, position: int, css_class: str | None, order: Order) -> Tag:
    direction = "descending" if order.descending else "ascending"
    return tags.th(
        tags.button(name, id=f"sort-{position}", data_sort=name, title=_TOOLTIPS.get(name)),
        class_=css_class,
        scope="col",
        aria_sort=direction if name == order.column else None,
    )


def _column_classes(table: pl.DataFrame) -> list[str | None]:
    """Each column's CSS class, by which numbers are aligned to the right."""
    return ["number" if dtype.is_numeric() else None for dtype in table.dtypes]


def _cells(tag: str, texts: Sequence[str], classes: Sequence[str | None]) -> list[Tag]:
    return [
        Tag(tag, text, class_=css_class) for text, css_class in zip(texts, classes, strict=True)
    ]


def _as_text(table: pl.DataFrame, digits: Mapping[str, int]) -> pl.DataFrame:
    """Every cell as text. Numbers that have no `digits`, such as years, stay as they were given."""

    def spell(column: pl.Series) -> pl.Series:
        if column.name in digits and column.dtype.is_numeric():
            text = number(pl.lit(column).cast(float), digits[column.name])
            return pl.select(text).to_series().alias(column.name)
        return as_text(column)

    return pl.DataFrame([spell(column) for column in table]).fill_null("")
