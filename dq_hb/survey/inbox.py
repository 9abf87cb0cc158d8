"""What a source holds now. A file is parsed once, however many periods and runs need it."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version as package_version
from pathlib import Path
from typing import Any

import polars as pl

from dq_hb.edits.table import as_text
from dq_hb.errors import DataError, counted
from dq_hb.survey.definition import Survey
from dq_hb.survey.merging import merge_sheets, oldest_first
from dq_hb.survey.reading.reader import Sheet
from dq_hb.survey.source import Source
from dq_hb.survey.store import Store, write_whole
from dq_hb.survey.unread import unread_files

_RELEASE = package_version("dq-hb")


class UnsettledError(DataError):
    """A file is still being written."""


@dataclass(frozen=True)
class Submission:
    """One period as a source holds it. `problems` and `notes` are those of its `Sheet`."""

    version: str
    preliminary: bool
    origin: str
    problems: dict[str, str]
    notes: list[str]


@dataclass(frozen=True)
class _Part:
    """What one file holds of a period, and the keys that it has only in rows that are excluded."""

    submission: Submission
    excluded: list[list[str | None]]


class Inbox:
    """A source's files as they stood when it was first asked about them.

    A file that changed within the last `settle_seconds` raises `UnsettledError`.
    """

    def __init__(self, survey: Survey, source: Source, store: Store, settle_seconds: float) -> None:
        self._survey, self._source, self._store = survey, source, store
        self._settle_seconds = settle_seconds
        self._final_if = survey.final_if if source == survey.final_source else {}
        self._opened: dict[Path | None, dict[str, _Part] | DataError] = {}
        self._merged: dict[str, Submission] = {}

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

    def get(self, period: str) -> Submission | None:
        """The period, or None if it is certainly absent. Several files of it are merged."""
        parts: dict[Path | None, _Part] = {}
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
            submission = next(iter(parts.values())).submission
        else:
            if period not in self._merged:
                paths = oldest_first(filter(None, parts))
                self._merged[period] = self._remembered_merge([parts[path] for path in paths])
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

    def _open(self, path: Path | None) -> dict[str, _Part] | DataError:
        if path not in self._opened:
            try:
                self._opened[path] = self._remembered(path) if path else self._parse(None)
            except DataError as error:
                self._opened[path] = error
        return self._opened[path]

    def _memo(self, *subject: object) -> Path:
        """Where to keep what was worked out about a subject, under the present settings."""
        survey = self._survey.model_dump(include={"key", "label", "exclude", "final_if"})
        how = [_RELEASE, self._source, self._survey.calendar, survey]
        name = sha256(repr([subject, how]).encode()).hexdigest()[:32]
        return self._store.folder / "cache" / f"{name}.json"

    def _remembered(self, path: Path) -> dict[str, _Part]:
        stamp = self._stamp(path)
        memo = self._memo("file", str(path), stamp, self.files[path])
        if known := _recall(memo):
            return {
                period: _Part(Submission(**part["submission"]), part["excluded"])
                for period, part in known.items()
            }
        parts = self._parse(path)
        if self._stamp(path) != stamp:
            raise UnsettledError(f"{path}: changed while it was being read")
        if not self.files[path]:
            _remember(self._memo("periods", str(path)), list(parts))
        _remember(memo, {period: asdict(part) for period, part in parts.items()})
        return parts

    def _last_held(self, path: Path | None) -> list[str]:
        """The periods that were in a file when it could last be read."""
        return _recall(self._memo("periods", str(path))) or []

    def _remembered_merge(self, parts: Sequence[_Part]) -> Submission:
        memo = self._memo("merged", parts)
        if known := _recall(memo):
            return Submission(**known)
        submission = self._merge(parts)
        _remember(memo, asdict(submission))
        return submission

    def _merge(self, parts: Sequence[_Part]) -> Submission:
        key = self._survey.key
        sheets: list[Sheet] = []
        for part in parts:
            file, notes = part.submission, part.submission.notes
            if part.excluded:  # the latest word on these units is that they are no respondents
                gone = pl.DataFrame(part.excluded, dict.fromkeys(key, pl.String), orient="row")
                before = sum(len(sheet.table) for sheet in sheets)
                sheets = [replace(sheet, table=_without(sheet.table, gone)) for sheet in sheets]
                if dropped := before - sum(len(sheet.table) for sheet in sheets):
                    notes = [*notes, f"It excludes {counted(dropped, 'row')} of earlier files."]
            table = self._store.get(file.version)
            sheets.append(Sheet(file.origin, table, pl.Series(), file.problems, notes))
        return self._submit(merge_sheets(sheets, key, self._source))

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

    def _parse(self, path: Path | None) -> dict[str, _Part]:
        survey = self._survey
        labels = [*filter(None, [survey.label]), *survey.exclude, *self._final_if]
        sheet = self._source.read(path, survey.key, labels)
        named = self.files[path]
        sheets = {named: sheet} if named else self._source.split(sheet, survey.calendar)
        return {period: self._part(rows) for period, rows in sheets.items()}

    def _part(self, sheet: Sheet) -> _Part:
        key = self._survey.key
        # A database may give the same rows in any order, which must not count as a change.
        table = sheet.table.sort(key) if self._source.url else sheet.table
        for column, values in self._survey.exclude.items():
            table = table.filter(~pl.col(column).cast(pl.String).is_in(values).fill_null(False))
        excluded = []
        if len(table) < len(sheet.table):
            keys = _without(_keys(sheet.table, key), _keys(table, key))
            excluded = [list(row) for row in keys.unique(maintain_order=True).iter_rows()]
        return _Part(self._submit(replace(sheet, table=table)), excluded)

    def _submit(self, sheet: Sheet) -> Submission:
        statuses = [
            sheet.table[name].is_in(values).fill_null(False)
            for name, values in self._final_if.items()
        ]
        preliminary = not all(status.all() for status in statuses)
        return Submission(
            self._store.put(sheet.table), preliminary, sheet.place, sheet.problems, sheet.notes
        )


def _keys(table: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([as_text(table[name]) for name in key])


def _without(table: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """The rows of a table that have none of the keys."""
    listed = _keys(table, keys.columns).to_struct().is_in(keys.to_struct().implode())
    return table.filter(~listed)


def _recall(memo: Path) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(memo.read_bytes())
    return None


def _remember(memo: Path, value: object) -> None:
    write_whole(memo, json.dumps(value).encode())
