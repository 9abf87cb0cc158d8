"""The current version of each period's responses and final, and what a check would read."""

import getpass
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

import polars as pl
import sqlalchemy as sa

from dq_hb.edits import matching, provenance
from dq_hb.edits.check import Check
from dq_hb.edits.id_map import remap
from dq_hb.edits.suite import Suite
from dq_hb.edits.table import as_text
from dq_hb.errors import DataError, DefinitionError, listing
from dq_hb.imputation.chain import Chain
from dq_hb.survey.definition import Survey
from dq_hb.survey.entries import Entry, with_decided_marks
from dq_hb.survey.id_map import read_id_map
from dq_hb.survey.inbox import Inbox, Submission, UnsettledError
from dq_hb.survey.reading.header import respelling
from dq_hb.survey.reading.reader import read_table
from dq_hb.survey.source import expand, locate
from dq_hb.survey.store import CHECKS, DECISIONS, TABLES, Records, Store
from dq_hb.survey.templates import PERIOD

Kind = Literal["responses", "final"]
Version = sa.Row[Any]
Unit = tuple[str | None, ...]
# The kind of the stored table that lists a final's imputed cells.
IMPUTED_CELLS = "imputed"
# The fields of a definition that bear on a check or its report, other than through the tables.
_CHECKED_BY = {"key", "label", "weight", "start", "gaps", "finalise"}
_IF_SET = ("domains", "imputation")


def whoami() -> str:
    """Who the audit trail names when no one else is given."""
    try:
        return os.environ.get("DQ_HB_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Inputs:
    """The version of everything that a period's check reads.

    Attributes:
        baselines: For each earlier period that the suite reads, its final's version, or None.
        decision: The number of the period's latest decision, or 0.
        expected: The frame, and which units were said to be closed or late in earlier periods.
    """

    responses: str
    baselines: dict[str, str | None]
    suite: str
    definition: str
    id_map: str | None
    decision: int
    expected: str | None

    @property
    def version(self) -> str:
        return digest(asdict(self))


def _note_stop(stopped: dict[str, set[str]], check: Entry) -> None:
    versions, version = stopped.setdefault(check.period, set()), check.inputs["responses"]
    if any("stops" in outcome for outcome in check.edits.values()):
        versions.add(version)
    else:
        versions.discard(version)


class Archive:
    """A survey's periods. It looks at the store, sources and suites once: make one per job."""

    def __init__(self, survey: Survey, *, settle_seconds: float = 0) -> None:
        self.survey, self.calendar = survey, survey.calendar
        database = survey.database and expand(survey.database)
        self.store = Store(locate(survey.store, survey.folder), database, survey.name)
        self.inbox = self.supplied = Inbox(survey, survey.source, self.store, settle_seconds)
        if survey.final_source and survey.final_source != survey.source:
            self.supplied = Inbox(survey, survey.final_source, self.store, settle_seconds)
        # The latest version of each period and kind. One query serves years of periods.
        self._on_record = {(row.period, row.kind): row for row in self.store.rows(TABLES)}
        # The periods before the start whose responses have served as history.
        self.unreviewed: set[str] = set()
        self._frames: dict[str, pl.DataFrame] = {}
        # Why a final that should exist could not be had, for the checks that need it.
        self.unreadable: dict[str, str] = {}

    @cached_property
    def suite(self) -> Suite:
        return self.survey.load_suite()

    @property
    def figures(self) -> list[str]:
        return self.survey.figures(self.suite)

    @cached_property
    def guards(self) -> list[Check]:
        return self.survey.guards(self.suite)

    @cached_property
    def checks(self) -> Suite:
        """All that a period is checked by: the suites, and the guards."""
        return self.survey.with_guards(self.suite)

    @cached_property
    def chain(self) -> Chain | None:
        """The survey's imputation, with its defaults filled in."""
        return self.survey.imputation and self.completed(self.survey.imputation)

    def completed(self, chain: Chain) -> Chain:
        rules, figures = bool(self.suite.hard_rules), tuple(self.figures)
        return chain.completed(rules=rules, season=self.calendar.season, columns=figures)

    @property
    def lags(self) -> list[int]:
        """The earlier periods that a check reads."""
        return sorted({*self.checks.reserve_lags, *(self.chain.lags if self.chain else ())})

    @property
    def periods(self) -> list[str]:
        """The periods that have responses, from the survey's start on."""
        stored = {period for period, kind in self._on_record if kind == "responses"}
        return sorted(filter(self.survey.expects, stored | self.inbox.periods))

    @property
    def final_periods(self) -> list[str]:
        """The periods that may have a final, those before the survey's start included."""
        stored = {period for period, kind in self._on_record if kind == "final"}
        return sorted(stored | (self.supplied.periods if self.survey.final_source else set()))

    def latest(self, period: str, kind: Kind, records: Records) -> Version | None:
        """The version on record at this moment, without a look at the sources."""
        for row in records.rows(TABLES, period=period, kind=kind):
            self._on_record[period, kind] = row
        return self._on_record.get((period, kind))

    def responses(self, period: str) -> Version:
        """The period's responses, which are recorded if they are new."""
        if version := self._receive(period, "responses", self.inbox.get(period)):
            return version
        source = self.survey.source
        place = locate(source.path, self.survey.folder) if source.path else "the database"
        periods = sorted(self.inbox.periods)
        held = f"has {periods[0]} to {periods[-1]}" if periods else "has no period at all"
        raise DataError(f"there are no responses for {period} in {place}, which {held}")

    def notes(self, period: str) -> list[str]:
        """What the reader left out of the file that holds the period's responses."""
        delivery = self.inbox.get(period)
        return delivery.notes if delivery else ["The source no longer has this period."]

    @property
    def unread(self) -> str | None:
        """A sentence on the files in the source's folder that no period reads, if there are any."""
        if not (paths := self.inbox.unread):
            return None
        names = listing([path.name for path in paths], most=10)
        return f"Not read, as the source's path fits no period to it: {names}."

    def final(self, period: str) -> Version | None:
        """The period's final, if it has one. One that the agency supplies comes first."""
        supplied = self.supplied.get(period) if self.survey.final_source else None
        stopped = self._stopped.get(period, set())
        if supplied and (supplied.preliminary or supplied.version in stopped):
            supplied = None
        final = self._receive(period, "final", supplied)
        if final and final.basis is None and final.version in stopped:
            finals = self.store.rows(TABLES, period=period, kind="final")
            return next((row for row in reversed(finals) if row.version not in stopped), None)
        return final

    @cached_property
    def _stopped(self) -> dict[str, set[str]]:
        """By period, the deliveries whose last check stopped them. None is a supplied final."""
        stopped: dict[str, set[str]] = {}
        for check in self.store.rows(CHECKS) if self.survey.final_source else ():
            _note_stop(stopped, check)
        return stopped

    def note_check(self, check: Entry) -> None:
        """Learn of an outcome that was recorded after the first look at the store."""
        _note_stop(self._stopped, check)

    def _receive(self, period: str, kind: Kind, delivery: Submission | None) -> Version | None:
        def is_known(version: Version | None) -> bool:
            return not delivery or bool(version and version.version == delivery.version)

        if is_known(version := self._on_record.get((period, kind))):
            return version
        assert delivery
        with self.store.transaction() as records:
            if not is_known(self.latest(period, kind, records)):
                row = {"period": period, "kind": kind, "who": whoami(), "basis": None}
                records.add(TABLES, row | {"version": delivery.version, "origin": delivery.origin})
            return self.latest(period, kind, records)

    def inputs(self, period: str, earlier: Sequence[str] | None = None) -> Inputs:
        """What checking the period would read now. `earlier` replaces the suite's own baselines."""
        decisions = self.store.rows(DECISIONS, period=period)
        fields = _CHECKED_BY | {name for name in _IF_SET if getattr(self.survey, name)}
        return Inputs(
            responses=self.responses(period).version,
            baselines=self.baseline_versions(period, earlier),
            suite=self.checks.version,
            definition=digest(self.survey.model_dump(mode="json", include=fields)),
            id_map=digest(self._id_map) if self._id_map else None,
            decision=decisions[-1].id if decisions else 0,
            expected=self._expected_version(period),
        )

    def _expected_version(self, period: str) -> str | None:
        frame, said = self.frame(period), [list(units.items()) for units in self.absences(period)]
        if frame is None and not any(said):
            return None
        return digest([said, None if frame is None else frame.write_csv()])

    def absences(self, period: str) -> tuple[dict[Unit, str], dict[Unit, str]]:
        """The units that were closed, and late, before a period, each with the last such period."""
        entries = self.store.rows(DECISIONS, old=None)
        latest = {(e.period, tuple(e.unit), e.column): e.action for e in entries}
        said: dict[str, dict[Unit, str]] = {"closed": {}, "late": {}}
        for (when, unit, _), action in latest.items():
            if when < period and action in said:
                said[action][unit] = max(when, said[action].get(unit, when))
        return said["closed"], said["late"]

    def frame(self, period: str) -> pl.DataFrame | None:
        """The units that should respond, if the definition names them."""
        survey = self.survey
        if not survey.frame:
            return None
        path = survey.frame.replace(PERIOD, period)
        if path not in self._frames:
            try:
                table = read_table(locate(path, survey.folder), key=survey.key).table
                matching.require_unique(table.select(survey.key), path)
            except DataError as error:
                raise DefinitionError(f"frame: {error}") from None
            for column, values in survey.exclude.items():
                if column in table.columns:
                    table = table.filter(~as_text(table[column]).is_in(values).fill_null(False))
            self._frames[path] = self._respelt(table)
        return self._frames[path]

    def baseline_versions(
        self, period: str, earlier: Sequence[str] | None = None
    ) -> dict[str, str | None]:
        if earlier is None:
            earlier = [self.calendar.shift(period, -lag) for lag in self.lags]
        return {other: self._final_version(other) for other in earlier}

    def _final_version(self, period: str) -> str | None:
        try:
            final = self.final(period) or self._unreviewed(period)
        except UnsettledError:
            raise
        except DataError as error:
            self.unreadable[period] = str(error)
            return None
        return final.version if final else None

    def _unreviewed(self, period: str) -> Version | None:
        """The responses of a period before the start, which nobody is going to finalise."""
        if period >= self.survey.first or period in map(self.calendar.parse, self.survey.gaps):
            return None
        responses = self._receive(period, "responses", self.inbox.get(period))
        if responses and period not in self.unreviewed:
            table = self.table(responses.version)
            if lacking := set(self.survey.key).difference(table.columns):
                raise DataError(f"it has no column {min(lacking)!r}")
            matching.require_unique(table.select(self.survey.key), "it")
            self.require_numbers(period, "responses", table, self.suite.earlier_columns)
            self.unreviewed.add(period)
        return responses

    def table(self, version: str) -> pl.DataFrame:
        """A stored table, with its columns spelt as the suite spells them."""
        return self._respelt(self.store.get(version))

    def _respelt(self, table: pl.DataFrame) -> pl.DataFrame:
        renaming = respelling(table.columns, self._spellings)
        return table.rename(renaming | provenance.marker_names(renaming), strict=False)

    @cached_property
    def _spellings(self) -> list[str]:
        survey = self.survey
        domains = [name for by in survey.domains for name in by]
        imputed = self.chain.reads if self.chain else []
        return [*self.suite.columns, *filter(None, [survey.weight]), *domains, *imputed]

    def require_numbers(
        self, period: str, kind: Kind, table: pl.DataFrame, columns: Sequence[str]
    ) -> None:
        """Refuse a column that was kept as text, with what the reader had to say about it."""
        for name in columns:
            if name in table.columns and not table[name].dtype.is_numeric():
                delivery = None
                if kind == "responses" or self.survey.final_source:
                    delivery = (self.inbox if kind == "responses" else self.supplied).get(period)
                problems = delivery.problems if delivery else {}
                for own, why in problems.items():
                    if delivery and (own == name or respelling([own], [name])):
                        raise DataError(f"{delivery.origin}: {why}")
                raise DataError(f"column {name!r} is text, not numbers, in the {kind} of {period}")

    def baseline(
        self, period: str, version: str, *, current: str, entries: Sequence[Entry] = ()
    ) -> pl.DataFrame:
        """An earlier final under the ids of the `current` period, marked with its decisions."""
        table = self._with_reported(self.table(version), period)
        if entries:
            table = with_decided_marks(table, entries, self.survey.key)
        for since, changes in sorted(self._id_map.items()):
            if period < since <= current:
                table = remap(table, changes, key=self.survey.key)
        return table

    def _with_reported(self, final: pl.DataFrame, period: str) -> pl.DataFrame:
        """Add columns as the respondents had them, where they were replaced or an edit asks."""
        checks, key = self.suite.checks.values(), self.survey.key
        wanted = {name for check in checks for name in check.edit.as_reported}
        wanted |= {name for name in final.columns if provenance.has_replaced(final.columns, name)}
        if not (wanted and period in self.periods):
            return final
        responses = self.table(self.responses(period).version)
        numbers = [name for name in wanted if responses.schema.get(name, pl.Null()).is_numeric()]
        reported = responses.select(
            *key, **{provenance.reported_name(name): name for name in numbers}
        )
        reported = reported.filter(responses.select(key).is_unique())
        return final.join(reported, key, "left", nulls_equal=True, maintain_order="left")

    @cached_property
    def _id_map(self) -> dict[str, dict[str, str]]:
        if not self.survey.id_map:
            return {}
        return read_id_map(locate(self.survey.id_map, self.survey.folder), self.calendar)
