"""Which periods a database's table has, and a fingerprint of each, without fetching their rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import polars as pl

from dq_hb.errors import DataError, counted, located
from dq_hb.reading.cells import Cells, column_text
from dq_hb.reading.databases.session import SqlColumn
from dq_hb.reading.reader import Sheet, interpret
from dq_hb.reading.rows import unit_rows
from dq_hb.reading.sql import OpenTable
from dq_hb.reading.sql_examples import find_examples, interpret_with, packed, unpacked
from dq_hb.reading.sql_groups import Groups, Value, having, values_of
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.database.watching import fingerprint
from dq_hb.survey.parts import part_header
from dq_hb.survey.source_columns import SourceColumns

# Up to so many rows that have no period are fetched, to see whether they are only blank or notes.
_MOST_STRAY_ROWS = 500


class PeriodOverview(TypedDict):
    """One period of a table.

    Attributes:
        fingerprint: A digest of its rows.
        size: How many rows it has, or a few more.
        values: What its rows have in the period's columns, and the part's.
    """

    fingerprint: str
    size: int
    values: list[list[Value]]


class Overview(TypedDict):
    """A table whose periods are in its rows, as a memo holds it.

    Attributes:
        periods: Each period that has rows.
        day_first: Whether its dates have the day first, if that is known.
        examples: The `packed` examples of its columns. A long table has none.
        reading: A digest of the types in which its columns are read.
    """

    periods: dict[str, PeriodOverview]
    day_first: bool | None
    examples: list[str]
    reading: str


@dataclass(frozen=True)
class RowPeriods:
    """Tells the period of each of a table's rows, or of each of its groups of rows."""

    columns: SourceColumns

    def group_by(self, table: OpenTable) -> list[SqlColumn]:
        """The period's columns, and then the part's if there is one."""
        names = [column.name for column in table.columns]
        part = part_header(self.columns.survey, names)
        dividers = [*self.columns.source.period, *([part] if part else [])]
        return [table.columns[names.index(name)] for name in dividers]

    def overview(self, table: OpenTable, groups: Groups) -> Overview:
        """All that is remembered of a table."""
        source = self.columns.source
        if not groups.sizes:
            return Overview(periods={}, day_first=None, examples=[], reading="")
        day_first = source.day_first
        if day_first is None:
            day_first = self.columns.survey.calendar.day_order(self._texts(groups.least).unique())
        periods = self.of_groups(table, groups, day_first)
        if source.long:  # its columns are each period's items, as with a file for each period
            return Overview(periods=periods, day_first=day_first, examples=[], reading="")
        found = find_examples(table, source, {*self.columns.required} - {*source.numbers})
        examples = packed(found)
        no_rows = replace(found, columns=[cells.clear() for cells in found.columns])
        sheet = self.interpret(examples, no_rows)
        reading = fingerprint(sheet.table.schema, sheet.types)
        return Overview(periods=periods, day_first=day_first, examples=examples, reading=reading)

    def interpret(self, examples: Sequence[str], rows: Cells) -> Sheet:
        """Some of a table's rows, read as they would be with the rest."""
        source, key = self.columns.source, self.columns.survey.key
        labels = [*self.columns.labels, *source.period]
        if not examples:
            return interpret(rows, key, labels, source)
        return interpret_with(unpacked(examples), rows, key, labels, source)

    def of_groups(
        self, table: OpenTable, groups: Groups, day_first: bool | None
    ) -> dict[str, PeriodOverview]:
        """The periods of some groups, for this part of the survey."""
        by = self.group_by(table)
        calendar = self._calendar(zoned=groups.zoned)
        parts = self._parts(groups)
        members: dict[str, list[int]] = defaultdict(list)
        strays = []
        ends = zip(self._texts(groups.least), self._texts(groups.greatest), strict=True)
        for group, texts in enumerate(ends):
            if not all(map(calendar.names_period, set(texts))) or self._is_stray(parts[group]):
                strays.append(group)
            elif parts[group] == self.columns.survey.part:
                # The database's day may begin in one of the survey's periods, and end in the next.
                with located(table.place):
                    for period in {calendar.parse(text, day_first) for text in set(texts)}:
                        members[period].append(group)
        self._require_no_units(table, groups, strays)
        return {
            period: PeriodOverview(
                fingerprint=fingerprint(table.columns, sorted(groups.checksums[i] for i in chosen)),
                size=sum(groups.sizes[group] for group in chosen),
                values=values_of(groups, by, chosen),
            )
            for period, chosen in sorted(members.items())
        }

    def split(self, rows: Cells, day_first: bool | None) -> dict[str, Cells]:
        """Fetched rows by period."""
        positions = [rows.names.index(name) for name in self.columns.source.period]
        texts = self._texts([rows.columns[position] for position in positions])
        zoned = any(getattr(rows.types.get(place), "time_zone", None) for place in positions)
        calendar = self._calendar(zoned=zoned)
        with located(rows.place):
            periods = {text: calendar.parse(text, day_first) for text in texts.unique()}
        indexed = texts.replace_strict(periods, return_dtype=pl.String).to_frame("period")
        by_period = indexed.with_row_index().group_by("period").agg("index")
        return {
            period: replace(rows, columns=[cells.gather(chosen) for cells in rows.columns])
            for period, chosen in zip(*by_period, strict=True)
        }

    def _calendar(self, *, zoned: bool) -> Calendar:
        """The survey's calendar. A zoned timestamp is spelt in the connection's zone, or any."""
        calendar = self.columns.survey.calendar
        return replace(calendar, timezone=calendar.timezone or "UTC") if zoned else calendar

    def _texts(self, cells: Sequence[pl.Series]) -> pl.Series:
        """How each row spells its period, given its cells of the period's columns first."""
        source = self.columns.source
        table = pl.DataFrame(dict(zip(source.period, map(_label, cells), strict=False)))
        return source.period_texts(table, quarterly=self.columns.survey.frequency == "quarterly")

    def _parts(self, groups: Groups) -> list[str | None]:
        if len(groups.least) == len(self.columns.source.period):
            return [self.columns.survey.part] * len(groups.sizes)
        return _label(groups.least[-1]).to_list()

    def _is_stray(self, part: str | None) -> bool:
        survey = self.columns.survey
        return bool(survey.parts) and part not in survey.part_names

    def _require_no_units(self, table: OpenTable, groups: Groups, strays: list[int]) -> None:
        """Refuse groups that have no period or no part, unless their rows are blank or notes."""
        if not strays:
            return
        survey = self.columns.survey
        if sum(groups.sizes[group] for group in strays) <= _MOST_STRAY_ROWS:
            by = self.group_by(table)
            conditions = [having(table, by, values_of(groups, by, [group])) for group in strays]
            rows = table.rows(" OR ".join(conditions))
            is_unit, _ = unit_rows(rows, [rows.names.index(name) for name in survey.key])
            if len(is_unit) and not is_unit.any():
                return
        group = strays[-1]
        place = f"{table.place}: {counted(groups.sizes[group], 'row')}"
        with located(f"{place}, {' and '.join(self.columns.source.period)}"):
            survey.calendar.parse(self._texts(groups.least)[group])  # its error says what to write
        raise DataError(
            f"{place} with the {survey.part_column} {self._parts(groups)[group]!r}, which is not "
            "among the survey's parts"
        )


def _label(cells: pl.Series) -> pl.Series:
    """Cells as the reader spells a label: without stray spaces, and with 2024.0 as 2024."""
    return column_text(cells).str.strip_chars().str.replace(r"^(\d+)\.0+$", "${1}")
