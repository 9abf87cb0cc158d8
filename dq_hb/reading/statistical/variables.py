"""A variable's values as a column: its missing values, its precision and its value labels."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dq_hb.data.table import as_text, widened

# More labels than this are hardly in alphabetical order by chance.
_MOST_ANSWERS = 5
_PERIOD = re.compile(r"(19|20)\d\d|jan|feb|mar(ch)?\b|apr|may\b|jun|jul|aug|sep|oct|nov|dec", re.I)


@dataclass(frozen=True)
class Variable:
    """A column as a file holds it.

    Attributes:
        name: Its name.
        stored: Its text, or its numbers with NaN for the missing ones.
        is_float32: Whether the file has its numbers in single precision.
        tags: If it has special missing values such as .A, each row's letter or None.
        missing_ranges: The lowest and highest of each range of values that is declared missing.
        display_format: How it is shown, which alone tells a date from a number.
        labels: What its values are called.
    """

    name: str
    stored: list[str | None] | NDArray[np.float64]
    is_float32: bool
    tags: list[str | None] | None
    missing_ranges: list[tuple[Any, Any]]
    display_format: str
    labels: dict[Any, str]

    def values_and_codes(self) -> tuple[pl.Series, pl.Series]:
        """The values with all missing ones blank, and the codes of those, such as .A or 999."""
        if isinstance(self.stored, list):
            values = pl.Series(self.stored, dtype=pl.String).str.strip_chars().replace("", None)
        else:
            values = pl.Series(self.stored, nan_to_null=True)
        if self.is_float32:
            values = widened(values.cast(pl.Float32))

        codes = pl.repeat(None, len(values), dtype=pl.String, eager=True)
        if self.tags:
            codes = "." + pl.Series(self.tags, dtype=pl.String)
        for lowest, highest in self.missing_ranges:
            is_missing = ((values >= lowest) & (values <= highest)).fill_null(False)
            codes = as_text(values).zip_with(is_missing, codes)
            values = values.set(is_missing, None)
        return values, codes

    def encoded_text(self, values: pl.Series) -> pl.Series | None:
        """The values' labels, if the numbers are only their places in alphabetical order.

        Stata's `encode`, SPSS's `AUTORECODE` and R's and pandas' categories number text so. The
        same text may have another number in the next file.
        """
        numbers = sorted(code for code in self.labels if not isinstance(code, str))
        if not numbers or not values.dtype.is_numeric():
            return None
        texts = [self.labels[number] for number in numbers]
        are_places = numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
        if not are_places or texts not in (sorted(texts), sorted(texts, key=str.casefold)):
            return None
        if all(re.match(rf"0*{number:.0f}\b", self.labels[number]) for number in numbers):
            return None  # as in "1 Agree", the numbers are meant
        text = values.replace_strict(list(map(float, numbers)), texts, default=None)
        return text if text.null_count() == values.null_count() else None

    @property
    def may_be_answers(self) -> bool:
        """Whether its labels may be a question's answers, such as no and yes, with set numbers."""
        labels = self.labels.values()
        return len(labels) <= _MOST_ANSWERS and not all(map(_PERIOD.match, labels))
