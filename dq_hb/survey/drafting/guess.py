"""A first definition for someone's files."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from dq_hb.data.table import as_text
from dq_hb.errors import DataError, counted, listing
from dq_hb.reading.guessing.columns import guess_adjustments, guess_key, guess_label, guess_measures
from dq_hb.reading.header import respelling
from dq_hb.reading.layout import Layout
from dq_hb.reading.merging import merge_sheets, oldest_first
from dq_hb.reading.reader import Sheet, read_table
from dq_hb.reading.workbook import SeveralSheetsError
from dq_hb.survey.definition import Survey
from dq_hb.survey.drafting.periods import guess_periods

_MOST_STRATA = 200


class Guess:
    """What some files seem to be.

    Attributes:
        definition: The survey's fields, without its suites.
        notes: Sentences on what was guessed.
        tables: Each period's respondents, oldest first.
        figures: The columns of amounts.
        labels: The columns that could form strata.
    """

    def __init__(
        self,
        files: Sequence[Path],
        folder: Path,
        layout: Layout,
        *,
        name: str | None,
        key: Sequence[str],
        frequency: str | None,
    ) -> None:
        self.notes: list[str] = []
        layout, sheets = self._read(files, layout, key)
        periods = guess_periods(sheets, folder)
        stem = os.path.commonprefix([path.name.partition(".")[0] for path in files])  # noqa: RUF071
        words = re.findall("[a-z]{2,}", stem.lower()) or re.findall(
            "[a-z]+[0-9a-z]*", files[0].absolute().parent.name.lower()
        )
        self.definition: dict[str, Any] = {
            "name": name or "_".join(words) or "survey",
            "frequency": frequency or periods.frequency,
            "start": periods.example,
            "key": list(key),
            "source": periods.source | layout.settings(),
        }
        unknown: dict[str, Any] = {"key": "?", "suites": "?", "folder": folder.absolute()}
        survey = Survey(**self.definition | unknown)
        parts = self._periods(survey, sheets)
        # A late file has few rows, so each period's longest one shows what it is like.
        tables = {
            period: max((sheet.table for sheet in files), key=len)
            for period, files in parts.items()
        }
        self.definition["start"] = min(tables)
        how = survey.source.period or survey.source.wide.values() or ["the files' names"]
        self.notes.append(
            f"{counted(len(tables), f'{survey.frequency} period')}, "
            f"{min(tables)} to {max(tables)}, told apart by {', '.join(how)}."
        )
        latest = tables[max(tables)]
        alike = [
            table.rename(respelling(table.columns, latest.columns)) for table in tables.values()
        ]
        self._describe_units(alike, survey)
        self._choose_finals({"path": periods.finals_path} if periods.finals_path else None)
        self.key, self.calendar = self.definition["key"], survey.calendar
        self.tables = {
            period: self._respondents(files, latest.columns, layout)
            for period, files in parts.items()
        }
        self.figures = self._figures(survey, sheets)
        self.labels = self._labels(survey)

    def _read(
        self, files: Sequence[Path], layout: Layout, key: Sequence[str]
    ) -> tuple[Layout, dict[Path, Sheet]]:
        try:
            return layout, {path: read_table(path, key=key, layout=layout) for path in files}
        except SeveralSheetsError as error:
            self.notes.append(f"The data is on the first of several sheets, {error.sheets[0]!r}.")
            return self._read(files, layout.replace(sheet=error.sheets[0]), key)

    def _periods(self, survey: Survey, sheets: dict[Path, Sheet]) -> dict[str, list[Sheet]]:
        """Each period's sheets, oldest first, as the definition so far would find them."""
        given = {Path(os.path.abspath(path)): sheet for path, sheet in sheets.items()}  # noqa: PTH100
        files = survey.source.files(survey.folder, survey.calendar)
        periods: dict[str, list[Sheet]] = {}
        for path in oldest_first(files):
            if path not in given:
                self.notes.append(f"The path also matches {path.name}, which you did not name.")
                continue
            named, sheet = files[path], given[path]
            parts = {named: sheet} if named else survey.source.split(sheet, survey.calendar)
            for period, part in parts.items():
                periods.setdefault(period, []).append(part)
        return dict(sorted(periods.items()))

    def _respondents(self, sheets: list[Sheet], columns: list[str], layout: Layout) -> pl.DataFrame:
        kept = []
        for sheet in sheets:
            table = sheet.table.rename(respelling(sheet.table.columns, columns))
            table = table.filter(~as_text(table[self.key[0]]).is_in(self._others).fill_null(False))
            kept.append(replace(sheet, table=table))
        return merge_sheets(kept, self.key, layout).table

    def _describe_units(self, tables: list[pl.DataFrame], survey: Survey) -> None:
        key, exclude = guess_key(tables, self.definition["key"], survey.source.period)
        self.definition["key"], self._others = key, exclude
        self.notes.append(f"A unit is identified by {', '.join(key)}.")
        if label := guess_label(tables):
            self.definition["label"] = label
        if exclude:
            self.notes.append(f"Rows with {key[0]} {listing(exclude)} are no respondents.")
        adjustments = guess_adjustments(tables, key[0], label, exclude) if label else []
        if adjustments:
            self.notes.append(
                f"Those with {listing(adjustments)} are adjustments, and count in totals."
            )
        others = {
            "exclude": [i for i in exclude if i not in adjustments],
            "adjustments": adjustments,
        }
        for field, ids in others.items():
            if ids:
                self.definition[field] = {key[0]: ids if len(ids) > 1 else ids[0]}

    def _choose_finals(self, finals: dict[str, str] | None) -> None:
        if finals:
            self.definition["finals"] = finals
            self.notes.append(f"The finals are the files {finals['path']}.")
        else:
            self.definition["finalise"] = "unattended"
            self.notes.append(
                "Each period becomes final unattended, unless its delivery is stopped, and its "
                "flagged values are kept out of later baselines. "
                "Remove `finalise: unattended` to wait for review."
            )

    def _figures(self, survey: Survey, sheets: dict[Path, Sheet]) -> list[str]:
        tables, taken = list(self.tables.values()), [*self.key, *survey.source.period]
        figures = list(survey.source.wide) or guess_measures(tables, taken)
        problems = [sheet.problems for sheet in sheets.values()]
        explained = []
        for name in guess_measures(tables, taken, mostly=True):
            why = next((found[name] for found in problems if name in found), None)
            if why and name not in figures:
                self.notes.append(f"No edit yet, because {why}")
                explained.append(name)
        if not figures:
            raise DataError(" ".join(["no column looks like an amount.", *self.notes[3:]]))
        self.notes.append(f"To edit: {', '.join(figures)}.")
        numbers = [name for name, kind in tables[-1].schema.items() if kind.is_numeric()]
        varied = [name for name in numbers if tables[-1][name].n_unique() > 1]
        if left := [name for name in varied if name not in (*figures, *taken, *explained)]:
            self.notes.append(
                "Not edited, as they look like codes or are not in every period: "
                f"{listing(left, most=30)}."
            )
        return figures

    def _labels(self, survey: Survey) -> list[str]:
        tables = list(self.tables.values())
        most = min(_MOST_STRATA, len(tables[-1]) / 5)
        return [
            column.name
            for column in tables[-1]
            if column.name not in (*self.figures, *survey.source.period)
            and all(column.name in table.columns for table in tables)
            and 1 < column.n_unique() <= most
        ]
