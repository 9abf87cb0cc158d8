"""Where a survey's periods come from: a file each, several to a file, or a database."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import polars as pl
from pydantic import Field
from upath import UPath

from dq_hb.data import provenance
from dq_hb.data.table import as_text
from dq_hb.engine.model import EMPTY, Several
from dq_hb.errors import DataError, DefinitionError, located
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import Sheet, interpret, read_table
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.templates import PERIOD, as_glob, names_period, period_text


def expand(text: str) -> str:
    """Fill in `${NAME}` and `${NAME:-default}` from the environment."""

    def fill(match: re.Match[str]) -> str:
        if (value := os.environ.get(match[1]) or match[2]) is None:
            raise DefinitionError(f"the environment variable {match[1]} is not set")
        return value

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", fill, text)


def locate(text: str, folder: Path) -> Path:
    """A path or URL from a definition. A relative path starts at the definition's folder."""
    text = expand(text)
    if "://" not in text:
        return Path(os.path.normpath(folder / Path(text).expanduser()))
    try:
        path = UPath(text, use_listings_cache=False)  # a sensor must see new files
        path.fs  # noqa: B018 (this is what loads the driver)
    except (ImportError, ValueError) as error:
        hint = " Install the s3 extra of dq-hb." if text.startswith("s3") else ""
        raise DefinitionError(
            f"cannot open {text.partition('://')[0]} URLs: {error}.{hint}"
        ) from None
    return cast(Path, path)


def split_path(text: str, folder: Path) -> tuple[Path, list[str]]:
    """The last folder of a path that has no `*` or `{period}`, and the parts that follow it."""
    root = locate(text, folder)
    parts: list[str] = []
    while "*" in str(root) or PERIOD in str(root) or not parts:
        root, parts = root.parent, [root.name, *parts]
    return root, parts


class Source(Layout):
    """Files, or rows of a database, and how to tell their periods apart.

    Attributes:
        path: A path or URL, in which `*` matches any text. With `{period}`, a file has one period.
        url: A database's URL, in place of `path`. It needs `table` or `query`.
        period: The column that holds the period, or the year and month (or quarter) columns.
        wide: For a column per period: each new column's name, and the headers that fill it,
            such as `{"emissions": "{period} emissions"}`.
    """

    path: str | None = None
    url: str | None = None
    table: str | None = None
    query: str | None = None
    period: Several[str] = Field(default=EMPTY, max_length=3)
    wide: dict[str, str] = Field(default_factory=dict)

    def model_post_init(self, context: Any, /) -> None:
        if bool(self.path) == bool(self.url):
            raise ValueError("give either path or url")
        if bool(self.url) != (bool(self.table) != bool(self.query)) or (self.table and self.query):
            raise ValueError("url goes with either table or query")
        if (PERIOD in (self.path or "")) + bool(self.period) + bool(self.wide) != 1:
            raise ValueError(
                "say in one way how periods are told apart: {period} in the path, the period "
                "column(s), or wide"
            )
        if not all(PERIOD in template for template in self.wide.values()):
            raise ValueError("each header under wide needs {period} in it")

    def files(self, folder: Path, calendar: Calendar) -> dict[Path, str | None]:
        """The files that are there now, each with the period in its name, if it has one."""
        root, parts = split_path(str(self.path), folder)
        template = "/".join(parts)
        glob = as_glob(template)
        # Editors and transfer programs keep lock files and partial copies under such names.
        paths = [path for path in sorted(root.glob(glob)) if not path.name.startswith((".", "~$"))]
        if PERIOD not in template:
            return dict.fromkeys(paths)
        names = {path: "/".join(path.parts[-len(parts) :]) for path in paths}
        spelt = {path: period_text(template, name, calendar) or "" for path, name in names.items()}
        periods = self._parse(spelt.values(), calendar)
        return {path: periods[text] for path, text in spelt.items() if text in periods}

    def _parse(self, texts: Iterable[str], calendar: Calendar) -> dict[str, str]:
        """The period of each text that names one. An ambiguous date is an error."""
        texts = [text for text in texts if names_period(text, calendar)]
        day_first = calendar.day_order(texts) if self.day_first is None else self.day_first
        return {text: calendar.parse(text, day_first) for text in texts}

    def read(
        self, path: Path | None, folder: Path, key: Sequence[str], labels: Sequence[str]
    ) -> Sheet:
        """One of the files, or with None, the database."""
        labels = [*labels, *self.period]
        if path:
            return read_table(path, key=key, labels=labels, layout=self)
        from dq_hb.reading.database import database_url
        from dq_hb.reading.sql import read_sql

        wanted = [*key, *labels, *self.numbers]
        url = database_url(expand(str(self.url)), folder)
        cells = read_sql(url, self.table, self.query, self, wanted)
        return interpret(cells, key, labels, self)

    def split(self, sheet: Sheet, calendar: Calendar) -> dict[str, Sheet]:
        """The periods of a table that holds several."""
        with located(sheet.place):
            return dict((self._by_column if self.wide else self._by_row)(sheet, calendar))

    def spellings(self, table: pl.DataFrame, *, quarterly: bool = False) -> pl.Series:
        """Each row's period, as the file spells it. A bare quarter or week gets its letter."""
        parts = [as_text(table[name]).fill_null("") for name in self.period]
        second = self.period[1].lower() if len(parts) == 2 else ""
        if re.search("quarter|qtr|week", second) or (second and quarterly and "mon" not in second):
            letter = "W" if "week" in second else "Q"
            parts[1] = parts[1].str.replace(r"^(\d+)$", letter + "${1}")
        return pl.select(pl.concat_str(parts, separator=" ")).to_series()

    def _by_row(self, sheet: Sheet, calendar: Calendar) -> Iterator[tuple[str, Sheet]]:
        texts = self.spellings(sheet.table, quarterly=calendar.frequency == "quarterly")
        spellings = texts.unique(maintain_order=True)
        periods = self._parse(spellings, calendar)
        for text in spellings.filter(~spellings.is_in(list(periods))):
            with located(
                f"row {sheet.rows[texts.index_of(text) or 0]}, {' and '.join(self.period)}"
            ):
                calendar.parse(text)
        rows = pl.DataFrame({"period": texts.replace_strict(periods)}).with_row_index()
        for period, own in rows.group_by("period").agg("index").sort("period").iter_rows():
            yield period, replace(sheet, table=sheet.table[own], rows=sheet.rows[own])

    def _by_column(self, sheet: Sheet, calendar: Calendar) -> Iterator[tuple[str, Sheet]]:
        columns: dict[str, dict[str, str]] = {}
        for name, template in self.wide.items():
            headers = sheet.table.columns
            spelt = {header: period_text(template, header, calendar) or "" for header in headers}
            if not (periods := self._parse(spelt.values(), calendar)):
                raise DataError(f"has no column like {template!r}, with a period in it")
            for own, text in spelt.items():
                with suppress(KeyError):
                    if name in columns.setdefault(periods[text], {}).values():
                        raise DataError(f"has two columns of {name} for {periods[text]}")
                    columns[periods[text]][own] = name
        dated = {own for renaming in columns.values() for own in renaming}
        for period, renaming in sorted(columns.items()):
            others = dated - renaming.keys()
            table = sheet.table.drop(*others, *provenance.value_markers(others), strict=False)
            table = table.rename(renaming | provenance.marker_names(renaming), strict=False)
            # A unit with nothing in a period's columns was not in the survey then.
            present = table.select(pl.any_horizontal(pl.col(*renaming.values()).is_not_null()))
            problems = {renaming.get(own, own): why for own, why in sheet.problems.items()}
            types = {renaming.get(own, own): kind for own, kind in sheet.types.items()}
            if (rows := present.to_series()).any():
                table, numbers = table.filter(rows), sheet.rows.filter(rows)
                yield (
                    period,
                    replace(sheet, table=table, rows=numbers, problems=problems, types=types),
                )
