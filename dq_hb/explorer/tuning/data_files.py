"""Files that belong to no survey, read and sorted into periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from dq_hb.errors import DataError, listing
from dq_hb.reading.guessing.columns import guess_key, guess_label, guess_measures
from dq_hb.reading.header import folded, respelling
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import Sheet, read_table
from dq_hb.reading.workbook import SeveralSheetsError
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.drafting.periods import split_periods
from dq_hb.survey.drafting.sheets import guess_sheet
from dq_hb.survey.review.file_decisions import file_digest

# What the periods are called if nothing in the files names them. Decisions are filed under these.
CURRENT_FILE = "0"
EARLIER_FILE = "1"


class _Periods(NamedTuple):
    """Each period's rows, oldest first. There is a calendar if the files name their periods."""

    calendar: Calendar | None
    sheets: dict[str, Sheet]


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
        digests: What identifies the contents of each file.
        calendar: The kind of periods in the files, if they name any.
        sheets: Each period's respondents, oldest period first.
        origins: For each period, which of the `paths` it is from.
        label: The column of respondents' names.
        notes: What was left out.
        unread: Why some columns that look like amounts could not be read as numbers.
    """

    paths: Sequence[Path]
    layout: Layout
    took_first_sheet: bool
    digests: list[str]
    calendar: Calendar | None
    sheets: dict[str, Sheet]
    origins: dict[str, int]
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
        except SeveralSheetsError:
            took_first_sheet = True
            layout = guess_sheet(paths, layout, key)
            sheets = _read_sheets(paths, key, layout)
        _require_tables(sheets)
        identity = _identify([sheet.table for sheet in _split(sheets).sheets.values()], key)
        if identity.key and not key:
            # Read again with the ids as text, so that they keep their leading zeros.
            sheets = _read_sheets(paths, identity.key, layout)
        calendar, periods = _split(sheets)
        places = [sheet.place for sheet in sheets]

        notes = []
        if not identity.key and len(periods) > 1:
            notes.append("Choose the key, so that units can be matched between periods.")
        if identity.non_respondents:
            id_column, ids = identity.key[0], identity.non_respondents
            notes.append(f"Rows with {id_column} {listing(ids)} are no respondents.")
            periods = {period: _without(sheet, id_column, ids) for period, sheet in periods.items()}
        current = sheets[0]
        amounts = guess_measures([current.table], identity.key, mostly=True)
        return cls(
            paths,
            layout,
            took_first_sheet=took_first_sheet,
            digests=[file_digest(path, layout.sheet) for path in paths],
            calendar=calendar,
            sheets=periods,
            origins={period: places.index(sheet.place) for period, sheet in periods.items()},
            key=identity.key,
            label=guess_label([sheet.table for sheet in periods.values()]),
            notes=[*notes, *current.notes],
            unread=[why for name, why in current.problems.items() if name in amounts],
        )

    @property
    def period_titles(self) -> dict[str, str]:
        """The periods that the files name, latest first."""
        if not self.calendar:
            return {}
        return {period: self.calendar.title(period) for period in reversed(self.sheets)}


def _read_sheets(paths: Sequence[Path], key: Sequence[str], layout: Layout) -> list[Sheet]:
    return [read_table(path, key=key, layout=layout) for path in paths]


def _require_tables(sheets: list[Sheet]) -> None:
    """Refuse a file that the reader got through, but that is no table of amounts."""
    for sheet in sheets:
        if not any(dtype.is_numeric() for dtype in sheet.table.dtypes):
            amounts = guess_measures([sheet.table], (), mostly=True)
            causes = [why for name, why in sheet.problems.items() if name in amounts]
            advice = causes[0] if causes else "it should be a table, with a row for each unit."
            raise DataError(f"{sheet.place}: has no column of numbers: {advice}")
    headers = [set(map(folded, sheet.table.columns)) for sheet in sheets]
    if not set.intersection(*headers):
        raise DataError(f"{sheets[1].place}: has none of the columns of {sheets[0].place}")


def _without(sheet: Sheet, id_column: str, ids: list[str]) -> Sheet:
    is_kept = ~sheet.table[id_column].is_in(ids).fill_null(False)
    return replace(sheet, table=sheet.table.filter(is_kept), rows=sheet.rows.filter(is_kept))


def _split(sheets: list[Sheet]) -> _Periods:
    spellings = sheets[0].table.columns
    sheets = [
        replace(sheet, table=sheet.table.rename(respelling(sheet.table.columns, spellings)))
        for sheet in sheets
    ]
    if named_periods := split_periods(sheets):
        calendar, periods = named_periods
        return _Periods(calendar, dict(sorted(periods.items())))
    if len(sheets) == 1:
        return _Periods(None, {CURRENT_FILE: sheets[0]})
    current, earlier = sheets
    return _Periods(None, {EARLIER_FILE: earlier, CURRENT_FILE: current})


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
