"""What a check of each period would read: its suite, its baselines and who is expected."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import polars as pl

from dq_hb.data import matching, provenance
from dq_hb.data.id_map import remap
from dq_hb.engine.check import Check
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, DefinitionError, listing
from dq_hb.reading.header import respelling
from dq_hb.reading.reader import read_table
from dq_hb.survey.archive.entries import Entry, Unit, with_decided_marks
from dq_hb.survey.archive.fates import in_force
from dq_hb.survey.archive.holdings import Kind, Version
from dq_hb.survey.archive.ledger import Ledger, digest
from dq_hb.survey.definition import Survey
from dq_hb.survey.id_map import read_id_map
from dq_hb.survey.inbox import UnsettledError
from dq_hb.survey.source import locate
from dq_hb.survey.store.schema import DECISIONS
from dq_hb.survey.templates import PERIOD

# The fields of a definition that bear on a check or its report, other than through the tables.
_CHECKED_BY = {"key", "label", "weight", "start", "gaps", "finalise"}
_IF_SET = ("domains", "imputation")


@dataclass(frozen=True)
class Inputs:
    """The version of everything that a period's check reads.

    Attributes:
        parts: The responses' column types, and their rows that are no respondents.
        reading: The settings that read the responses.
        baselines: For each earlier period that the suite reads, its final's version, or None.
        decision: The number of the period's latest decision, or 0.
        expected: The frame, and which units were said to be closed or late in earlier periods.
    """

    responses: str
    parts: str
    reading: str
    baselines: dict[str, str | None]
    suite: str
    definition: str
    id_map: str | None
    decision: int
    expected: str | None

    @property
    def version(self) -> str:
        return digest(asdict(self))


class Archive(Ledger):
    """A survey's periods, and what a check of each would read. Make one per job."""

    def __init__(
        self, survey: Survey, *, settle_seconds: float = 0, who: str | None = None
    ) -> None:
        super().__init__(survey, settle_seconds=settle_seconds, who=who)
        # The periods before the start whose responses have served as history.
        self.unreviewed: set[str] = set()
        self._frames: dict[str, pl.DataFrame] = {}
        # Why a final that should exist could not be had, for the checks that need it.
        self.unreadable: dict[str, str] = {}

    @cached_property
    def guards(self) -> list[Check]:
        return self.survey.guards(self.suite)

    @cached_property
    def checks(self) -> Suite:
        """All that a period is checked by: the suites, and the guards."""
        return self.survey.with_guards(self.suite)

    @property
    def lags(self) -> list[int]:
        """The earlier periods that a check reads."""
        return sorted({*self.checks.reserve_lags, *(self.chain.lags if self.chain else ())})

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

    def inputs(self, period: str, earlier: Sequence[str] | None = None) -> Inputs:
        """What checking the period would read now. `earlier` replaces the suite's own baselines."""
        decisions = self.decisions(period)
        responses = self.responses(period)
        fields = _CHECKED_BY | {name for name in _IF_SET if getattr(self.survey, name)}
        return Inputs(
            responses=responses.version,
            parts=digest(responses.surroundings),
            reading=self.reading,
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
        entries = self.record.rows(DECISIONS, old=None)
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
            self._frames[path] = self._respelt(survey.set_apart(table)[0])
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
        responses = self._received(period)
        if responses and period not in self.unreviewed:
            table = self.table(responses.version)
            if lacking := set(self.survey.key).difference(table.columns):
                raise DataError(f"it has no column {min(lacking)!r}")
            matching.require_unique(table.select(self.survey.key), "it")
            self.require_numbers(period, "responses", table, self.suite.earlier_columns)
            self.unreviewed.add(period)
        return responses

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
        if self.survey.exclude or self.survey.adjustments:  # which may have grown since
            table = self.survey.set_apart(table)[0]
        if entries:
            table = with_decided_marks(table, in_force(entries), self.survey)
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
