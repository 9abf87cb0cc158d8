"""A first definition and suite for someone's files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from dq_hb.edits.check import Check
from dq_hb.edits.edit import Edit
from dq_hb.edits.hb import HB
from dq_hb.edits.range import Range
from dq_hb.edits.suite import Suite
from dq_hb.errors import DataError, counted, listing
from dq_hb.survey.definition import Survey
from dq_hb.survey.guessing.columns import guess_key, guess_label, guess_measures
from dq_hb.survey.guessing.periods import guess_periods
from dq_hb.survey.reading.header import respelling
from dq_hb.survey.reading.layout import Layout
from dq_hb.survey.reading.reader import Sheet, read_table
from dq_hb.survey.reading.workbook import SeveralSheetsError

_MOST_MEASURES = 12
# The textbook's 4 flags a tenth or more of the units in real surveys.
_STARTER_C = 20


class Guess:
    """A `definition` (without its suites), a starter `suite`, and `notes` on what was guessed."""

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
        located, frequency, start = guess_periods(sheets, folder, frequency)
        stem = os.path.commonprefix([path.name.partition(".")[0] for path in files])  # noqa: RUF071
        words = re.findall("[a-z]{2,}", stem.lower()) or re.findall(
            "[a-z]+[0-9a-z]*", files[0].absolute().parent.name.lower()
        )
        self.definition: dict[str, Any] = {
            "name": name or "_".join(words) or "survey",
            "frequency": frequency,
            "start": start,
            "key": list(key),
            "source": located["source"] | layout.settings(),
        }
        survey = Survey(
            **self.definition | {"key": "?", "suites": "?", "folder": folder.absolute()}
        )
        tables = self._periods(survey, sheets)
        self.definition["start"] = min(tables)
        how = survey.source.period or survey.source.wide.values() or ["the files' names"]
        self.notes.append(
            f"{counted(len(tables), f'{frequency} period')}, {min(tables)} to {max(tables)}, "
            f"told apart by {', '.join(how)}."
        )
        latest = tables[max(tables)]
        alike = [own.rename(respelling(own.columns, latest.columns)) for own in tables.values()]
        self._describe_units(alike, survey)
        self._choose_finals(located.get("finals"))
        self.suite = self._starter_suite(alike, survey, sheets)

    def _read(
        self, files: Sequence[Path], layout: Layout, key: Sequence[str]
    ) -> tuple[Layout, dict[Path, Sheet]]:
        try:
            return layout, {path: read_table(path, key=key, layout=layout) for path in files}
        except SeveralSheetsError as error:
            self.notes.append(f"The data is on the first of several sheets, {error.sheets[0]!r}.")
            return self._read(files, layout.replace(sheet=error.sheets[0]), key)

    def _periods(self, survey: Survey, sheets: dict[Path, Sheet]) -> dict[str, pl.DataFrame]:
        """Each period's table, as the definition so far would find it."""
        given = {Path(os.path.abspath(path)): sheet for path, sheet in sheets.items()}  # noqa: PTH100
        tables = {}
        for path, period in survey.source.files(survey.folder, survey.calendar).items():
            if path not in given:
                self.notes.append(f"The path also matches {path.name}, which you did not name.")
            elif period:
                tables[period] = given[path].table
            else:
                parts = survey.source.split(given[path], survey.calendar)
                tables |= {period: sheet.table for period, sheet in parts.items()}
        return dict(sorted(tables.items()))

    def _describe_units(self, tables: list[pl.DataFrame], survey: Survey) -> None:
        key, exclude = guess_key(tables, self.definition["key"], survey.source.period)
        self.definition["key"] = key
        self.notes.append(f"A unit is identified by {', '.join(key)}.")
        if label := guess_label(tables):
            self.definition["label"] = label
        if exclude:
            self.definition["exclude"] = {key[0]: exclude}
            self.notes.append(f"Rows with {key[0]} {listing(exclude)} are no respondents.")

    def _choose_finals(self, finals: dict[str, str] | None) -> None:
        if finals:
            self.definition["finals"] = finals
            self.notes.append(f"The finals are the files {finals['path']}.")
        else:
            self.definition["finalise"] = "unattended"
            self.notes.append(
                "Each period becomes final unattended, and its flagged values are kept out of "
                "later baselines. Remove `finalise: unattended` to wait for review."
            )

    def _starter_suite(
        self, tables: list[pl.DataFrame], survey: Survey, sheets: dict[Path, Sheet]
    ) -> Suite:
        taken = [*self.definition["key"], *survey.source.period]
        measures = list(survey.source.wide) or guess_measures(tables, taken)
        problems = [sheet.problems for sheet in sheets.values()]
        for name in guess_measures(tables, taken, mostly=True):
            if name not in measures and (
                why := next((own[name] for own in problems if name in own), None)
            ):
                self.notes.append(f"No edit yet, because {why}")
        if not measures:
            raise DataError(" ".join(["no column looks like an amount.", *self.notes[3:]]))
        measures, left = measures[:_MOST_MEASURES], measures[_MOST_MEASURES:]
        season = survey.calendar.season or 1
        lag = season if len(tables) > season else 1
        edits: list[Edit] = [HB(name, lag=lag, c=_STARTER_C) for name in measures]
        edits += [
            Range(n, min=0)
            for n in measures
            if not any(
                (t[n] < 0).any() for t in tables if n in t.columns and t[n].dtype.is_numeric()
            )
        ]
        self.notes.append(
            f"To edit: {', '.join(measures)}{f' (not {listing(left)})' if left else ''}. Each gets "
            f"a soft HB edit against {edits[0].reference_name}, with c = {_STARTER_C}, and must "
            "not be negative if it never is."
        )
        return Suite(Check(edit) for edit in edits)
