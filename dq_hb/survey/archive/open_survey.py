"""A survey's definition, together with the store, the sources and the suites that it names."""

from functools import cached_property

from dq_hb.edits.rules.edit import hard_rules
from dq_hb.engine.suite import Suite
from dq_hb.imputation.chain import Chain
from dq_hb.reading.database import database_url
from dq_hb.survey.archive.belonging import definition_name, require_fit
from dq_hb.survey.archive.holdings import Holdings
from dq_hb.survey.definition import Survey
from dq_hb.survey.inbox import Inbox
from dq_hb.survey.paths import expand, locate, require_bucket
from dq_hb.survey.source import HandedIn, Source
from dq_hb.survey.store.entries import Entries
from dq_hb.survey.store.folder import Store


class OpenSurvey:
    """A survey with its store and sources open.

    The store is opened at once, so that a fault in it is not blamed on any one period. The sources
    and suites are read when they are first needed, and only once.

    Attributes:
        survey: The definition.
        calendar: Names the survey's periods.
        store: The stored tables.
        record: The store's logs of deliveries, checks, decisions and finals.
        holdings: The versions of each period's responses and final.
        inbox: The source of the responses.
        final_inbox: The source of supplied finals. It is `inbox` unless they have their own.
    """

    def __init__(
        self, survey: Survey, *, settle_seconds: float = 0, handed_in: HandedIn | None = None
    ) -> None:
        survey.require_one_part()
        self.survey = survey
        self.calendar = survey.calendar
        self.store = _open_store(survey)
        self.record = self.store.record
        definition = definition_name(survey, self.store.folder)
        self.holdings = Holdings.load(self.store, definition, survey.frequency)

        def named() -> list[str]:
            return [*self.named_columns, *self.suite.patterns]

        def inbox(source: Source, given: HandedIn | None) -> Inbox:
            return Inbox(survey, source, self.store, settle_seconds, given, named)

        self.inbox = inbox(survey.source, handed_in)
        self.final_inbox = self.inbox
        if survey.final_source and survey.final_source != survey.source:
            self.final_inbox = inbox(survey.final_source, None)
        require_fit(survey, self.store, self.holdings, self.inbox)

    def keep(self) -> None:
        """Record the deliveries that have been seen, and write their tables."""
        self.holdings.keep()

    def decisions(self, period: str) -> Entries:
        """Every decision that is now on record for a period, oldest first."""
        return self.record.decisions(period)

    @cached_property
    def suite(self) -> Suite:
        """The checks in the survey's suite files."""
        return self.survey.load_suite()

    @property
    def figures(self) -> list[str]:
        """The columns of numbers that respondents report, of those that the suite reads."""
        return self.survey.figures(self.suite)

    @cached_property
    def chain(self) -> Chain | None:
        """The survey's imputation with its defaults filled in, if it has any."""
        if not self.survey.imputation:
            return None
        return self.completed(self.survey.imputation)

    def completed(self, chain: Chain) -> Chain:
        """A chain of imputers, with what it leaves unsaid taken from the survey and its suite."""
        return chain.completed(
            rules=bool(hard_rules(self.suite)),
            season=self.calendar.season,
            columns=tuple(self.figures),
            by=self._default_strata(),
        )

    def _default_strata(self) -> tuple[str, ...]:
        """The strata of the first edit that has any, or else the first domain."""
        edit_strata = [getattr(check.edit, "by", ()) for check in self.suite.checks.values()]
        for strata in [*edit_strata, *self.survey.domains]:
            if strata:
                return strata
        return ()

    @cached_property
    def named_columns(self) -> list[str]:
        """The columns that the suite and the definition name, as they spell them."""
        names = list(self.suite.columns)
        if self.survey.weight:
            names.append(self.survey.weight)
        for domain in self.survey.domains:
            names += domain
        if self.chain:
            names += self.chain.reads
        return names


def _open_store(survey: Survey) -> Store:
    database = database_url(expand(survey.database), survey.folder) if survey.database else None
    folder = locate(survey.store, survey.folder)
    require_bucket(folder)
    return Store.open(folder, database, survey.name)
