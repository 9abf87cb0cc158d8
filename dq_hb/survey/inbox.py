"""What a source holds now. A file is parsed once, however many periods and runs need it."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version as package_version
from pathlib import Path
from typing import Any

import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import as_text
from dq_hb.errors import DataError, counted, without_secrets
from dq_hb.reading.header import respelling
from dq_hb.reading.merging import merge_sheets, oldest_first
from dq_hb.reading.reader import Sheet
from dq_hb.survey.definition import Survey
from dq_hb.survey.source import Source
from dq_hb.survey.store.folder import Store
from dq_hb.survey.unread import unread_files

_RELEASE = package_version("dq-hb")


class UnsettledError(DataError):
    """A file is still being written."""


@dataclass(frozen=True)
class Submission:
    """One period as a source holds it. `problems` and `notes` are those of its `Sheet`.

    Attributes:
        version: The stored table of its respondents.
        parts: The stored tables of its "others", which are no respondents, and of its "types".
    """

    version: str
    parts: dict[str, str]
    preliminary: bool
    origin: str
    problems: dict[str, str]
    notes: list[str]


class Inbox:
    """A source's files as they stood when it was first asked about them.

    A file that changed within the last `settle_seconds` raises `UnsettledError`.
    """

    def __init__(self, survey: Survey, source: Source, store: Store, settle_seconds: float) -> None:
        self._survey, self._source, self._store = survey, source, store
        self._settle_seconds = settle_seconds
        self._final_if = survey.final_if if source == survey.final_source else {}
        self._opened: dict[Path | None, dict[str, Submission] | DataError] = {}
        self._merged: dict[str, Submission] = {}
        self._trusts_cache = True

    @cached_property
    def files(self) -> dict[Path | None, str | None]:
        """Each file and the period in its name. A database is one file, None."""
        if self._source.url:
            return {None: None}
        files = self._source.files(self._survey.folder, self._survey.calendar)
        return {path: period for path, period in files.items()}  # noqa: C416 (widens the type)

    @cached_property
    def _named(self) -> dict[str | None, list[Path | None]]:
        paths = defaultdict(list)
        for path, period in self.files.items():
            paths[period].append(path)
        return paths

    @property
    def periods(self) -> set[str]:
        """The periods on offer. Those inside a file that cannot be read are unknown."""
        periods: set[str] = set()
        for path, named in self.files.items():
            contents = {named} if named else self._open(path)
            periods.update(() if isinstance(contents, DataError) else contents)
        return periods

    @property
    def errors(self) -> list[DataError]:
        """Why some files of several periods cannot be read."""
        opened = [self._open(path) for path in self._named[None]]
        return [contents for contents in opened if isinstance(contents, DataError)]

    @cached_property
    def unread(self) -> list[Path]:
        """The files beside the source's that look like data, but fit no period or not its path."""
        return unread_files(self._survey, self._source)

    def read_again(self) -> None:
        """From now on parse the files anew, as a table that was made from them is damaged."""
        if self._trusts_cache:
            self._trusts_cache, self._opened, self._merged = False, {}, {}

    def get(self, period: str) -> Submission | None:
        """The period, or None if it is certainly absent. Several files of it are merged."""
        parts: dict[Path | None, Submission] = {}
        errors = []
        for path in self._files_named_for(period) + self._named[None]:
            contents = self._open(path)
            if isinstance(contents, DataError):
                if self.files[path] or period in self._last_held(path):
                    raise contents
                errors.append(contents)
            elif period in contents:
                parts[path] = contents[period]
        if not parts:
            if errors:
                raise errors[0]
            return None
        if len(parts) == 1:
            submission = next(iter(parts.values()))
        else:
            if period not in self._merged:
                paths = oldest_first(filter(None, parts))
                merged = self._remembered_merge(period, [parts[path] for path in paths])
                self._merged[period] = merged
            submission = self._merged[period]
        doubts = [f"A file that may hold more of this period was not read: {e}" for e in errors]
        return replace(submission, notes=submission.notes + doubts)

    def _files_named_for(self, period: str) -> list[Path | None]:
        paths = self._named[period]
        if len(paths) < 2:
            return paths
        # `{period}*.csv` also matches a final called `{period} final.csv`, which is no response.
        return [path for path in paths if path not in self._separate_finals] or paths

    @cached_property
    def _separate_finals(self) -> set[Path]:
        finals = self._survey.final_source
        if not (finals and finals.path) or finals.path == self._source.path:
            return set()
        return set(finals.files(self._survey.folder, self._survey.calendar))

    def _open(self, path: Path | None) -> dict[str, Submission] | DataError:
        if path not in self._opened:
            try:
                self._opened[path] = self._remembered(path) if path else self._parse(None)
            except DataError as error:
                self._opened[path] = error
        return self._opened[path]

    def _memo(self, *subject: object) -> str:
        """The name for what was worked out about a subject, under the present settings."""
        survey = self._survey.model_dump(
            include={"key", "label", "exclude", "adjustments", "final_if"}
        )
        how = [_RELEASE, self._source, self._survey.calendar, survey]
        return sha256(repr([subject, how]).encode()).hexdigest()[:32]

    def _recall(self, memo: str) -> Any:
        return self._store.recall(memo) if self._trusts_cache else None

    def _remembered(self, path: Path) -> dict[str, Submission]:
        stamp = self._stamp(path)
        memo = self._memo("file", str(path), stamp, self.files[path])
        if known := self._recall(memo):
            return {period: Submission(**fields) for period, fields in known.items()}
        parts = self._parse(path)
        if self._stamp(path) != stamp:
            raise UnsettledError(f"{path}: changed while it was being read")
        if not self.files[path]:
            self._store.remember(self._memo("periods", str(path)), list(parts))
        self._store.remember(memo, {period: asdict(part) for period, part in parts.items()})
        return parts

    def _last_held(self, path: Path | None) -> list[str]:
        """The periods that were in a file when it could last be read."""
        return self._store.recall(self._memo("periods", str(path))) or []

    def _remembered_merge(self, period: str, parts: Sequence[Submission]) -> Submission:
        memo = self._memo("merged", parts)
        if known := self._recall(memo):
            return Submission(**known)
        tables = (table for part in parts for table in (part.version, *part.parts.values()))
        if not all(map(self._store.has, tables)):
            self.read_again()
            for path in self._files_named_for(period) + self._named[None]:
                self._open(path)
        submission = self._merge(parts)
        self._store.remember(memo, asdict(submission))
        return submission

    def _merge(self, parts: Sequence[Submission]) -> Submission:
        key, store = self._survey.key, self._store
        sheets: list[Sheet] = []
        others: list[pl.DataFrame] = []
        types: dict[str, pl.DataType] = {}
        for file in parts:
            table, notes = store.get(file.version), file.notes
            others = [_without(earlier, _keys(table, key)) for earlier in others]
            if "others" in file.parts:  # the latest word on these is that they are no respondents
                latest = store.get(file.parts["others"])
                gone = _keys(latest, key)
                others = [*(_without(earlier, gone) for earlier in others), latest]
                before = sum(len(sheet.table) for sheet in sheets)
                gone = _without(gone, _keys(table, key))
                sheets = [replace(sheet, table=_without(sheet.table, gone)) for sheet in sheets]
                if dropped := before - sum(len(sheet.table) for sheet in sheets):
                    notes = [*notes, f"It excludes {counted(dropped, 'row')} of earlier files."]
            if "types" in file.parts:
                types |= store.get(file.parts["types"]).schema
            sheets.append(Sheet(file.origin, table, pl.Series(), file.problems, notes))
        merged = merge_sheets(sheets, key, self._source)
        others = [rows.rename(respelling(rows.columns, merged.table.columns)) for rows in others]
        other_rows = pl.concat(others, how="diagonal_relaxed") if others else pl.DataFrame()
        return self._submit(replace(merged, types=types), other_rows)

    def _stamp(self, path: Path) -> object:
        """Something that differs whenever the file's contents do."""
        try:
            if not isinstance(path, Path):
                return path.fs.ukey(path.path)
            status = path.stat()
        except OSError as error:
            raise DataError(f"{path}: cannot be read: {error.strerror or error}") from None
        # A copy may keep the original's modification time, but not its change time.
        if 0 <= time.time() - status.st_ctime < self._settle_seconds or (
            0 <= time.time() - status.st_mtime < self._settle_seconds
        ):
            raise UnsettledError(f"{path}: may still be being written")
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _parse(self, path: Path | None) -> dict[str, Submission]:
        survey = self._survey
        labels = [
            *filter(None, [survey.label]),
            *survey.exclude,
            *survey.adjustments,
            *self._final_if,
        ]
        sheet = self._source.read(path, survey.folder, survey.key, labels)
        named = self.files[path]
        sheets = {named: sheet} if named else self._source.split(sheet, survey.calendar)
        return {period: self._one_period(rows) for period, rows in sheets.items()}

    def _one_period(self, sheet: Sheet) -> Submission:
        # A database gives its rows in no particular order.
        table = sheet.table.sort(self._survey.key) if self._source.url else sheet.table
        respondents, others = self._survey.set_apart(provenance.without_idle_marks(table))
        return self._submit(replace(sheet, table=respondents), others)

    def _submit(self, sheet: Sheet, others: pl.DataFrame) -> Submission:
        statuses = [
            sheet.table[name].is_in(values).fill_null(False)
            for name, values in self._final_if.items()
        ]
        parts = {}
        if len(others):
            parts["others"] = self._store.put(others)
        if types := {n: kind for n, kind in sheet.types.items() if n in sheet.table.columns}:
            parts["types"] = self._store.put(pl.DataFrame(schema=types))
        return Submission(
            version=self._store.put(sheet.table),
            parts=parts,
            preliminary=not all(status.all() for status in statuses),
            origin=without_secrets(sheet.place),
            problems={name: without_secrets(why) for name, why in sheet.problems.items()},
            notes=[without_secrets(note) for note in sheet.notes],
        )


def _keys(table: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([as_text(table[name]) for name in key])


def _without(table: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """The rows of a table that have none of the keys."""
    listed = _keys(table, keys.columns).to_struct().is_in(keys.to_struct().implode())
    return table.filter(~listed)
