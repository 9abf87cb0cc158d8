"""Columns of yes or no, as booleans or however a file spells them."""

import polars as pl

from dq_hb.data.table import Table, as_text
from dq_hb.errors import DataError
from dq_hb.stats import Floats

# The spellings of no and yes, in any case.
_PAIRS = (("false", "true"), ("no", "yes"), ("0", "1"), ("n", "y"), ("f", "t"))
_CODES = {word: code for pair in _PAIRS for code, word in enumerate(pair)}


def code_of(text: str) -> int | None:
    """1 for a yes, 0 for a no, and None for anything else."""
    return _CODES.get(text.strip().lower().removesuffix(".0"))


def answers(table: Table, name: str) -> Floats:
    """A column as 1 and 0, with NaN for missing. Any other value is refused."""
    column = table.labels([name]).to_series()
    if column.dtype == pl.Boolean:
        return column.cast(pl.Float64).to_numpy()
    text = as_text(column)
    codes = {word: code_of(word) for word in text.drop_nulls().unique()}
    numbers = text.replace_strict(codes, default=None, return_dtype=pl.Float64)
    unreadable = (numbers.is_null() & ~pl.Series(table.is_blank(name))).arg_true()
    if len(unreadable):
        raise DataError(
            f"column {name!r} of {table.name} should hold true or false, yes or no, or 1 or 0, "
            f"but row {unreadable[0]} (counting from 0) has {text[unreadable[0]]!r}"
        )
    return numbers.to_numpy()


def spellings(table: Table, name: str) -> list[str]:
    """How a column most often spells no and yes, or would spell one that it does not have."""
    counts = as_text(table.labels([name]).to_series()).drop_nulls().value_counts(name=f"{name} n")
    rarest_first = sorted(counts.rows(), key=lambda row: (row[1], row[0]))
    seen = {code: text for text, _ in rarest_first if (code := code_of(text)) is not None}
    model = next(iter(seen.values()), "1" if table.is_numeric(name) else "true").strip()
    pair = next(pair for pair in _PAIRS if model.lower().removesuffix(".0") in pair)
    in_case = str.upper if model.isupper() else str.title if model.istitle() else str.lower
    return [seen.get(code, in_case(word)) for code, word in enumerate(pair)]
