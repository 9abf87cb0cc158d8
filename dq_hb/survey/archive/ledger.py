"""Each period's responses and final as they now stand, by the sources and the record."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import polars as pl

from dq_hb.errors import DataError, without_secrets
from dq_hb.survey.archive.absent import with_decided_rows
from dq_hb.survey.archive.digest import digest
from dq_hb.survey.archive.fates import Fates
from dq_hb.survey.archive.holdings import Kind, Version
from dq_hb.survey.archive.lapsing import ResponseHistory, ResponsesRead
from dq_hb.survey.archive.open_survey import OpenSurvey
from dq_hb.survey.archive.stored_tables import load_table, read_source_again, with_published
from dq_hb.survey.archive.supplied import amended, lapse_overtaken
from dq_hb.survey.archive.who import whoami
from dq_hb.survey.definition import Survey
from dq_hb.survey.paths import locate
from dq_hb.survey.source import HandedIn
from dq_hb.survey.store.entries import Entries
from dq_hb.survey.submission import Submission


def has_stop(outcomes: Mapping[str, Any]) -> bool:
    """Whether a check's outcomes, as the record holds them, say that the delivery is stopped."""
    return any("stops" in outcome for outcome in outcomes.values())


class Ledger(OpenSurvey):
    """Knows each period's responses and final, and what has become of its decisions.

    Looking writes nothing. `keep` records what has been seen.

    Attributes:
        who: In whose name deliveries, checks and finals are recorded.
    """

    def __init__(
        self,
        survey: Survey,
        *,
        settle_seconds: float = 0,
        who: str | None = None,
        handed_in: HandedIn | None = None,
    ) -> None:
        super().__init__(survey, settle_seconds=settle_seconds, handed_in=handed_in)
        self.who = who or whoami()

    @cached_property
    def reading(self) -> str:
        """A digest of the settings that turn a source into responses."""
        fields = {"key", "source", "exclude", "adjustments"}
        settings = self.survey.model_dump(mode="json", include=fields, exclude_defaults=True)
        return digest(without_secrets(json.dumps(settings, sort_keys=True)))

    @property
    def periods(self) -> list[str]:
        """The periods that have responses, from the survey's start on."""
        periods = self.holdings.periods("responses") | self.inbox.periods
        return sorted(period for period in periods if self.survey.expects(period))

    @property
    def final_periods(self) -> list[str]:
        """The periods that may have a final, those before the survey's start included."""
        supplied = self.final_inbox.periods if self.survey.final_source else set()
        return sorted(self.holdings.periods("final") | supplied)

    def table(self, version: str) -> pl.DataFrame:
        """A stored table, with its columns named as the definition and the suite now name them.

        Args:
            version: The `version` of some responses or a final.

        Raises:
            DamageError: Its file is damaged, and no source has it any more.
        """
        return load_table(self, version)

    def responses(self, period: str) -> Version:
        """A period's latest responses. `table` gives their rows.

        Raises:
            DataError: The period has none, or they cannot be read.
        """
        if version := self._latest_responses(period):
            return version
        source = self.survey.source
        if source.is_handed_in:
            asset = "/".join(source.asset)
            raise DataError(f"no Dagster run has received responses for {period} from {asset}")
        place = locate(source.path, self.survey.folder) if source.path else "the database"
        periods = sorted(self.inbox.periods)
        extent = f"has {periods[0]} to {periods[-1]}" if periods else "has no period at all"
        raise DataError(f"there are no responses for {period} in {place}, which {extent}")

    def _latest_responses(self, period: str) -> Version | None:
        versions = self.holdings.versions(period, "responses")
        known = versions[-1] if versions else None
        submission = self.inbox.get(period)
        if not submission:
            return known
        return self._receive(period, "responses", known, submission)

    def _receive(
        self, period: str, kind: Kind, known: Version | None, submission: Submission
    ) -> Version:
        """The version that a submission is: the known one, or a new one that is now held."""
        if recognised := self.holdings.recognise(known, submission):
            return recognised
        new = Version(
            period, kind, submission.version, submission.origin, self.who, parts=submission.parts
        )
        if not all(self.store.has(table) for table in new.tables):  # the cache has outlived them
            read_source_again(self, new)
        if kind == "final":
            new = with_published(self, new)
        return self.holdings.add(new)

    def final(self, period: str) -> Version | None:
        """A period's latest final, if it has one. One that the agency supplies comes first."""
        return self._final(period, self.decisions)

    def _final(self, period: str, decisions: Callable[[str], Entries]) -> Version | None:
        """The `final`, given the way to a period's decisions, which only a supplied one needs."""
        final = self.unamended_final(period)
        if final and final.is_supplied:
            return self._amend(final, decisions(period))
        return final

    def unamended_final(self, period: str) -> Version | None:
        """A period's latest final, but if it is supplied, without reviewers' corrections."""
        stopped = self._stopped.get(period, set())
        submission = self.final_inbox.get(period) if self.survey.final_source else None
        if submission and not submission.preliminary and submission.version not in stopped:
            unamended = self._unamended_finals(period)
            self._receive(period, "final", unamended[-1] if unamended else None, submission)
        for final in reversed(self._unamended_finals(period)):
            if not (final.is_supplied and final.version in stopped):
                return final
        return None

    def _unamended_finals(self, period: str) -> list[Version]:
        return [final for final in self.holdings.versions(period, "final") if not final.is_amended]

    def _amend(self, supplied: Version, entries: Entries) -> Version:
        """A supplied final with the corrections that stand. It needs no finalising."""
        period = supplied.period
        finals = self.holdings.versions(period, "final")
        latest = finals[-1]
        numbers = entries.amending.numbers.tolist()
        if not numbers and not latest.is_amended:
            return supplied
        basis: dict[str, Any] = {
            "supplied": supplied.version,
            "responses": self.responses(period).version,
            "parts": digest(supplied.source_parts),
            "reading": self.reading,
            "corrections": numbers,
        }
        if latest.basis and basis.items() <= latest.basis.items():
            return latest
        fates = self.fates(period)
        amendments = [final for final in finals if final.is_amended]
        # A change of definition must not take a correction out of a final unnoticed.
        if fates.blocking and amendments:
            return amendments[-1]
        return self.holdings.add(self._new_amendment(supplied, fates.corrections, basis))

    def _new_amendment(
        self, supplied: Version, corrections: Entries, basis: dict[str, Any]
    ) -> Version:
        basis = basis | {"decisions": corrections.numbers.tolist()}
        final = replace(supplied, who=self.who, basis=basis, id=None)
        if not corrections:
            return final
        table = amended(self.table(supplied.version), corrections, self.survey)
        final = replace(
            final,
            version=self.store.put(table),
            origin=f"{supplied.origin}, with corrections",
            parts=supplied.source_parts,
        )
        return with_published(self, final)

    def fates(
        self,
        period: str,
        entries: Entries | None = None,
        units: pl.DataFrame | None = None,
        known: Fates | None = None,
    ) -> Fates:
        """Which of a period's decisions stand, were replaced, or have lapsed.

        Args:
            period: The period that they were made on.
            entries: The decisions. The default is all that are now on record.
            units: The table that their cells are to refer to. The default is the responses,
                followed by a row for each absent unit that was decided on.
            known: The fates of the earlier of those decisions, in the same `units`.
        """
        if entries is None:
            entries = self.decisions(period)
        if not entries:
            return Fates()
        now = ResponsesRead(self.responses(period).version, self.reading)
        table = cache(self.table)  # a supplied final is often the responses' table
        if units is None:
            units = with_decided_rows(table(now.version), entries, self.survey)

        def reads() -> list[ResponsesRead]:
            return [*self._earlier_reads(period, entries), now]

        fates = ResponseHistory(self.survey, units, reads, self.table).fates(
            entries, known or Fates()
        )
        final = self.unamended_final(period)
        if final and final.is_supplied:
            return lapse_overtaken(fates, table(final.version), self.survey)
        return fates

    def _earlier_reads(self, period: str, entries: Entries) -> list[ResponsesRead]:
        """The responses that each check and each decision was made on, oldest first."""
        dated = [tuple(check) for check in self.record.deliveries_checked(period)]
        bases = zip(entries.table["at"].to_list(), entries.basis_of_each(), strict=True)
        dated += [(at, basis["responses"], basis.get("reading")) for at, basis in bases if basis]
        dated.sort(key=itemgetter(0))
        return [ResponsesRead(*read) for read, _ in groupby(dated, itemgetter(1, 2))]

    @cached_property
    def _stopped(self) -> dict[str, set[str]]:
        """By period, the deliveries that their last check stopped. Those cannot serve as finals."""
        stopped: dict[str, set[str]] = {}
        if self.survey.final_source:
            for check in self.record.last_checks():
                _note_stop(stopped, check.period, check.inputs["responses"], check.edits)
        return stopped

    def note_outcomes(self, period: str, responses: str, outcomes: Mapping[str, Any]) -> None:
        """Learn whether a check has stopped a delivery since the store was opened.

        Args:
            period: The period that was checked.
            responses: The version of the delivery.
            outcomes: How each check went, as `Review.outcomes` has it.
        """
        _note_stop(self._stopped, period, responses, outcomes)


def _note_stop(
    stopped: dict[str, set[str]], period: str, responses: str, outcomes: Mapping[str, Any]
) -> None:
    versions = stopped.setdefault(period, set())
    if has_stop(outcomes):
        versions.add(responses)
    else:
        versions.discard(responses)
