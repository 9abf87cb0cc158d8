"""What a source holds now. A file is parsed once, however many periods and runs need it."""

import json
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version as package_version
from pathlib import Path

import polars as pl

from dq_hb.errors import DataError
from dq_hb.survey.definition import Survey
from dq_hb.survey.reading.reader import Sheet
from dq_hb.survey.source import Source
from dq_hb.survey.store import Store, write_whole

_RELEASE = package_version("dq-hb")


class UnsettledError(DataError):
    """A file is still being written."""


@dataclass(frozen=True)
class Delivery:
    """One period as a source holds it. `problems` and `notes` are those of its `Sheet`."""

    version: str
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
        self._opened: dict[Path | None, dict[str, Delivery] | DataError] = {}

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

    def get(self, period: str) -> Delivery | None:
        """The period, or None if it is certainly absent."""
        opened = [self._open(path) for path in self._named[period] + self._named[None]]
        found = [own[period] for own in opened if isinstance(own, dict) and period in own]
        if len(found) > 1:
            raise DataError(f"{period} is in both {found[0].origin} and {found[1].origin}")
        for error in opened:
            if isinstance(error, DataError) and not found:
                raise error
        return found[0] if found else None

    def _open(self, path: Path | None) -> dict[str, Delivery] | DataError:
        if path not in self._opened:
            try:
                self._opened[path] = self._remembered(path) if path else self._parse(None)
            except DataError as error:
                self._opened[path] = error
        return self._opened[path]

    def _remembered(self, path: Path) -> dict[str, Delivery]:
        stamp = self._stamp(path)
        survey = self._survey.model_dump(include={"key", "label", "exclude", "final_if"})
        how = [_RELEASE, self._source, self._survey.calendar, survey, self.files[path]]
        name = sha256(repr([str(path), stamp, how]).encode()).hexdigest()[:32]
        memo = self._store.folder / "cache" / f"{name}.json"
        with suppress(OSError, ValueError):
            return {
                period: Delivery(**own) for period, own in json.loads(memo.read_bytes()).items()
            }
        deliveries = self._parse(path)
        if self._stamp(path) != stamp:
            raise UnsettledError(f"{path}: changed while it was being read")
        write_whole(memo, json.dumps({p: asdict(own) for p, own in deliveries.items()}).encode())
        return deliveries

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

    def _parse(self, path: Path | None) -> dict[str, Delivery]:
        survey = self._survey
        labels = [*filter(None, [survey.label]), *survey.exclude, *self._final_if]
        sheet = self._source.read(path, survey.key, labels)
        named = self.files[path]
        sheets = {named: sheet} if named else self._source.split(sheet, survey.calendar)
        return {period: self._deliver(own) for period, own in sheets.items()}

    def _deliver(self, sheet: Sheet) -> Delivery:
        # A database may give the same rows in any order, which must not count as a change.
        table = sheet.table.sort(self._survey.key) if self._source.url else sheet.table
        for column, values in self._survey.exclude.items():
            table = table.filter(~pl.col(column).cast(pl.String).is_in(values).fill_null(False))
        statuses = [
            table[name].is_in(values).fill_null(False) for name, values in self._final_if.items()
        ]
        preliminary = not all(status.all() for status in statuses)
        return Delivery(
            self._store.put(table), preliminary, sheet.place, sheet.problems, sheet.notes
        )
