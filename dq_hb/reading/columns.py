"""The columns that a table must have, and the text of its keys and labels."""

from collections.abc import Sequence

import polars as pl

from dq_hb.errors import DataError, counted, listing, suggest
from dq_hb.reading.cells import column_text

# How many rows at fault a message shows.
ROWS_SHOWN = 5


def require_columns(names: Sequence[str], wanted: Sequence[str]) -> None:
    """Refuse a header that lacks a wanted name, or has it twice."""
    for name in wanted:
        uses = names.count(name)
        if uses > 1:
            raise DataError(
                f"has {uses} columns named {name!r}. If rows above tell them apart, set "
                "header_rows."
            )
        if not uses:
            named = [other for other in names if other]
            raise DataError(f"has no column {name!r}. {suggest(name, named)}")


def tidy_text(column: pl.Series, *, is_label: bool) -> pl.Series:
    """Text without stray spaces, and with ü as one character, where a Mac may write two.

    In a key or a label, 123.0 is 123, as it is in a workbook.
    """
    text = column_text(column).alias(column.name).str.strip_chars().str.normalize("NFC")
    if is_label and text.str.contains(".", literal=True).any():
        text = text.str.replace(r"^(\d+)\.0+$", "${1}")
    return text.replace("", None) if (text == "").any() else text


def require_filled(columns: pl.DataFrame, row_numbers: pl.Series) -> None:
    """Refuse rows that are blank in all of the columns, such as the parts of a key."""
    if not all(column.has_nulls() for column in columns):
        return
    blank = row_numbers.filter(columns.select(pl.all_horizontal(pl.all().is_null())).to_series())
    if len(blank):
        raise DataError(
            f"has {counted(len(blank), 'row')} with no {'/'.join(columns.columns)}: row "
            f"{listing(blank.head(ROWS_SHOWN).to_list(), total=len(blank))}"
        )
