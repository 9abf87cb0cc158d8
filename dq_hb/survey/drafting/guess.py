"""A first definition for someone's files."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import as_text
from dq_hb.errors import DataError, counted, listing, located
from dq_hb.reading.columns import require_columns
from dq_hb.reading.guessing.columns import guess_adjustments, guess_key, guess_label, guess_measures
from dq_hb.reading.guessing.long import LongGuess, guess_long, guess_unit_key
from dq_hb.reading.header import folded, respelling
from dq_hb.reading.layout import Layout, Long
from dq_hb.reading.merging import merge_sheets, oldest_first
from dq_hb.reading.reader import Sheet, read_table
from dq_hb.reading.workbook import SeveralSheetsError
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.definition import Survey
from dq_hb.survey.drafting.left_out import describe_left_out
from dq_hb.survey.drafting.periods import guess_periods
from dq_hb.survey.drafting.sheets import guess_sheet
from dq_hb.survey.drafting.start import guess_start
from dq_hb.survey.source import Source

# A column could form strata if it makes at most so many, with at least so many units on average.
_MOST_STRATA = 200
_LEAST_STRATUM_UNITS = 5
_UNATTENDED_NOTE = (
    "Each period becomes final unattended, unless its delivery is stopped, and its flagged values "
    "are kept out of later baselines. Remove `finalise: unattended` to wait for review."
)


@dataclass(frozen=True)
class Guess:
    """What some files seem to be. `guess_survey` makes one.

    Attributes:
        definition: The survey's fields, without its suites.
        notes: Sentences on what was guessed.
        calendar: The survey's periods.
        key: The columns that identify a unit.
        tables: Each period's respondents, oldest first, from the first that is not mostly blank.
        figures: The columns of amounts.
        labels: The columns that could form strata.
    """

    definition: dict[str, Any]
    notes: list[str]
    calendar: Calendar
    key: list[str]
    tables: dict[str, pl.DataFrame]
    figures: list[str]
    labels: list[str]


class _Units(NamedTuple):
    """How units are identified and named.

    Attributes:
        key: The columns that identify a unit.
        label: The column with its name.
        placeholders: The ids, in the key's first column, of rows that are no respondents.
        adjustments: The placeholders that count in totals.
    """

    key: list[str]
    label: str | None
    placeholders: list[str]
    adjustments: list[str]

    def fields(self) -> dict[str, Any]:
        """What a definition says about them."""
        fields: dict[str, Any] = {"key": self.key}
        if self.label:
            fields["label"] = self.label
        excluded = [code for code in self.placeholders if code not in self.adjustments]
        for name, codes in (("exclude", excluded), ("adjustments", self.adjustments)):
            if codes:
                fields[name] = {self.key[0]: codes if len(codes) > 1 else codes[0]}
        return fields

    def notes(self) -> list[str]:
        notes = [f"A unit is identified by {', '.join(self.key)}."]
        if self.placeholders:
            notes.append(
                f"Rows with {self.key[0]} {listing(self.placeholders)} are no respondents."
            )
        if self.adjustments:
            notes.append(
                f"Those with {listing(self.adjustments)} are adjustments, and count in totals."
            )
        return notes


def guess_survey(
    files: Sequence[Path],
    folder: Path,
    layout: Layout,
    *,
    name: str | None,
    key: Sequence[str],
    frequency: str | None,
) -> Guess:
    """Read some files, and guess whichever of `name`, `key` and `frequency` are not given.

    Paths in the definition start at `folder`.
    """
    notes: list[str] = []
    # A long table's periods and key are found in its rows as they stand.
    given_long = layout.long
    sheets, layout = _read(files, layout.replace(long=None), key, notes)
    periods = guess_periods(sheets, folder)
    definition: dict[str, Any] = {
        "name": name or _guess_name(files),
        "frequency": frequency or periods.frequency,
        "start": periods.example,
        "key": "?",
        "source": periods.source | layout.settings(),
    }
    # The key is not known yet, but this is enough to find the periods as the survey will.
    draft = Survey(**definition, suites="?", folder=folder.absolute())
    sheets_by_period = _sheets_by_period(draft, sheets, notes)
    notes.append(_describe_periods(draft, list(sheets_by_period)))

    samples = _longest_tables(sheets_by_period.values())
    if found := _find_long(sheets, samples, given_long, key, draft.source):
        key = found.key
        sheets, layout = _read_long(sheets, layout, found, draft.source, notes)
        definition["source"] = periods.source | layout.settings()
        sheets_by_period = _sheets_by_period(draft, sheets, notes=[])
        samples = _longest_tables(sheets_by_period.values())
    units = _guess_units(samples, key, draft.source)
    definition |= units.fields()
    notes += units.notes()

    if periods.finals_path:
        definition["finals"] = {"path": periods.finals_path}
        notes.append(f"The finals are the files {periods.finals_path}.")
    else:
        definition["finalise"] = "unattended"
        notes.append(_UNATTENDED_NOTE)

    tables = {
        period: _respondents(period_sheets, samples[-1].columns, units, layout)
        for period, period_sheets in sheets_by_period.items()
    }
    figures = _guess_figures(tables, list(sheets.values()), units.key, draft.source, notes)
    start = guess_start(tables, figures, draft.calendar)
    definition["start"] = start.first_edited
    notes += start.notes
    tables = {period: table for period, table in tables.items() if period >= start.first_filled}
    labels = _possible_strata(list(tables.values()), taken=[*figures, *draft.source.period])
    return Guess(definition, notes, draft.calendar, units.key, tables, figures, labels)


def _read(
    files: Sequence[Path], layout: Layout, key: Sequence[str], notes: list[str]
) -> tuple[dict[Path, Sheet], Layout]:
    """Each file's sheet, and the layout that read them. A choice of sheet is added to `notes`."""
    try:
        return {path: read_table(path, key=key, layout=layout) for path in files}, layout
    except SeveralSheetsError:
        layout = guess_sheet(files, layout, key)
    sheets = {path: read_table(path, key=key, layout=layout) for path in files}
    names = dict.fromkeys(sheet.form.worksheet for sheet in sheets.values())
    shown = listing([repr(name) for name in names if name])
    notes.append(f"The data is on the first of several sheets, {shown}.")
    return sheets, layout


def _find_long(
    sheets: dict[Path, Sheet],
    samples: list[pl.DataFrame],
    given: Long | None,
    key: Sequence[str],
    source: Source,
) -> LongGuess | None:
    """How the tables are long, if the user says that they are or they seem to be."""
    if not given:
        return None if source.wide else guess_long(samples, key, source.period)
    names = [given.item, given.value]
    samples = [table.rename(respelling(table.columns, names)) for table in samples]
    for sheet in sheets.values():
        with located(sheet.place):
            columns = sheet.table.columns
            require_columns([*columns, *respelling(columns, names).values()], names)
    return LongGuess(given, guess_unit_key(samples, given, key, source.period))


def _read_long(
    as_they_stand: dict[Path, Sheet],
    layout: Layout,
    found: LongGuess,
    source: Source,
    notes: list[str],
) -> tuple[dict[Path, Sheet], Layout]:
    """Each file's sheet with a column for each item, and the layout that reads them so."""

    def read(layout: Layout) -> dict[Path, Sheet]:
        with_periods = source.replace(**layout.settings())
        return {
            path: read_table(path, key=found.key, labels=source.period, layout=with_periods)
            for path in as_they_stand
        }

    long = found.long
    layout = layout.replace(long=long)
    sheets = read(layout)
    headers = {folded(name) for sheet in as_they_stand.values() for name in sheet.table.columns}
    names = {folded(name): name for sheet in sheets.values() for name in sheet.table.columns}
    marks = provenance.value_markers(names.values())
    items = sorted(
        name for name in names.values() if folded(name) not in headers and name not in marks
    )
    notes.append(
        f"The table is long, with a row for each {long.item} and its {long.value}. Its "
        f"{counted(len(items), 'item')} become columns: {listing(items)}."
    )
    notes += max(sheets.values(), key=lambda sheet: len(sheet.table)).notes
    if source.period and len(sheets) == 1:
        return sheets, layout
    # A file cannot say which items it lacks, so the definition lists them.
    in_words = {folded(name) for sheet in sheets.values() for name in sheet.problems}
    layout = layout.replace(numbers=[item for item in items if folded(item) not in in_words])
    return read(layout), layout


def _guess_name(files: Sequence[Path]) -> str:
    """The words with which all of the files' names begin, or else their folder's."""
    stems = [path.name.partition(".")[0] for path in files]
    shared = os.path.commonprefix(stems)  # noqa: RUF071 (these are names, not paths)
    words = re.findall("[a-z]{2,}", shared.lower())
    if not words:
        words = re.findall("[a-z]+[0-9a-z]*", files[0].absolute().parent.name.lower())
    return "_".join(words) or "survey"


def _sheets_by_period(
    draft: Survey, sheets: dict[Path, Sheet], notes: list[str]
) -> dict[str, list[Sheet]]:
    """Each period's sheets, oldest first. Other files that the path finds are added to `notes`."""
    given = {Path(os.path.abspath(path)): sheet for path, sheet in sheets.items()}  # noqa: PTH100
    files = draft.source.files(draft.folder, draft.calendar)
    periods: dict[str, list[Sheet]] = {}
    for path in oldest_first(files):
        if path not in given:
            notes.append(f"The path also matches {path.name}, which you did not name.")
        elif period_in_name := files[path]:
            periods.setdefault(period_in_name, []).append(given[path])
        else:
            for period, sheet in draft.source.split(given[path], draft.calendar).items():
                periods.setdefault(period, []).append(sheet)
    return dict(sorted(periods.items()))


def _describe_periods(draft: Survey, periods: list[str]) -> str:
    columns = [*draft.source.period, *draft.source.wide.values()]
    told_apart_by = ", ".join(columns) if columns else "the files' names"
    count = counted(len(periods), f"{draft.frequency} period")
    return f"{count}, {periods[0]} to {periods[-1]}, told apart by {told_apart_by}."


def _longest_tables(periods: Iterable[list[Sheet]]) -> list[pl.DataFrame]:
    """Each period's longest table, as a late file has few rows, spelt like the last period's."""
    tables = [max((sheet.table for sheet in sheets), key=len) for sheets in periods]
    return [table.rename(respelling(table.columns, tables[-1].columns)) for table in tables]


def _guess_units(tables: list[pl.DataFrame], given_key: Sequence[str], source: Source) -> _Units:
    key, placeholders = guess_key(tables, given_key, source.period)
    label = guess_label(tables)
    adjustments = guess_adjustments(tables, key[0], label, placeholders) if label else []
    return _Units(key, label, placeholders, adjustments)


def _respondents(
    sheets: list[Sheet], spellings: list[str], units: _Units, layout: Layout
) -> pl.DataFrame:
    """One period's sheets as one table, without the rows that are no respondents."""
    kept = []
    for sheet in sheets:
        table = sheet.table.rename(respelling(sheet.table.columns, spellings))
        is_placeholder = as_text(table[units.key[0]]).is_in(units.placeholders).fill_null(False)
        kept.append(replace(sheet, table=table.filter(~is_placeholder)))
    return merge_sheets(kept, units.key, layout).table


def _guess_figures(
    periods: dict[str, pl.DataFrame],
    sheets: list[Sheet],
    key: list[str],
    source: Source,
    notes: list[str],
) -> list[str]:
    """The columns to edit. Why other columns of numbers are not edited is added to `notes`."""
    tables = list(periods.values())
    taken = [*key, *source.period]
    amounts = guess_measures(tables, taken, key=key)
    figures = list(source.wide) or amounts
    unreadable = {}
    for name in guess_measures(tables, taken, mostly=True, key=key):
        problems = [sheet.problems[name] for sheet in sheets if name in sheet.problems]
        if problems and name not in figures:
            unreadable[name] = f"No edit yet, because {problems[0]}"
    left_out = describe_left_out(periods, {*figures, *amounts, *taken, *unreadable}, key)
    if undated := [name for name in amounts if name not in figures]:
        left_out.append(f"Not edited, as the header names no period: {', '.join(undated)}.")
    if not figures:
        causes = [*unreadable.values(), *left_out]
        raise DataError(" ".join(["no column looks like an amount.", *causes]))
    notes += [*unreadable.values(), f"To edit: {', '.join(figures)}.", *left_out]
    return figures


def _possible_strata(tables: list[pl.DataFrame], taken: Sequence[str]) -> list[str]:
    most_values = min(_MOST_STRATA, len(tables[-1]) / _LEAST_STRATUM_UNITS)
    return [
        column.name
        for column in tables[-1]
        if column.name not in taken
        and all(column.name in table.columns for table in tables)
        and 1 < column.n_unique() <= most_values
    ]
