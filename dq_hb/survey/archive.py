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

from dq_hb.edits.edit import REPORTED
from dq_hb.edits.id_map import remap
from dq_hb.edits.suite import Suite
from dq_hb.errors import DataError
from dq_hb.imputation.chain import Chain
from dq_hb.survey.definition import Survey
from dq_hb.survey.id_map import read_id_map
from dq_hb.survey.inbox import Delivery, Inbox, UnsettledError
from dq_hb.survey.reading.header import respelling
from dq_hb.survey.source import expand, locate
from dq_hb.survey.store import DECISIONS, TABLES, Records, Store

Kind = Literal["responses", "final"]
Version = sa.Row[Any]
# In a final made unattended, the column "revenue undecided" marks revenues that nobody reviewed.
UNDECIDED = " undecided"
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
    """

    responses: str
    baselines: dict[str, str | None]
    suite: str
    definition: str
    id_map: str | None
    decision: int

    @property
    def version(self) -> str:
        return digest(asdict(self))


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
        # Why a final that should exist could not be had, for the checks that need it.
        self.unreadable: dict[str, str] = {}

    @cached_property
    def suite(self) -> Suite:
        return self.survey.load_suite()

    @cached_property
    def chain(self) -> Chain | None:
        """The survey's imputation, with its defaults filled in."""
        return self.survey.imputation and self.completed(self.survey.imputation)

    def completed(self, chain: Chain) -> Chain:
        figures = [name for name in self.suite.figures if name not in self.survey.key]
        return chain.completed(
            rules=bool(self.suite.hard_rules), season=self.calendar.season, columns=tuple(figures)
        )

    @property
    def lags(self) -> list[int]:
        """The earlier periods that a check reads."""
        return sorted({*self.suite.lags, *(self.chain.lags if self.chain else ())})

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

    def final(self, period: str) -> Version | None:
        """The period's final, if it has one. One that the agency supplies comes first."""
        supplied = self.supplied.get(period) if self.survey.final_source else None
        if supplied and supplied.preliminary:
            supplied = None
        return self._receive(period, "final", supplied)

    def _receive(self, period: str, kind: Kind, delivery: Delivery | None) -> Version | None:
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
            suite=self.suite.version,
            definition=digest(self.survey.model_dump(mode="json", include=fields)),
            id_map=digest(self._id_map) if self._id_map else None,
            decision=decisions[-1].id if decisions else 0,
        )

    def baseline_versions(
        self, period: str, earlier: Sequence[str] | None = None
    ) -> dict[str, str | None]:
        if earlier is None:
            earlier = [self.calendar.shift(period, -lag) for lag in self.lags]
        return {other: self._final_version(other) for other in earlier}

    def _final_version(self, period: str) -> str | None:
        try:
            final = self.final(period)
        except UnsettledError:
            raise
        except DataError as error:
            self.unreadable[period] = str(error)
            return None
        return final.version if final else None

    def table(self, version: str) -> pl.DataFrame:
        """A stored table, with its columns spelt as the suite spells them."""
        table = self.store.get(version)
        return table.rename(respelling(table.columns, self._spellings))

    @property
    def _spellings(self) -> list[str]:
        survey = self.survey
        domains = [name for by in survey.domains for name in by]
        imputed = self.chain.reads if self.chain else []
        return [*self.suite.columns, *filter(None, [survey.weight]), *domains, *imputed]

    @staticmethod
    def spelling(column: str, table: pl.DataFrame) -> str | None:
        """The table's own name for a column, or None if it has none like it."""
        if column in table.columns:
            return column
        return next(iter(respelling(table.columns, [column])), None)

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

    def baseline(self, period: str, version: str, *, current: str) -> pl.DataFrame:
        """An earlier final, under the ids of the `current` period and without undecided values."""
        table = self.store.get(version)
        for mark, kind in table.schema.items():
            name = mark.removesuffix(UNDECIDED)
            if name != mark and kind == pl.Boolean:
                table = table.with_columns(pl.when(~pl.col(mark)).then(name).alias(name)).drop(mark)
        table = table.rename(respelling(table.columns, self._spellings))
        table = self._with_reported(table, period)
        for since, changes in sorted(self._id_map.items()):
            if period < since <= current:
                table = remap(table, changes, key=self.survey.key)
        return table

    def _with_reported(self, final: pl.DataFrame, period: str) -> pl.DataFrame:
        """For edits that learn from reviewers: some columns as the respondents had them."""
        checks, key = self.suite.checks.values(), self.survey.key
        wanted = {name for check in checks for name in check.edit.as_reported}
        if not (wanted and period in self.periods):
            return final
        responses = self.table(self.responses(period).version)
        numbers = [name for name in wanted if responses.schema.get(name, pl.Null()).is_numeric()]
        reported = responses.select(*key, **{name + REPORTED: name for name in numbers})
        reported = reported.filter(responses.select(key).is_unique())
        return final.join(reported, key, "left", nulls_equal=True, maintain_order="left")

    @cached_property
    def _id_map(self) -> dict[str, dict[str, str]]:
        if not self.survey.id_map:
            return {}
        return read_id_map(locate(self.survey.id_map, self.survey.folder), self.calendar)
