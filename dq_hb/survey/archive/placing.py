"""Finding the cells that decisions are about, for all of a period's decisions at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.exact import with_cells
from dq_hb.data.provenance import Provenance
from dq_hb.stats import Ints, Mask
from dq_hb.survey.archive.entries import Cell, column_now, columns_now, spell_each
from dq_hb.survey.definition import Survey
from dq_hb.survey.store.entries import NO_ENTRIES, Action, Entries, Entry

# Which of a decision's values a cell must have to be its own. None stands for any value.
Fit = Literal["old", "new"] | None


@dataclass(frozen=True, eq=False)
class Placed(Mapping[Cell, Entry]):
    """Some decisions by their cells, oldest first. Of several on one cell, it gives the latest.

    Attributes:
        entries: The decisions.
        rows: The row that each is about.
        columns: The column that each is about, as the table now names it.
    """

    entries: Entries
    rows: Ints
    columns: pl.Series
    _by_action: dict[Action, "Placed"] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, entries: Entries, cells: Mapping[int, Cell]) -> "Placed":
        """Those of some decisions whose cells are given, by the decision's number."""
        entries = entries.numbered(cells)
        in_order = [cells[number] for number in entries.numbers.tolist()]
        rows = np.array([cell.row for cell in in_order], np.intp)
        return cls(entries, rows, pl.Series([cell.column for cell in in_order], dtype=pl.String))

    def __getitem__(self, cell: Cell) -> Entry:
        return self.entries[self._places[cell]]

    def __iter__(self) -> Iterator[Cell]:
        return map(Cell._make, self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __bool__(self) -> bool:
        return bool(self.entries)

    @cached_property
    def _places(self) -> dict[tuple[int, str], int]:
        return {cell: place for place, cell in enumerate(self._cells())}

    def _cells(self) -> Iterator[tuple[int, str]]:
        return zip(self.rows.tolist(), self.columns.to_list(), strict=True)

    def cells(self) -> dict[int, Cell]:
        """The cell of each decision, by its number."""
        return dict(zip(self.entries.numbers.tolist(), map(Cell._make, self._cells()), strict=True))

    def followers(self) -> dict[int, int]:
        """By a decision's number, that of the next one on the same cell, if there is one."""
        shared = self.only(np.bincount(self.rows)[self.rows] > 1)
        followers = {}
        latest: dict[tuple[int, str], int] = {}
        for number, cell in zip(shared.entries.numbers.tolist(), shared._cells(), strict=True):
            if cell in latest:
                followers[latest[cell]] = number
            latest[cell] = number
        return followers

    def only(self, is_kept: Mask) -> "Placed":
        """The decisions for which a mask is true."""
        return self.at(np.flatnonzero(is_kept))

    def at(self, places: Ints) -> "Placed":
        """The decisions at some places among these."""
        if not places.size:
            return NOTHING_PLACED
        entries = self.entries[places]
        if entries is self.entries:
            return self
        return Placed(entries, self.rows[places], self.columns.gather(places))

    def joined_by(self, others: "Placed") -> "Placed":
        """These decisions and some others, which are about the same table."""
        if not self:
            return others
        both = self.entries + others.entries
        rows, columns = np.append(self.rows, others.rows), pl.concat([self.columns, others.columns])
        return Placed(both, rows, columns).at(np.argsort(both.numbers, kind="stable"))

    def on_rows(self, rows: Sequence[int]) -> "Placed":
        """The decisions on some units."""
        return self.only(np.isin(self.rows, rows))

    def has_action(self, action: Action) -> Mask:
        """Which of the decisions say a certain thing."""
        return (self.entries.table["action"] == action.value).to_numpy()

    def saying(self, action: Action) -> "Placed":
        """The decisions that say a certain thing."""
        if action not in self._by_action:
            self._by_action[action] = self.only(self.has_action(action))
        return self._by_action[action]

    @cached_property
    def places_by_column(self) -> dict[str, Ints]:
        """For each column that has decisions, their places among these."""
        places = self.columns.to_frame("column").with_row_index("place")
        grouped = places.group_by("column", maintain_order=True).agg("place")
        return {column: group.to_numpy() for column, group in zip(*grouped, strict=True)}

    def rows_by_column(self) -> dict[str, Ints]:
        """For each column that has decisions, the rows that they are about."""
        return {column: self.rows[places] for column, places in self.places_by_column.items()}

    def numbers_at(self, rows: Ints, column: str | None = None) -> Ints:
        """The number of the latest decision on each of some rows, in a column or in any, or 0."""
        if not self or (column is not None and column not in self.places_by_column):
            return np.zeros(rows.size, np.intp)
        places = slice(None) if column is None else self.places_by_column[column]
        by_row = np.zeros(max(self.rows.max(), rows.max(initial=0)) + 1, np.intp)
        np.maximum.at(by_row, self.rows[places], self.entries.numbers[places])
        return by_row[rows]


NOTHING_PLACED = Placed(NO_ENTRIES, np.zeros(0, np.intp), pl.Series(dtype=pl.String))


def place(entries: Entries, table: pl.DataFrame, survey: Survey, fit: Fit = "old") -> Placed:
    """Some decisions, each with the cell that it is about.

    A decision is left out unless exactly one row has its unit and the value that should `fit`. By
    default, that is the value which was reviewed.
    """
    if not entries:
        return NOTHING_PLACED
    places, rows = _rows_of_units(entries, table, survey)
    candidates = Placed(entries[places], rows, entries.table["column"].gather(places))
    fits = np.zeros(places.size, bool)
    names = {}
    for name, on_column in candidates.places_by_column.items():
        if not (column := column_now(name, table, survey)):
            continue
        names[name] = column
        if fit:
            values = spell_each(table[column].gather(rows[on_column]))
            fits[on_column] = values.eq_missing(candidates.entries.table[fit].gather(on_column))
        else:
            fits[on_column] = True
    is_alone = np.bincount(places[fits], minlength=len(entries))[places] == 1
    found = candidates.only(fits & is_alone)
    if renamed := {name: column for name, column in names.items() if name != column}:
        return Placed(found.entries, found.rows, found.columns.replace(renamed))
    return found


def _rows_of_units(entries: Entries, table: pl.DataFrame, survey: Survey) -> tuple[Ints, Ints]:
    """Each decision's place with each row that has its unit, under the key that it was made by."""
    keys = {tuple(basis.get("key", survey.key)) for basis in entries.bases}
    places, rows = np.zeros((2, 0), np.intp)
    for key_then in keys:
        if not (key := columns_now(key_then, table, survey)):
            continue
        is_under_key = entries.is_based_on("key", list(key_then), list(survey.key))
        units = entries.table["unit"]
        chosen = np.flatnonzero(is_under_key & (units.list.len().to_numpy() == len(key)))
        units = units.gather(chosen)
        sought = pl.DataFrame({str(n): units.list.get(n) for n in range(len(key))})
        present = pl.DataFrame([spell_each(table[name]) for name in key], sought.columns)
        matched = sought.with_row_index("place").join(
            present.with_row_index("row"), sought.columns, nulls_equal=True
        )
        places = np.append(places, chosen[matched["place"].to_numpy()])
        rows = np.append(rows, matched["row"].to_numpy())
    order = np.argsort(places, kind="stable")
    return places[order], rows[order]


def with_decided_marks(final: pl.DataFrame, entries: Entries, survey: Survey) -> pl.DataFrame:
    """A final with marks on the values that the decisions confirmed or corrected."""
    provenances = {Action.CONFIRM: Provenance.CONFIRMED, Action.CORRECT: Provenance.CORRECTED}
    entries = entries.where(pl.col("action").is_in([action.value for action in provenances]))
    placed = place(entries, final, survey, "new")
    for column, places in placed.places_by_column.items():
        actions = placed.entries.table["action"].gather(places)
        pairs = zip(placed.rows[places].tolist(), actions.to_list(), strict=True)
        marks = {row: provenances[action] for row, action in pairs}
        final = provenance.mark_decided(final, column, marks)
    return final


def corrected(reported: pl.DataFrame, decisions: Placed) -> pl.DataFrame:
    """A table with the corrections among some decisions. With none, it is the very same table."""
    corrections = decisions.saying(Action.CORRECT)
    if not corrections:
        return reported
    new_values = corrections.entries.table["new"]
    return reported.with_columns(
        with_cells(reported[column], corrections.rows[places], new_values.gather(places))
        for column, places in corrections.places_by_column.items()
    )
