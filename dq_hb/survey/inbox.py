"""What a source holds now. A file is parsed once, however many periods and runs need it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from dq_hb.data import provenance
from dq_hb.errors import DataError, UnsettledError, without_secrets
from dq_hb.reading.merging import oldest_first
from dq_hb.reading.reader import Sheet
from dq_hb.survey.database.opening import open_database
from dq_hb.survey.database.periods import DatabasePeriods
from dq_hb.survey.definition import Survey
from dq_hb.survey.memos import Memos
from dq_hb.survey.parts import rows_of_part
from dq_hb.survey.period_rows import PeriodRows, merge_files
from dq_hb.survey.source import HandedIn, Source
from dq_hb.survey.source_columns import SourceColumns
from dq_hb.survey.store.folder import Store
from dq_hb.survey.submission import Submission
from dq_hb.survey.unread import unread_files

# One of a source's files. A database or an asset counts as a single file, None.
_File = Path | None


@dataclass(eq=False)
class Inbox:
    """A source's files as they stood when it was first asked about them.

    What is read from a file is remembered in the store, until the file or the settings change.

    Attributes:
        survey: The definition.
        source: The survey's source of responses, or of finals.
        store: Where the tables are put.
        settle_seconds: A file that changed more recently than this raises `UnsettledError`.
        handed_in: What Dagster has loaded, if the source is an asset.
        named_columns: Gives the suite's columns and patterns, for a source that has `columns`.
    """

    survey: Survey
    source: Source
    store: Store
    settle_seconds: float
    handed_in: HandedIn | None = None
    named_columns: Callable[[], Sequence[str]] = tuple
    _opened: dict[_File, Mapping[str, Submission] | DataError] = field(
        default_factory=dict, init=False
    )
    _merged: dict[str, Submission] = field(default_factory=dict, init=False)
    _files_parsed: int = field(default=0, init=False)

    @property
    def periods(self) -> set[str]:
        """The periods on offer. Those inside a file that cannot be read are unknown."""
        return {period for period in [*self._period_in_name.values(), *self._holders] if period}

    @property
    def errors(self) -> list[DataError]:
        """Why some files of several periods cannot be read."""
        opened = [self._open(file) for file in self._files_by_period[None]]
        return [contents for contents in opened if isinstance(contents, DataError)]

    @cached_property
    def unread(self) -> list[Path]:
        """The files beside the source's that look like data, but fit no period or not its path."""
        return unread_files(self.survey, self.source)

    def get(self, period: str) -> Submission | None:
        """The period, or None if it is certainly absent. Several files of it are merged."""
        submissions: dict[_File, Submission] = {}
        errors = []
        for file in self._files_that_may_hold(period):
            contents = self._open(file)
            if isinstance(contents, DataError):
                if self._period_in_name[file] or period in self._periods_last_held(file):
                    raise contents
                errors.append(contents)
            elif submission := contents.get(period):
                submissions[file] = submission
        if not submissions:
            if errors:
                raise errors[0]
            return None
        submission = self._combine(period, submissions)
        doubts = [
            f"A file that may hold more of this period was not read: {error}" for error in errors
        ]
        return replace(submission, notes=submission.notes + doubts)

    def open_in_turn(self) -> Iterator[None]:
        """Open the files whose periods are inside, as a question about the periods does at one go.

        It pauses after each file that had to be parsed, so whoever stops there has got further.
        """
        for file in self._files_by_period[None]:
            before = self._files_parsed
            self._open(file)
            if self._files_parsed > before:
                yield

    def read_ahead(self, periods: Iterable[str]) -> None:
        """Say which periods are about to be asked for, so that a database gives them at once."""
        contents = self._open(None) if self.source.url else None
        if isinstance(contents, DatabasePeriods):
            with suppress(DataError):  # `get` raises it for each period that it bears on
                contents.read_ahead(periods)

    def read_again(self) -> None:
        """From now on parse the files anew, as a table that was made from them is damaged."""
        if self._memos.trusted:
            self._memos.trusted = False
            self._opened = {}
            self._merged = {}
            vars(self).pop("_holders", None)

    @cached_property
    def _period_in_name(self) -> dict[_File, str | None]:
        """Every file of the source, with the period that its name gives, if any."""
        if self.source.is_handed_in:
            return {None: self.handed_in.period} if self.handed_in else {}
        if self.source.url:
            return {None: None}
        files = self.source.files(self.survey.folder, self.survey.calendar)
        return {path: period for path, period in files.items()}  # noqa: C416 (widens the type)

    @cached_property
    def _files_by_period(self) -> dict[str | None, list[_File]]:
        """The files by the period in their names. Those with periods inside are under None."""
        files = defaultdict(list)
        for file, period in self._period_in_name.items():
            files[period].append(file)
        return files

    @cached_property
    def _holders(self) -> dict[str | None, list[_File]]:
        """The files with periods inside, by each of those. The unreadable are under None."""
        holders: dict[str | None, list[_File]] = {}
        for file in self._files_by_period[None]:
            contents = self._open(file)
            for period in [None] if isinstance(contents, DataError) else contents:
                holders.setdefault(period, []).append(file)
        return holders

    def _files_that_may_hold(self, period: str) -> list[_File]:
        named = self._files_by_period[period]
        if len(named) > 1:
            # `{period}*.csv` also matches `{period} final.csv`, which is no response.
            named = [file for file in named if file not in self._separate_finals] or named
        return named + self._holders.get(period, []) + self._holders.get(None, [])

    @cached_property
    def _separate_finals(self) -> set[Path]:
        finals = self.survey.final_source
        if not (finals and finals.path) or finals.path == self.source.path:
            return set()
        return set(finals.files(self.survey.folder, self.survey.calendar))

    @cached_property
    def _columns(self) -> SourceColumns:
        return SourceColumns(self.survey, self.source, self.named_columns)

    @cached_property
    def _memos(self) -> Memos:
        return Memos(self._columns, self.store)

    def _open(self, file: _File) -> Mapping[str, Submission] | DataError:
        """A file's submissions by period, or why it cannot be read."""
        if file not in self._opened:
            try:
                self._opened[file] = self._read(file)
            except DataError as error:
                self._opened[file] = error
        return self._opened[file]

    def _recall_or_parse(self, path: Path) -> dict[str, Submission]:
        stamp = _stamp(path, self.settle_seconds)
        memo = self._memos.name("file", str(path), stamp, self._period_in_name[path])
        if remembered := self._memos.recall(memo):
            return {period: Submission(**fields) for period, fields in remembered.items()}
        contents = self._split(path, self.source.read(path, self.survey.key, self._columns.labels))
        if _stamp(path, self.settle_seconds) != stamp:
            raise UnsettledError(f"{path}: changed while it was being read")
        if not self._period_in_name[path]:
            self._memos.remember(self._memos.name("periods", str(path)), list(contents))
        self._memos.remember(memo, {period: asdict(contents[period]) for period in contents})
        self._files_parsed += 1
        return contents

    def _read(self, file: _File) -> Mapping[str, Submission]:
        if file:
            return self._recall_or_parse(file)
        if self.handed_in:
            labels = self._columns.labels
            return self._split(
                None, self.source.read_handed_in(self.handed_in, self.survey.key, labels)
            )
        return open_database(self._memos, self._submit)

    def _split(self, file: _File, sheet: Sheet) -> dict[str, Submission]:
        survey = self.survey
        sheet = rows_of_part(survey, self._columns.narrow(sheet))
        if period := self._period_in_name[file]:
            sheets = {period: sheet}
        else:
            sheets = self.source.split(sheet, survey.calendar)
        return {period: self._submit(sheet) for period, sheet in sheets.items() if len(sheet.table)}

    def _submit(self, sheet: Sheet) -> Submission:
        """Put one period's rows in the store."""
        # A database gives its rows in no particular order.
        table = sheet.table.sort(self.survey.key) if not self.source.path else sheet.table
        respondents, others = self.survey.set_apart(provenance.without_idle_marks(table))
        return self._put(PeriodRows(replace(sheet, table=respondents), others))

    def _combine(self, period: str, submissions: Mapping[_File, Submission]) -> Submission:
        if len(submissions) == 1:
            return next(iter(submissions.values()))
        if period not in self._merged:
            paths = oldest_first(file for file in submissions if file)
            merged = self._recall_or_merge(period, [submissions[path] for path in paths])
            self._merged[period] = merged
        return self._merged[period]

    def _recall_or_merge(self, period: str, submissions: list[Submission]) -> Submission:
        memo = self._memos.name("merged", submissions)
        if remembered := self._memos.recall(memo):
            return Submission(**remembered)
        if not all(map(self._is_stored, submissions)):
            self.read_again()
            for file in self._files_that_may_hold(period):
                self._open(file)
        files = [self._load(submission) for submission in submissions]
        merged = self._put(merge_files(files, self.survey.key, self.source))
        marks = {submission.decimal for submission in submissions} - {None}
        merged = replace(merged, decimal=marks.pop() if len(marks) == 1 else None)
        self._memos.remember(memo, asdict(merged))
        return merged

    def _put(self, rows: PeriodRows) -> Submission:
        """Put a period's tables in the store."""
        sheet = rows.respondents
        is_final = all(
            sheet.table[name].is_in(values).fill_null(False).all()
            for name, values in self._columns.final_if.items()
        )
        parts = {}
        if len(rows.others):
            parts["others"] = self.store.put(rows.others)
        types = {name: dtype for name, dtype in sheet.types.items() if name in sheet.table.columns}
        if types:
            parts["types"] = self.store.put(pl.DataFrame(schema=types))
        return Submission(
            version=self.store.put(sheet.table),
            parts=parts,
            preliminary=not is_final,
            origin=without_secrets(sheet.place),
            problems={name: without_secrets(why) for name, why in sheet.problems.items()},
            notes=[without_secrets(note) for note in sheet.notes],
            decimal=sheet.decimal,
        )

    def _is_stored(self, submission: Submission) -> bool:
        return all(map(self.store.has, [submission.version, *submission.parts.values()]))

    def _load(self, submission: Submission) -> PeriodRows:
        """A submission's tables, from the store. The numbers of its rows were not kept."""
        respondents = self.store.get(submission.version)
        parts = {name: self.store.get(version) for name, version in submission.parts.items()}
        sheet = Sheet(
            place=submission.origin,
            table=respondents,
            rows=pl.Series(),
            problems=submission.problems,
            notes=submission.notes,
            types=dict(parts["types"].schema) if "types" in parts else {},
        )
        return PeriodRows(sheet, parts.get("others", pl.DataFrame()))

    def _periods_last_held(self, file: _File) -> list[str]:
        """The periods that were in a file when it could last be read."""
        return self.store.recall(self._memos.name("periods", str(file))) or []


def _stamp(path: Path, settle_seconds: float) -> object:
    """Something that differs whenever a file's contents do. The file must have settled."""
    try:
        if not isinstance(path, Path):  # it is at a URL
            return path.fs.ukey(path.path)
        status = path.stat()
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror or error}") from None
    # A copy may keep the original's modification time, but not its change time.
    for changed in (status.st_ctime, status.st_mtime):
        if 0 <= time.time() - changed < settle_seconds:
            raise UnsettledError(f"{path}: may still be being written")
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
