"""What a chain did."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from dq_hb.data import provenance
from dq_hb.data.exact import with_cells
from dq_hb.data.table import as_text, unit_names
from dq_hb.errors import counted, listing
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints, Mask


class Imputation:
    """A period with its holes filled. A wrong value that could not be replaced stays as it was.

    Attributes:
        imputed: For each column, whether each row's value was imputed.
    """

    def __init__(self, sheet: Worksheet) -> None:
        self._sheet, self._table = sheet, sheet.panel.table
        self._values = np.where(sheet.holes, sheet.original, sheet.values)
        self.imputed: dict[str, Mask] = dict(zip(sheet.columns, sheet.methods > 0, strict=True))
        self._left = sheet.holes & ~sheet.locked
        # A unit that sent nothing, and that no imputer can fill, simply stays absent.
        self._left[:, sheet.panel.absent] &= np.isfinite(sheet.original[:, sheet.panel.absent])

    @cached_property
    def table(self) -> Any:
        """A new table of the same kind as the one that was given."""
        frame, sheet = self._table.frame, self._sheet
        changed = [
            (place, name) for place, name in enumerate(sheet.columns) if self.imputed[name].any()
        ]
        if isinstance(frame, pl.DataFrame):
            return frame.with_columns(self._polars_column(*own) for own in changed)
        frame = frame.copy(deep=False)
        for place, name in changed:
            frame[name] = self._column(place, name).array
        return frame

    def _polars_column(self, place: int, name: str) -> pl.Series:
        if place in self._sheet.levels or not self._table.is_numeric(name):
            return pl.from_pandas(self._column(place, name))
        rows = np.flatnonzero(self.imputed[name])
        given = self._table.labels([name]).to_series()
        return with_cells(given, rows, pl.Series(self._values[place, rows]))

    def _column(self, place: int, name: str) -> "pd.Series[Any]":
        """In its own type, if that can hold the new values."""
        given, values = self._table.series(name), self._values[place]
        if place in self._sheet.levels:
            texts = as_text(self._table.labels([name]).to_series()).to_list()
            as_given = dict(zip(texts, given, strict=True))
            cells = [as_given.get(text, text) for text in self._spelt(place, values)]
            kind = "category" if isinstance(given.dtype, pd.CategoricalDtype) else None
            return pd.Series(cells, name=name, dtype=kind)
        if not (given.dtype.kind in "iu" and (values == values.round()).all()):
            return pd.Series(values, name=name)
        # Only the imputed values pass through floats, which cannot hold every long integer.
        is_nullable = isinstance(given.dtype, pd.api.extensions.ExtensionDtype)
        column = given.astype("Int64" if is_nullable else "int64").rename(name)
        return column.mask(
            self.imputed[name], pd.Series(values).where(self.imputed[name], 0).astype("int64")
        )

    def _spelt(self, place: int, values: Floats) -> NDArray[Any]:
        """Values as text, with None for missing ones."""
        if place not in self._sheet.levels:
            return as_text(pl.Series(values, nan_to_null=True)).to_numpy()
        levels = np.array([*self._sheet.levels[place], None], object)
        return levels.take(np.where(np.isnan(values), -1, values).astype(np.intp))

    def _units(self, rows: Ints) -> pl.Series:
        panel, known = self._sheet.panel, pl.Series(rows).cast(pl.Int64).replace(-1, None)
        return (
            unit_names(panel.keys.select(pl.all().gather(known))).zip_with(
                known.is_not_null(), pl.Series([None], dtype=pl.String)
            )
            if panel.key
            else known.cast(pl.String)
        )

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row per imputed cell: `row`, `unit`, `column`, `old`, `new`, `method` and `donor`.

        The values are text, and a unit is its key or, without one, its row from 0.
        """
        sheet, parts = self._sheet, []
        for place, name in enumerate(sheet.columns):
            rows = np.flatnonzero(self.imputed[name])
            texts = {
                "column": [name] * rows.size,
                "old": self._spelt(place, sheet.original[place, rows]).tolist(),
                "new": self._spelt(place, sheet.values[place, rows]).tolist(),
                "method": np.array(sheet.names, object)[sheet.methods[place, rows] - 1].tolist(),
            }
            part = pl.DataFrame({"row": rows, "unit": self._units(rows)}).hstack(
                pl.DataFrame(texts, dict.fromkeys(texts, pl.String))
            )
            parts.append(part.with_columns(donor=self._units(sheet.donors[place, rows])))
        return pl.concat(parts).sort("row", maintain_order=True).to_pandas()

    @cached_property
    def methods(self) -> dict[str, int]:
        """How many cells each method filled."""
        counts = np.bincount(self._sheet.methods.ravel(), minlength=len(self._sheet.names) + 1)[1:]
        return {
            name: int(count) for name, count in zip(self._sheet.names, counts, strict=True) if count
        }

    @cached_property
    def totals(self) -> pd.DataFrame:
        """For each column of numbers, its weighted total `before` and `after`, and the `change`."""
        sheet = self._sheet
        before, after = (
            np.nan_to_num(own, posinf=0, neginf=0) @ sheet.weights
            for own in (sheet.original, self._values)
        )
        table = pd.DataFrame(
            {
                "column": sheet.columns,
                "imputed": (sheet.methods > 0).sum(axis=1),
                "before": before,
                "after": after,
            }
        )
        table["change"] = (table["after"] - table["before"]) / table["before"].abs()
        return table.drop(index=list(sheet.levels)).reset_index(drop=True)

    @cached_property
    def marked(self) -> pl.DataFrame:
        """The table for Polars, with each value's method in a column such as "revenue imputed"."""
        table = self.table if isinstance(self.table, pl.DataFrame) else pl.from_pandas(self.table)
        names = pl.Series([None, *self._sheet.names], dtype=pl.String)
        for name, methods in zip(self._sheet.columns, self._sheet.methods, strict=True):
            if methods.any():
                table = provenance.mark_imputed(table, name, names[methods])
        return table

    def _name_cells(self, cells: Mask, state: str) -> str | None:
        places, rows = np.nonzero(cells)
        units = zip(self._units(rows[:5]), places, strict=False)
        first = listing(
            [f"{unit} {self._sheet.columns[own]}" for unit, own in units], total=rows.size
        )
        return f"{counted(rows.size, 'value')} {state}: {first}" if rows.size else None

    @property
    def holes(self) -> str | None:
        """A sentence on the missing values that are left in units of which something is known."""
        holes = self._left & ~np.isfinite(self._values) & ~self._sheet.unknown
        return self._name_cells(holes, "could not be imputed")

    @cached_property
    def problems(self) -> list[str]:
        """Sentences on the holes and wrong values that are left, and on broken rules."""
        sheet, wrong = self._sheet, self._left & np.isfinite(self._values)
        unknown = self._left & ~np.isfinite(self._values) & sheet.unknown
        found = [
            self.holes,
            self._name_cells(unknown, "left blank, as nothing is known of the unit"),
            self._name_cells(wrong, "could not be replaced"),
        ]
        if unsolved := np.count_nonzero(sheet.unsolved):
            found.append(f"time_limit ran out for {counted(int(unsolved), 'record')}")
        if sheet.rules and (rows := np.flatnonzero(~sheet.logic.satisfied(self._values))).size:
            units = listing(self._units(rows[:5]).to_list(), total=rows.size)
            found.append(f"a rule is still broken in {counted(rows.size, 'record')}: {units}")
        return [own for own in found if own]

    @property
    def summary(self) -> str:
        methods = "; ".join(f"{count:,} by {name}" for name, count in self.methods.items())
        count = counted(sum(self.methods.values()), "value")
        done = f"Imputed {count}: {methods}." if methods else "Nothing was imputed."
        return " ".join(
            [done, *self._sheet.notes, *(f"{own[0].upper()}{own[1:]}." for own in self.problems)]
        )

    def __repr__(self) -> str:
        return f"<{self.summary}>"
