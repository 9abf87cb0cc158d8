"""What a chain did."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from dq_hb.data import provenance
from dq_hb.data.exact import with_cells
from dq_hb.data.pandas_versions import independent_copy
from dq_hb.data.table import as_text, unit_names
from dq_hb.errors import counted, listing
from dq_hb.imputation.worksheet import NO_DONOR, NOT_IMPUTED, Worksheet
from dq_hb.logic.atoms import is_blank
from dq_hb.stats import Floats, Ints, Mask

# How many cells or records a sentence names.
_MOST_NAMED = 5


class Imputation:
    """A period with its holes filled, and what a chain did to fill them.

    A wrong value that could not be replaced stays as it was reported.
    """

    def __init__(self, sheet: Worksheet) -> None:
        self._sheet = sheet
        self._given = sheet.panel.table

    def __repr__(self) -> str:
        return f"<{self.summary}>"

    @cached_property
    def imputed(self) -> dict[str, Mask]:
        """For each column, whether each row's value was imputed."""
        return dict(zip(self._sheet.columns, self._methods != NOT_IMPUTED, strict=True))

    @cached_property
    def table(self) -> Any:
        """The filled table: a new one, for pandas or Polars as the one that was given."""
        frame = self._given.frame
        changed = [name for name, marks in self.imputed.items() if marks.any()]
        if isinstance(frame, pl.DataFrame):
            return frame.with_columns(self._polars_column(name) for name in changed)
        frame = independent_copy(frame)
        for name in changed:
            frame[name] = self._pandas_column(name).array
        return frame

    @cached_property
    def marked(self) -> pl.DataFrame:
        """The filled table for Polars, with the methods in columns such as "revenue imputed"."""
        table = self.table if isinstance(self.table, pl.DataFrame) else pl.from_pandas(self.table)
        for name, codes in zip(self._sheet.columns, self._methods, strict=True):
            if self.imputed[name].any():
                table = provenance.mark_imputed(table, name, self._method_names(codes))
        return table

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row per imputed cell: `row`, `unit`, `column`, `old`, `new`, `method` and `donor`.

        The values are text, and a unit is its key or, without one, its row from 0.
        """
        sheet = self._sheet
        parts = []
        for place, name in enumerate(sheet.columns):
            rows = np.flatnonzero(self.imputed[name])
            old = self._as_text(place, sheet.original[place, rows])
            new = self._as_text(place, self._values[place, rows])
            part = {
                "row": pl.Series(rows),
                "unit": self._unit_names(rows),
                "column": pl.Series([name] * rows.size, dtype=pl.String),
                "old": pl.Series(old.tolist(), dtype=pl.String),
                "new": pl.Series(new.tolist(), dtype=pl.String),
                "method": self._method_names(sheet.methods[place, rows]),
                "donor": self._unit_names(sheet.donors[place, rows]),
            }
            parts.append(pl.DataFrame(part))
        return pl.concat(parts).sort("row", maintain_order=True).to_pandas()

    @cached_property
    def methods(self) -> dict[str, int]:
        """How many cells each method filled."""
        names = self._sheet.method_names
        counts = np.bincount(self._methods.ravel(), minlength=len(names) + 1)[1:]
        return {name: int(count) for name, count in zip(names, counts, strict=True) if count}

    @cached_property
    def totals(self) -> pd.DataFrame:
        """A row per `column` of numbers, with how many of its values were `imputed`.

        `before` and `after` are its weighted totals, and `change` is a share of the first.
        """
        sheet = self._sheet
        table = pd.DataFrame(
            {
                "column": sheet.columns,
                "imputed": (self._methods != NOT_IMPUTED).sum(axis=1),
                "before": self._weighted_totals(sheet.original),
                "after": self._weighted_totals(self._values),
            }
        )
        table["change"] = (table["after"] - table["before"]) / table["before"].abs()
        return table.drop(index=list(sheet.levels)).reset_index(drop=True)

    @property
    def holes(self) -> str | None:
        """A sentence on the missing values that are left in units of which something is known."""
        holes = self._unfilled & ~np.isfinite(self._values) & ~self._sheet.unknown
        return self._sentence_on(holes, "could not be imputed")

    @cached_property
    def problems(self) -> list[str]:
        """Sentences on the holes and wrong values that are left, and on broken rules."""
        has_value = np.isfinite(self._values)
        unknown = self._unfilled & ~has_value & self._sheet.unknown
        sentences = [
            self.holes,
            self._sentence_on(unknown, "left blank, as nothing is known of the unit"),
            self._sentence_on(self._unfilled & has_value, "could not be replaced"),
            self._out_of_time(),
            self._broken_rules(),
        ]
        return [sentence for sentence in sentences if sentence]

    @property
    def summary(self) -> str:
        """A few sentences on how many values each method gave, and on any problems."""
        headline = "Nothing was imputed."
        if self.methods:
            by_method = "; ".join(f"{count:,} by {name}" for name, count in self.methods.items())
            headline = f"Imputed {counted(sum(self.methods.values()), 'value')}: {by_method}."
        problems = [f"{problem[0].upper()}{problem[1:]}." for problem in self.problems]
        return " ".join([headline, *self._sheet.notes, *problems])

    @cached_property
    def _values(self) -> Floats:
        """The cells as they end up: a hole that nobody filled goes back to what was given."""
        sheet = self._sheet
        values = np.where(sheet.holes, sheet.original, sheet.values)
        for place in sheet.optional:
            values[place, is_blank(sheet.values[place])] = np.nan
        return values

    @cached_property
    def _methods(self) -> NDArray[np.uint16]:
        """Each cell's method. A blank that stays one was not imputed."""
        return np.where(
            np.isnan(self._values) & np.isnan(self._sheet.original),
            NOT_IMPUTED,
            self._sheet.methods,
        )

    @cached_property
    def _unfilled(self) -> Mask:
        """The cells that should have been given a value, and were not."""
        sheet = self._sheet
        unfilled: Mask = sheet.holes & ~sheet.locked
        # A unit that sent nothing, and that no imputer can fill, simply stays absent.
        absent = sheet.panel.absent
        unfilled[:, absent] &= np.isfinite(sheet.original[:, absent])
        return unfilled

    def _is_yes_no(self, place: int) -> bool:
        """Whether the rules use a column as yes or no, or it is of booleans."""
        if self._sheet.rules and place in self._sheet.logic.yes_no:
            return True
        name = self._sheet.columns[place]
        return place in self._sheet.levels and self._given.labels([name]).dtypes == [pl.Boolean]

    def _polars_column(self, name: str) -> pl.Series:
        place = self._sheet.place(name)
        rows = np.flatnonzero(self.imputed[name])
        given = self._given.labels([name]).to_series()
        values = self._values[place, rows]
        is_numeric = self._given.is_numeric(name)
        if self._is_yes_no(place) and not is_numeric:
            words = pl.Series(self._as_text(place, values).tolist(), dtype=pl.String)
            return with_cells(given, rows, words)
        if is_numeric and (self._is_yes_no(place) or place not in self._sheet.levels):
            return with_cells(given, rows, pl.Series(values, nan_to_null=True))
        filled = pl.from_pandas(self._pandas_column(name))
        return filled.cast(given.dtype) if given.dtype.is_temporal() else filled

    def _pandas_answers(self, name: str) -> "pd.Series[Any]":
        """A filled yes/no column, in its own type. Only blanks make it take a nullable one."""
        dtype = self._given.series(name).dtype
        answers = self._polars_column(name)
        filled = pd.Series(answers.to_list(), name=name, dtype=object)
        if isinstance(dtype, pd.CategoricalDtype):
            return filled.astype("category")
        if answers.has_nulls() and isinstance(dtype, np.dtype) and dtype.kind in "biu":
            return filled.astype("boolean" if dtype.kind == "b" else "Int64")
        return filled.astype(dtype)

    def _pandas_column(self, name: str) -> "pd.Series[Any]":
        """A filled column in the type that it was given in, if that can hold the new values."""
        place = self._sheet.place(name)
        given = self._given.series(name)
        values = self._values[place]
        if self._is_yes_no(place):
            return self._pandas_answers(name)
        if place in self._sheet.levels:
            texts = as_text(self._given.labels([name]).to_series()).to_list()
            as_given = dict(zip(texts, given, strict=True))
            cells = [as_given.get(text, text) for text in self._as_text(place, values)]
            dtype = "category" if isinstance(given.dtype, pd.CategoricalDtype) else None
            return pd.Series(cells, name=name, dtype=dtype)
        if self._given.is_float32(name):
            return pd.Series(values, name=name).astype(given.dtype)
        is_whole = (values == values.round()) | (np.isnan(values) & (place in self._sheet.optional))
        stays_integer = given.dtype.kind in "iu" and is_whole.all()
        if not stays_integer:
            return pd.Series(values, name=name)
        # Only the imputed values pass through floats, which cannot hold every long integer.
        imputed = self.imputed[name]
        is_nullable = isinstance(given.dtype, pd.api.extensions.ExtensionDtype)
        integer: Literal["Int64", "int64"] = (
            "Int64" if is_nullable or np.isnan(values).any() else "int64"
        )
        new_integers = pd.Series(values).where(imputed, 0).astype(integer)
        return given.astype(integer).rename(name).mask(imputed, new_integers)

    def _as_text(self, place: int, values: Floats) -> NDArray[Any]:
        """Some of a column's values as text, with None for missing ones."""
        if place not in self._sheet.levels:
            return as_text(pl.Series(values, nan_to_null=True)).to_numpy()
        levels = np.array([*self._sheet.levels[place], None], object)
        return levels.take(np.where(np.isnan(values), len(levels) - 1, values).astype(np.intp))

    def _method_names(self, codes: Ints) -> pl.Series:
        return pl.Series([None, *self._sheet.method_names], dtype=pl.String).gather(codes)

    def _unit_names(self, rows: Ints) -> pl.Series:
        """Each row's key or, without one, its number. `NO_DONOR` gives null."""
        panel = self._sheet.panel
        positions = pl.Series(rows).cast(pl.Int64).replace(NO_DONOR, None)
        if not panel.key:
            return positions.cast(pl.String)
        names = unit_names(panel.keys.select(pl.all().gather(positions)))
        return names.zip_with(positions.is_not_null(), pl.Series([None], dtype=pl.String))

    def _weighted_totals(self, cells: Floats) -> Floats:
        return np.nan_to_num(cells, posinf=0, neginf=0) @ self._sheet.weights

    def _sentence_on(self, cells: Mask, state: str) -> str | None:
        places, rows = np.nonzero(cells)
        if not rows.size:
            return None
        first = zip(self._unit_names(rows[:_MOST_NAMED]), places[:_MOST_NAMED], strict=True)
        names = [f"{unit} {self._sheet.columns[place]}" for unit, place in first]
        return f"{counted(rows.size, 'value')} {state}: {listing(names, total=rows.size)}"

    def _out_of_time(self) -> str | None:
        unsolved = int(np.count_nonzero(self._sheet.unsolved))
        return f"time_limit ran out for {counted(unsolved, 'record')}" if unsolved else None

    def _broken_rules(self) -> str | None:
        if not self._sheet.rules:
            return None
        logic = self._sheet.logic
        broken = ~logic.satisfied(logic.with_blanks(self._values))
        absent = self._sheet.panel.absent
        broken[absent] &= ~np.isnan(self._values[:, absent]).all(axis=0)
        rows = np.flatnonzero(broken)
        if not rows.size:
            return None
        units = listing(self._unit_names(rows[:_MOST_NAMED]).to_list(), total=rows.size)
        return f"a rule is still broken in {counted(rows.size, 'record')}: {units}"
