"""Where a survey's periods come from: a file each, several to a file, or a database."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import polars as pl
from pydantic import BeforeValidator, Field

from dq_hb.data import provenance
from dq_hb.data.table import as_text
from dq_hb.engine.model import EMPTY, Converted, Items, Several, default
from dq_hb.errors import DataError, located
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import Sheet, interpret, read_table
from dq_hb.reading.typed import cells_of_table
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.paths import require_bucket, split_path
from dq_hb.survey.templates import PERIOD, as_glob, period_text

# Editors and transfer programs keep lock files and partial copies under names that begin so.
HIDDEN_PREFIXES = (".", "~$")


def _path_as_text(path: object) -> object:
    return str(path) if isinstance(path, Path) else path


_PathText = Annotated[str | None, BeforeValidator(_path_as_text)]


class HandedIn(NamedTuple):
    """An upstream asset's table, with its period if it is one partition of time."""

    table: pl.DataFrame
    place: str
    period: str | None = None


class Source(Layout):
    """Files, or rows of a database, and how to tell their periods apart.

    Periods are told apart in exactly one way: by `{period}` in the path, by `period`, or by `wide`.
    An asset that is partitioned by time needs none of them.

    Attributes:
        path: A path or URL, in which `*` matches any text. With `{period}`, a file has one period.
        url: A database's URL, in place of `path`. It needs `table` or `query`.
        table: The database's table, which may be written `schema.table`.
        query: An SQL query, in place of `table`.
        period: The column that holds the period, or the year and month (or quarter) columns.
        wide: For a column per period: each new column's name, and the headers that fill it,
            such as `{"emissions": "{period} emissions"}`.
        asset: The key of the Dagster asset that holds the responses, such as "staging/sales". By
            itself, the asset's IO manager loads them. With `path` or `url`, it gives only lineage.
        columns: The columns to carry into the final besides those that the definition and the
            suite name. The default is all. No others are fetched from a database.
    """

    path: Converted[_PathText, str | Path | None] = default(None)
    url: str | None = None
    table: str | None = None
    query: str | None = None
    period: Several[str] = Field(default=EMPTY, max_length=3)
    wide: dict[str, str] = Field(default_factory=dict)
    asset: Several[str] = EMPTY
    columns: Converted[Items[str] | None, str | Sequence[str] | None] = default(None)

    def model_post_init(self, context: Any, /) -> None:
        if (self.path and self.url) or not (self.path or self.url or self.asset):
            raise ValueError("give either path or url, or else an asset")
        selections = [selection for selection in (self.table, self.query) if selection]
        if len(selections) != (1 if self.url else 0):
            raise ValueError("url goes with either table or query")
        ways = [way for way in (PERIOD in (self.path or ""), self.period, self.wide) if way]
        if len(ways) > 1 or not (ways or self.is_handed_in):
            raise ValueError(
                "say in one way how periods are told apart: {period} in the path, the period "
                "column(s), or wide"
            )
        if not all(PERIOD in template for template in self.wide.values()):
            raise ValueError("each header under wide needs {period} in it")

    @property
    def is_handed_in(self) -> bool:
        """Whether only a Dagster run can load it. Other commands go by what such runs stored."""
        return not (self.path or self.url)

    def files(self, folder: Path, calendar: Calendar) -> dict[Path, str | None]:
        """The files that are there now, each with the period in its name, if it has one.

        Args:
            folder: Where a relative path starts.
            calendar: The survey's calendar.
        """
        root, parts = split_path(str(self.path), folder)
        require_bucket(root)
        template = "/".join(parts)
        matches = sorted(root.glob(as_glob(template)))
        paths = [path for path in matches if not path.name.startswith(HIDDEN_PREFIXES)]
        if PERIOD not in template:
            return dict.fromkeys(paths)
        paths_by_name = {"/".join(path.parts[-len(parts) :]): path for path in paths}
        periods = self._periods_in_names(template, paths_by_name, calendar)
        return {paths_by_name[name]: period for name, period in periods.items()}

    def _periods_in_names(
        self, template: str, names: Iterable[str], calendar: Calendar
    ) -> dict[str, str]:
        """The period of each file's or column's name that fits a template."""
        texts = {name: period_text(template, name, calendar) or "" for name in names}
        periods = self._parse_periods(texts.values(), calendar)
        return {name: periods[text] for name, text in texts.items() if text in periods}

    def _parse_periods(self, texts: Iterable[str], calendar: Calendar) -> dict[str, str]:
        """The period of each text that names one. An ambiguous date is an error."""
        texts = [text for text in texts if calendar.names_period(text)]
        day_first = calendar.day_order(texts) if self.day_first is None else self.day_first
        return {text: calendar.parse(text, day_first) for text in texts}

    def read(self, path: Path, key: Sequence[str], labels: Sequence[str]) -> Sheet:
        """Read a file of the source.

        Args:
            path: The file.
            key: The columns that identify a unit.
            labels: Other columns that must be present, and are kept as text.
        """
        return read_table(path, key=key, labels=[*labels, *self.period], layout=self)

    def read_handed_in(self, given: HandedIn, key: Sequence[str], labels: Sequence[str]) -> Sheet:
        """Read a table that Dagster has loaded, as a Parquet file of it would be read."""
        labels = [*labels, *self.period]
        cells = cells_of_table(given.table, given.place, self, [*key, *labels, *self.numbers])
        return interpret(cells, key, labels, self)

    def split(self, sheet: Sheet, calendar: Calendar) -> dict[str, Sheet]:
        """A sheet for each period of a table that holds several, oldest first."""
        with located(sheet.place):
            if self.wide:
                return dict(self._split_columns(sheet, calendar))
            return dict(self._split_rows(sheet, calendar))

    def period_texts(self, table: pl.DataFrame, *, quarterly: bool = False) -> pl.Series:
        """Each row's period, as the table spells it. A bare quarter or week gets its letter."""
        parts = [as_text(table[name]).fill_null("") for name in self.period]
        if len(parts) == 2 and (letter := _period_letter(self.period[1], quarterly=quarterly)):
            parts[1] = parts[1].str.replace(r"^(\d+)$", letter + "${1}")
        return pl.select(pl.concat_str(parts, separator=" ")).to_series()

    def _split_rows(self, sheet: Sheet, calendar: Calendar) -> Iterator[tuple[str, Sheet]]:
        texts = self.period_texts(sheet.table, quarterly=calendar.frequency == "quarterly")
        distinct_texts = texts.unique(maintain_order=True)
        periods = self._parse_periods(distinct_texts, calendar)
        for text in distinct_texts:
            if text not in periods:
                row_number = sheet.rows[texts.index_of(text) or 0]
                with located(f"row {row_number}, {' and '.join(self.period)}"):
                    calendar.parse(text)  # its error says how to write a period
        if self._has_unsettled_zone(sheet, calendar):
            _require_same_in_utc(periods, calendar)
        indexed = pl.DataFrame({"period": texts.replace_strict(periods)}).with_row_index()
        for period, rows in indexed.group_by("period").agg("index").sort("period").iter_rows():
            yield period, replace(sheet, table=sheet.table[rows], rows=sheet.rows[rows])

    def _has_unsettled_zone(self, sheet: Sheet, calendar: Calendar) -> bool:
        """Whether the periods are times in a zone that an IO manager's connection may have set."""
        is_zoned = any(getattr(sheet.types.get(name), "time_zone", None) for name in self.period)
        return is_zoned and self.is_handed_in and not calendar.timezone

    def _split_columns(self, sheet: Sheet, calendar: Calendar) -> Iterator[tuple[str, Sheet]]:
        renamings = self._renamings(sheet.table.columns, calendar)
        dated_headers = {header for renaming in renamings.values() for header in renaming}
        for period, renaming in sorted(renamings.items()):
            period_sheet = _one_period(sheet, renaming, dated_headers - renaming.keys())
            if len(period_sheet.table):
                yield period, period_sheet

    def _renamings(self, headers: list[str], calendar: Calendar) -> dict[str, dict[str, str]]:
        """For each period of a wide table, its headers and the names that they get."""
        renamings: dict[str, dict[str, str]] = {}
        for name, template in self.wide.items():
            periods = self._periods_in_names(template, headers, calendar)
            if not periods:
                raise DataError(f"has no column like {template!r}, with a period in it")
            for header, period in periods.items():
                renaming = renamings.setdefault(period, {})
                if name in renaming.values():
                    raise DataError(f"has two columns of {name} for {period}")
                renaming[header] = name
        return renamings


def _require_same_in_utc(periods: dict[str, str], calendar: Calendar) -> None:
    """Refuse a time that is in one period as it is written, and in another in UTC."""
    in_utc = replace(calendar, timezone="UTC")
    for text, period in periods.items():
        if (other := in_utc.parse(text)) != period:
            raise DataError(
                f"{text} is in {period} by its own clock, and in {other} in UTC. "
                "Set the survey's `timezone`."
            )


def _period_letter(column: str, *, quarterly: bool) -> str | None:
    """W or Q, if the column that follows the year's holds weeks or quarters."""
    name = column.lower()
    if "week" in name:
        return "W"
    if "quarter" in name or "qtr" in name or (quarterly and "mon" not in name):
        return "Q"
    return None


def _one_period(sheet: Sheet, renaming: dict[str, str], other_periods: set[str]) -> Sheet:
    """A wide sheet with one period's columns renamed, and those of the other periods dropped."""
    table = sheet.table.drop(*other_periods, *provenance.value_markers(other_periods), strict=False)
    table = table.rename(renaming | provenance.marker_names(renaming), strict=False)
    # A unit with nothing in a period's columns was not in the survey then.
    present = table.select(pl.any_horizontal(pl.col(*renaming.values()).is_not_null())).to_series()
    return replace(
        sheet,
        table=table.filter(present),
        rows=sheet.rows.filter(present),
        problems={renaming.get(name, name): why for name, why in sheet.problems.items()},
        types={renaming.get(name, name): dtype for name, dtype in sheet.types.items()},
    )
