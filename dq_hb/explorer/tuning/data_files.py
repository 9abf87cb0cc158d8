"""Files that belong to no survey, read and sorted into periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from dq_hb.errors import DataError, listing
from dq_hb.reading.guessing.columns import guess_key, guess_label, guess_measures
from dq_hb.reading.header import respelling
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import Sheet, read_table
from dq_hb.reading.workbook import SeveralSheetsError
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.drafting.periods import split_periods
from dq_hb.survey.review.file_decisions import file_digest

# What the periods are called if nothing in the files names them. Decisions are filed under these.
CURRENT_FILE = "0"
EARLIER_FILE = "1"


class _Periods(NamedTuple):
    """Each period's table, oldest first. There is a calendar if the files name their periods."""

    calendar: Calendar | None
    tables: dict[str, pl.DataFrame]


class _Identity(NamedTuple):
    """The key, and the ids in its first column that are no respondents, such as totals."""

    key: tuple[str, ...]
    non_respondents: list[str]


@dataclass(frozen=True, eq=False)
class DataFiles:
    """A file and perhaps an earlier one. Either may hold several periods, told apart by a column.

    Attributes:
        layout: How they were read.
        took_first_sheet: Whether a workbook had several sheets, and none was chosen.
        digest: Identifies the contents of the first file.
        calendar: The kind of periods in the files, if they name any.
        tables: Each period's respondents, oldest period first.
        label: The column of respondents' names.
        notes: What was left out.
        unread: Why some columns that look like amounts could not be read as numbers.
    """

    paths: Sequence[Path]
    layout: Layout
    took_first_sheet: bool
    digest: str
    calendar: Calendar | None
    tables: dict[str, pl.DataFrame]
    key: tuple[str, ...]
    label: str | None
    notes: list[str]
    unread: list[str]

    @classmethod
    def read(cls, paths: Sequence[Path], layout: Layout, key: Sequence[str] = ()) -> Self:
        """Read the files. With no `key`, it is guessed."""
        took_first_sheet = False
        try:
            sheets = _read_sheets(paths, key, layout)
        except SeveralSheetsError as error:
            took_first_sheet = True
            layout = layout.replace(sheet=error.sheets[0])
            sheets = _read_sheets(paths, key, layout)
        identity = _identify(list(_split(sheets).tables.values()), key)
        if identity.key and not key:
            # Read again with the ids as text, so that they keep their leading zeros.
            sheets = _read_sheets(paths, identity.key, layout)
        calendar, tables = _split(sheets)

        notes = []
        if not identity.key and len(tables) > 1:
            notes.append("Choose the key, so that units can be matched between periods.")
        if identity.non_respondents:
            id_column, ids = identity.key[0], identity.non_respondents
            notes.append(f"Rows with {id_column} {listing(ids)} are no respondents.")
            is_respondent = ~pl.col(id_column).is_in(ids).fill_null(False)
            tables = {period: table.filter(is_respondent) for period, table in tables.items()}
        current = sheets[0]
        amounts = guess_measures([current.table], identity.key, mostly=True)
        return cls(
            paths,
            layout,
            took_first_sheet=took_first_sheet,
            digest=file_digest(paths[0], layout.sheet),
            calendar=calendar,
            tables=tables,
            key=identity.key,
            label=guess_label(list(tables.values())),
            notes=[*notes, *current.notes],
            unread=[why for name, why in current.problems.items() if name in amounts],
        )

    @property
    def period_titles(self) -> dict[str, str]:
        """The periods that the files name, latest first."""
        if not self.calendar:
            return {}
        return {period: self.calendar.title(period) for period in reversed(self.tables)}


def _read_sheets(paths: Sequence[Path], key: Sequence[str], layout: Layout) -> list[Sheet]:
    return [read_table(path, key=key, layout=layout) for path in paths]


def _split(sheets: list[Sheet]) -> _Periods:
    spellings = sheets[0].table.columns
    sheets = [
        replace(sheet, table=sheet.table.rename(respelling(sheet.table.columns, spellings)))
        for sheet in sheets
    ]
    if named_periods := split_periods(sheets):
        calendar, tables = named_periods
        return _Periods(calendar, dict(sorted(tables.items())))
    if len(sheets) == 1:
        return _Periods(None, {CURRENT_FILE: sheets[0].table})
    current, earlier = sheets
    return _Periods(None, {EARLIER_FILE: earlier.table, CURRENT_FILE: current.table})


def _identify(tables: list[pl.DataFrame], given_key: Sequence[str]) -> _Identity:
    """Check the given key, or guess one. The key is empty if nothing looks like an id."""
    try:
        key, non_respondents = guess_key(tables, given_key, ())
    except DataError:
        if given_key:
            raise DataError(
                f"{', '.join(given_key)} does not tell all rows apart. Add a column to the key."
            ) from None
        return _Identity((), [])
    # An amount may differ in every row, and is still no id.
    if not given_key and (not key or key[0] in guess_measures(tables, ())):
        return _Identity((), [])
    return _Identity(tuple(key), non_respondents)
