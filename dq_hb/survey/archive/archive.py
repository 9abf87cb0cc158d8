"""What a check of each period would read: its suite, its baselines and who is expected."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import NamedTuple

import polars as pl

from dq_hb.data import matching, provenance
from dq_hb.data.id_map import remap
from dq_hb.engine.check import Check
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, DefinitionError, OutageError, listing
from dq_hb.reading.header import respelling
from dq_hb.reading.reader import read_table
from dq_hb.survey.archive.digest import digest
from dq_hb.survey.archive.entries import Unit
from dq_hb.survey.archive.holdings import Kind, Version
from dq_hb.survey.archive.ledger import Ledger
from dq_hb.survey.archive.placing import with_decided_marks
from dq_hb.survey.archive.stored_tables import with_present_names
from dq_hb.survey.definition import Survey
from dq_hb.survey.id_map import read_id_map
from dq_hb.survey.paths import locate
from dq_hb.survey.source import HandedIn
from dq_hb.survey.store.entries import NO_ENTRIES, Action, Entries
from dq_hb.survey.store.schema import DECISIONS
from dq_hb.survey.submission import Submission
from dq_hb.survey.templates import PERIOD

# The fields of a definition that bear on a check or its report, other than through the tables.
_DIGESTED_FIELDS = {"key", "label", "weight", "start", "gaps", "finalise"}
# These count only where they are set, so that a survey without them keeps its recorded digest.
_DIGESTED_IF_SET = ("domains", "imputation")


@dataclass(frozen=True)
class Inputs:
    """The version of everything that a period's check reads.

    Attributes:
        responses: The stored table of the responses.
        parts: The responses' column types, and their rows that are no respondents.
        reading: The settings that read the responses.
        baselines: For each earlier period that the suite reads, its final's version, or None.
        suite: The checks.
        definition: The other settings that bear on the check or its report.
        id_map: The renumbered and merged units, if there are any.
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
        """One digest of them all."""
        return digest(asdict(self))


class Absences(NamedTuple):
    """The units that reviewers said were closed, or late, each with the last such period."""

    closed: dict[Unit, str]
    late: dict[Unit, str]


class Archive(Ledger):
    """A survey's periods: their responses, decisions and finals, and what a check would read.

    An archive reads the sources, the suites and the list of stored tables only once, so make a new
    one for each job. Looking writes nothing: new deliveries stay in memory until `keep` is called,
    as deciding and finalising do. Periods are named as the calendar names them, such as "2024-01".

    Args:
        survey: The definition.
        settle_seconds: How long a file must have been unchanged before it is read.
        who: In whose name things are recorded. The default is DQ_HB_USER, or else the login name.
        handed_in: If the source is a Dagster asset, what a run has loaded from it.

    Attributes:
        unreviewed: The periods before the start whose responses have served as history.
        unreadable: By period, why a final that should exist could not be had.

    Raises:
        StoreError: The store cannot be opened, or the definition no longer fits it.
    """

    def __init__(
        self,
        survey: Survey,
        *,
        settle_seconds: float = 0,
        who: str | None = None,
        handed_in: HandedIn | None = None,
    ) -> None:
        super().__init__(survey, settle_seconds=settle_seconds, who=who, handed_in=handed_in)
        self.unreviewed: set[str] = set()
        self.unreadable: dict[str, str] = {}
        self._frames: dict[str, pl.DataFrame] = {}
        self._on_blanks: tuple[tuple[int, int], dict[tuple[str, Unit, str], str]] = (0, 0), {}

    @cached_property
    def guards(self) -> list[Check]:
        """The checks that a survey has besides its suites, such as that of the whole delivery."""
        return self.survey.guards(self.suite)

    @cached_property
    def checks(self) -> Suite:
        """All that a period is checked by: the suites, and the guards."""
        return self.survey.with_guards(self.suite)

    @cached_property
    def lags(self) -> list[int]:
        """How many periods back each table is that checking or imputing may read."""
        lags = set(self.checks.reserve_lags)
        if self.chain:
            lags.update(self.chain.lags)
        return sorted(lags)

    def notes(self, period: str) -> list[str]:
        """What the reader left out of the file that holds a period's responses."""
        delivery = self.inbox.get(period)
        if delivery:
            return delivery.notes
        return [] if self.survey.source.is_handed_in else ["The source no longer has this period."]

    @property
    def unread(self) -> str | None:
        """A sentence on the files in the source's folder that no period reads, if there are any."""
        paths = self.inbox.unread
        if not paths:
            return None
        names = listing([path.name for path in paths], most=10)
        return f"Not read, as the source's path fits no period to it: {names}."

    def inputs(self, period: str, earlier: Sequence[str] | None = None) -> Inputs:
        """The version of everything that checking a period would read now.

        Args:
            period: The period to check.
            earlier: The periods to take as its baselines. The default is all that it may read.
        """
        decision = self.record.last_number(DECISIONS, period)
        responses = self.responses(period)
        return Inputs(
            responses=responses.version,
            parts=digest(responses.source_parts),
            reading=self.reading,
            baselines=self.baseline_versions(period, earlier),
            suite=self._suite_version,
            definition=self._definition_version,
            id_map=self._id_map_version,
            decision=decision,
            expected=self._expected_version(period),
        )

    @cached_property
    def _suite_version(self) -> str:
        return self.checks.version

    @cached_property
    def _id_map_version(self) -> str | None:
        return digest(self._id_map) if self._id_map else None

    @cached_property
    def _definition_version(self) -> str:
        optional = {name for name in _DIGESTED_IF_SET if getattr(self.survey, name)}
        return digest(self.survey.model_dump(mode="json", include=_DIGESTED_FIELDS | optional))

    def _expected_version(self, period: str) -> str | None:
        frame = self.frame(period)
        closed, late = self.absences(period)
        if frame is None and not closed and not late:
            return None
        absences = [list(closed.items()), list(late.items())]
        return digest([absences, None if frame is None else frame.write_csv()])

    def absences(self, period: str) -> Absences:
        """The units that reviewers said were closed or late, in the periods before this one."""
        absences = Absences(closed={}, late={})
        by_action: dict[str, dict[Unit, str]] = {
            Action.CLOSED: absences.closed,
            Action.LATE: absences.late,
        }
        for (decided_in, unit, _), action in self._latest_actions_on_blanks(period).items():
            if decided_in < period and action in by_action:
                last_periods = by_action[action]
                if decided_in > last_periods.get(unit, ""):
                    last_periods[unit] = decided_in
        return absences

    def _latest_actions_on_blanks(self, before: str) -> dict[tuple[str, Unit, str], str]:
        """By period, unit and column, what is now on record about a value that is not there."""
        on_blanks = self.record.on_blanks(before)
        # The record only grows, so as many entries with the same last one are the same ones.
        extent = len(on_blanks), on_blanks[-1].id if on_blanks else 0
        known_extent, latest = self._on_blanks
        if extent != known_extent:
            latest = {
                (entry.period, tuple(entry.unit), entry.column): entry.action for entry in on_blanks
            }
            self._on_blanks = extent, latest
        return latest

    def frame(self, period: str) -> pl.DataFrame | None:
        """The units that should respond in a period, if the definition has a `frame`."""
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
            respondents, _ = survey.set_apart(table)
            self._frames[path] = with_present_names(self, respondents)
        return self._frames[path]

    def baseline_versions(
        self, period: str, earlier: Sequence[str] | None = None
    ) -> dict[str, str | None]:
        """For each earlier period, the stored table that serves as its baseline, or None.

        Args:
            period: The period to check.
            earlier: The periods to look up. The default is all that the check may read.
        """
        if earlier is None:
            earlier = [self.calendar.shift(period, -lag) for lag in self.lags]
        # One query of the record for them all, as the sensor asks this of every period.
        all_decisions = cache(lambda: self.record.decisions_in(list(earlier)))

        def decisions(name: str) -> Entries:
            return all_decisions()[name]

        if self.survey.final_source:
            self.final_inbox.read_ahead(earlier)
        if self.survey.source.url:
            # Before the start, responses serve where there is no final.
            history = {name for name in earlier if name < self.survey.first}
            self.inbox.read_ahead(history.difference(self.final_periods))
        return {name: self._baseline_version(name, decisions) for name in earlier}

    def _baseline_version(self, period: str, decisions: Callable[[str], Entries]) -> str | None:
        try:
            baseline = self._final(period, decisions) or self._unreviewed_responses(period)
        except OutageError:
            raise
        except DataError as error:
            self.unreadable[period] = str(error)
            return None
        return baseline.version if baseline else None

    def _unreviewed_responses(self, period: str) -> Version | None:
        """The responses of a period before the start, which nobody is going to finalise."""
        survey = self.survey
        if period >= survey.first or period in survey.gap_periods:
            return None
        responses = self._latest_responses(period)
        if responses and period not in self.unreviewed:
            table = self.table(responses.version)
            if lacking := set(survey.key).difference(table.columns):
                raise DataError(f"it has no column {min(lacking)!r}")
            matching.require_unique(table.select(survey.key), "it")
            self.require_numbers(period, "responses", table, self.suite.earlier_columns)
            self.unreviewed.add(period)
        return responses

    def require_numbers(
        self, period: str, kind: Kind, table: pl.DataFrame, columns: Sequence[str]
    ) -> None:
        """Refuse a column that was kept as text, with what the reader had to say about it.

        Args:
            period: The period that the table is of.
            kind: Whether the table is its responses or its final.
            table: The table.
            columns: The columns that must hold numbers, if the table has them.

        Raises:
            DataError: One of the columns is text.
        """
        for name in columns:
            values = table.get_column(name, default=None)
            if values is None or values.dtype.is_numeric():
                continue
            if delivery := self._delivery(period, kind):
                for header, problem in delivery.problems.items():
                    if header == name or respelling([header], [name]):
                        raise DataError(f"{delivery.origin}: {problem}")
            raise DataError(f"column {name!r} is text, not numbers, in the {kind} of {period}")

    def _delivery(self, period: str, kind: Kind) -> Submission | None:
        if kind == "responses":
            return self.inbox.get(period)
        return self.final_inbox.get(period) if self.survey.final_source else None

    def baseline(
        self, period: str, version: str, *, current: str, entries: Entries = NO_ENTRIES
    ) -> pl.DataFrame:
        """An earlier final, made ready for a later period to be compared with.

        Args:
            period: The earlier period.
            version: Its stored table.
            current: The later period. Units get the ids that they have by then.
            entries: The earlier period's decisions, by which its values are marked.
        """
        survey = self.survey
        table = self._with_reported(self.table(version), period)
        if survey.exclude or survey.adjustments:  # which may have grown since
            table, _ = survey.set_apart(table)
        if entries:
            table = with_decided_marks(table, entries.in_force, survey)
        for new_ids in self.id_changes(period, current):
            table = remap(table, new_ids, key=survey.key)
        return table

    def id_changes(self, period: str, current: str) -> list[dict[str, str]]:
        """The new id for each old one, for each change since an earlier period, oldest first.

        Args:
            period: The earlier period.
            current: The later period.
        """
        return [ids for since, ids in sorted(self._id_map.items()) if period < since <= current]

    def _with_reported(self, final: pl.DataFrame, period: str) -> pl.DataFrame:
        """Add columns as the respondents had them, where they were replaced or an edit asks."""
        key = self.survey.key
        wanted = {name for check in self.suite.checks.values() for name in check.edit.as_reported}
        wanted |= {name for name in final.columns if provenance.has_replaced(final.columns, name)}
        if not wanted or period not in self.periods:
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
        path = locate(self.survey.id_map, self.survey.folder)
        return read_id_map(path, self.calendar, self.survey.source.day_first)
