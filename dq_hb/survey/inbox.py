"""What a source holds now. A file is parsed once, however many periods and runs need it."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version as package_version
from pathlib import Path
from typing import Any

import polars as pl

from dq_hb.data import provenance
from dq_hb.errors import DataError, without_secrets
from dq_hb.reading.merging import oldest_first
from dq_hb.reading.reader import Sheet
from dq_hb.survey.definition import Survey
from dq_hb.survey.parts import rows_of_part
from dq_hb.survey.period_rows import PeriodRows, merge_files
from dq_hb.survey.source import HandedIn, Source
from dq_hb.survey.store.folder import Store
from dq_hb.survey.unread import unread_files

_RELEASE = package_version("dq-hb")
# The fields of a survey, beside its source and calendar, that change how a file is read.
_READING_FIELDS = {"key", "label", "exclude", "adjustments", "final_if", "part"}

# One of a source's files. A database or an asset counts as a single file, None.
_File = Path | None


class UnsettledError(DataError):
    """A file is still being written."""


@dataclass(frozen=True)
class Submission:
    """One period as a source holds it, with its tables in the store.

    Attributes:
        version: The stored table of its respondents.
        parts: The stored tables of its "others", which are no respondents, and of its "types".
        preliminary: Whether some row fails the survey's `final_if`.
        origin: The file or files that it was read from.
        problems: For each column that stayed text, why.
        notes: Sentences on what was left out or merged.
    """

    version: str
    parts: dict[str, str]
    preliminary: bool
    origin: str
    problems: dict[str, str]
    notes: list[str]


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
    """

    survey: Survey
    source: Source
    store: Store
    settle_seconds: float
    handed_in: HandedIn | None = None
    _opened: dict[_File, dict[str, Submission] | DataError] = field(
        default_factory=dict, init=False
    )
    _merged: dict[str, Submission] = field(default_factory=dict, init=False)
    _trusts_memos: bool = field(default=True, init=False)

    @property
    def periods(self) -> set[str]:
        """The periods on offer. Those inside a file that cannot be read are unknown."""
        periods: set[str] = set()
        for file, period in self._period_in_name.items():
            if period:
                periods.add(period)
                continue
            contents = self._open(file)
            if not isinstance(contents, DataError):
                periods.update(contents)
        return periods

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
            elif period in contents:
                submissions[file] = contents[period]
        if not submissions:
            if errors:
                raise errors[0]
            return None
        submission = self._combine(period, submissions)
        doubts = [
            f"A file that may hold more of this period was not read: {error}" for error in errors
        ]
        return replace(submission, notes=submission.notes + doubts)

    def read_again(self) -> None:
        """From now on parse the files anew, as a table that was made from them is damaged."""
        if self._trusts_memos:
            self._trusts_memos = False
            self._opened = {}
            self._merged = {}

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

    def _files_that_may_hold(self, period: str) -> list[_File]:
        named = self._files_by_period[period]
        if len(named) > 1:
            # `{period}*.csv` also matches `{period} final.csv`, which is no response.
            named = [file for file in named if file not in self._separate_finals] or named
        return named + self._files_by_period[None]

    @cached_property
    def _separate_finals(self) -> set[Path]:
        finals = self.survey.final_source
        if not (finals and finals.path) or finals.path == self.source.path:
            return set()
        return set(finals.files(self.survey.folder, self.survey.calendar))

    @cached_property
    def _final_if(self) -> Mapping[str, Sequence[str]]:
        return self.survey.final_if if self.source == self.survey.final_source else {}

    def _open(self, file: _File) -> dict[str, Submission] | DataError:
        """A file's submissions by period, or why it cannot be read."""
        if file not in self._opened:
            try:
                self._opened[file] = self._recall_or_parse(file) if file else self._parse(None)
            except DataError as error:
                self._opened[file] = error
        return self._opened[file]

    def _recall_or_parse(self, path: Path) -> dict[str, Submission]:
        stamp = _stamp(path, self.settle_seconds)
        memo = self._memo_name("file", str(path), stamp, self._period_in_name[path])
        if remembered := self._recall(memo):
            return {period: Submission(**fields) for period, fields in remembered.items()}
        contents = self._parse(path)
        if _stamp(path, self.settle_seconds) != stamp:
            raise UnsettledError(f"{path}: changed while it was being read")
        if not self._period_in_name[path]:
            self.store.remember(self._memo_name("periods", str(path)), list(contents))
        self.store.remember(memo, {period: asdict(contents[period]) for period in contents})
        return contents

    def _parse(self, file: _File) -> dict[str, Submission]:
        survey = self.survey
        labels = [survey.label] if survey.label else []
        labels += [*survey.exclude, *survey.adjustments, *self._final_if]
        if self.handed_in:
            sheet = self.source.read_handed_in(self.handed_in, survey.key, labels)
        else:
            sheet = self.source.read(file, survey.folder, survey.key, labels)
        sheet = rows_of_part(survey, sheet)
        if period := self._period_in_name[file]:
            sheets = {period: sheet}
        else:
            sheets = self.source.split(sheet, survey.calendar)
        return {
            period: self._put(self._set_apart(sheet))
            for period, sheet in sheets.items()
            if len(sheet.table)
        }

    def _set_apart(self, sheet: Sheet) -> PeriodRows:
        # A database gives its rows in no particular order.
        table = sheet.table.sort(self.survey.key) if not self.source.path else sheet.table
        respondents, others = self.survey.set_apart(provenance.without_idle_marks(table))
        return PeriodRows(replace(sheet, table=respondents), others)

    def _combine(self, period: str, submissions: Mapping[_File, Submission]) -> Submission:
        if len(submissions) == 1:
            return next(iter(submissions.values()))
        if period not in self._merged:
            paths = oldest_first(file for file in submissions if file)
            merged = self._recall_or_merge(period, [submissions[path] for path in paths])
            self._merged[period] = merged
        return self._merged[period]

    def _recall_or_merge(self, period: str, submissions: list[Submission]) -> Submission:
        memo = self._memo_name("merged", submissions)
        if remembered := self._recall(memo):
            return Submission(**remembered)
        if not all(map(self._is_stored, submissions)):
            self.read_again()
            for file in self._files_that_may_hold(period):
                self._open(file)
        files = [self._load(submission) for submission in submissions]
        merged = self._put(merge_files(files, self.survey.key, self.source))
        self.store.remember(memo, asdict(merged))
        return merged

    def _put(self, rows: PeriodRows) -> Submission:
        """Put a period's tables in the store."""
        sheet = rows.respondents
        is_final = all(
            sheet.table[name].is_in(values).fill_null(False).all()
            for name, values in self._final_if.items()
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
        return self.store.recall(self._memo_name("periods", str(file))) or []

    def _memo_name(self, *subject: object) -> str:
        """The name for what was worked out about a subject, under the present settings."""
        fields = self.survey.model_dump(include=_READING_FIELDS)
        settings = [_RELEASE, self.source, self.survey.calendar, fields]
        return sha256(repr([subject, settings]).encode()).hexdigest()[:32]

    def _recall(self, memo: str) -> Any:
        return self.store.recall(memo) if self._trusts_memos else None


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
