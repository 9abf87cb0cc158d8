"""Each period's responses and final as they now stand, by the sources and the record."""

import getpass
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import polars as pl

from dq_hb.data import provenance
from dq_hb.edits.rules.edit import hard_rules
from dq_hb.engine.suite import Suite
from dq_hb.errors import DamageError, DataError, without_secrets
from dq_hb.imputation.chain import Chain
from dq_hb.reading.database import database_url
from dq_hb.reading.header import respelling
from dq_hb.survey.archive.belonging import definition_name, require_fit
from dq_hb.survey.archive.entries import Entry, column_like, with_decided_rows
from dq_hb.survey.archive.fates import Case, Fates, Sighting, in_force
from dq_hb.survey.archive.holdings import Holdings, Kind, Version
from dq_hb.survey.archive.publishing import for_publication
from dq_hb.survey.archive.supplied import amended, within_reach
from dq_hb.survey.definition import Survey
from dq_hb.survey.inbox import Inbox, Submission
from dq_hb.survey.source import expand, locate
from dq_hb.survey.store.folder import Store
from dq_hb.survey.store.schema import CHECKS, DECISIONS


def whoami() -> str:
    """Who the audit trail names when no one else is given."""
    try:
        return os.environ.get("DQ_HB_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class Ledger:
    """A survey's periods. It looks at the store, sources and suites once: make one per job.

    Looking writes nothing. `keep` records what has been seen, in the name of `who`.
    """

    def __init__(
        self, survey: Survey, *, settle_seconds: float = 0, who: str | None = None
    ) -> None:
        self.survey, self.calendar, self.who = survey, survey.calendar, who or whoami()
        database = database_url(expand(survey.database), survey.folder) if survey.database else None
        self.store = Store(locate(survey.store, survey.folder), database, survey.name)
        self.record = self.store.record
        self.holdings = Holdings(self.store, definition_name(survey, self.store.folder))
        self.inbox = self.supplied = Inbox(survey, survey.source, self.store, settle_seconds)
        if survey.final_source and survey.final_source != survey.source:
            self.supplied = Inbox(survey, survey.final_source, self.store, settle_seconds)
        require_fit(survey, self.store, self.holdings, self.inbox)

    def keep(self) -> None:
        """Record the deliveries that have been seen."""
        self.holdings.keep()

    @cached_property
    def suite(self) -> Suite:
        return self.survey.load_suite()

    @property
    def figures(self) -> list[str]:
        return self.survey.figures(self.suite)

    @cached_property
    def chain(self) -> Chain | None:
        """The survey's imputation, with its defaults filled in."""
        return self.survey.imputation and self.completed(self.survey.imputation)

    def completed(self, chain: Chain) -> Chain:
        rules, figures = bool(hard_rules(self.suite)), tuple(self.figures)
        edits = [check.edit for check in self.suite.checks.values()]
        strata = [*(getattr(edit, "by", ()) for edit in edits), *self.survey.domains]
        by = next(filter(None, strata), ())
        return chain.completed(rules=rules, season=self.calendar.season, columns=figures, by=by)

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
        return sorted(filter(self.survey.expects, periods))

    @property
    def final_periods(self) -> list[str]:
        """The periods that may have a final, those before the survey's start included."""
        on_offer = self.supplied.periods if self.survey.final_source else set()
        return sorted(self.holdings.periods("final") | on_offer)

    def responses(self, period: str) -> Version:
        """The period's latest responses."""
        if version := self._received(period):
            return version
        source = self.survey.source
        place = locate(source.path, self.survey.folder) if source.path else "the database"
        periods = sorted(self.inbox.periods)
        held = f"has {periods[0]} to {periods[-1]}" if periods else "has no period at all"
        raise DataError(f"there are no responses for {period} in {place}, which {held}")

    def _received(self, period: str) -> Version | None:
        known = next(reversed(self.holdings.versions(period, "responses")), None)
        return self._receive(period, "responses", known, self.inbox.get(period))

    def _receive(
        self, period: str, kind: Kind, known: Version | None, submission: Submission | None
    ) -> Version | None:
        if not submission:
            return known
        if same := self.holdings.recognise(known, submission):
            return same
        parts = submission.parts
        new = Version(period, kind, submission.version, submission.origin, self.who, parts=parts)
        if not all(map(self.store.has, new.tables)):  # the cache has outlived them
            self._read_again(new)
        return self.holdings.add(self.with_published(new) if kind == "final" else new)

    def final(self, period: str) -> Version | None:
        """The period's final, if it has one. One that the agency supplies comes first."""
        final = self.unamended_final(period)
        return self._amend(final) if final and final.is_supplied else final

    def unamended_final(self, period: str) -> Version | None:
        """The period's final, but if it is supplied, without reviewers' corrections."""
        stopped = self._stopped.get(period, set())
        supplied = self.supplied.get(period) if self.survey.final_source else None
        if supplied and not (supplied.preliminary or supplied.version in stopped):
            finals = reversed(self.holdings.versions(period, "final"))
            self._receive(
                period, "final", next((f for f in finals if not f.is_amended), None), supplied
            )
        for final in reversed(self.holdings.versions(period, "final")):
            if not (final.is_amended or (final.is_supplied and final.version in stopped)):
                return final
        return None

    def _amend(self, supplied: Version) -> Version:
        """A supplied final with the corrections that stand. It needs no finalising."""
        period, finals = supplied.period, self.holdings.versions(supplied.period, "final")
        entries = in_force(self.decisions(period))
        corrections = [entry.id for entry in entries if entry.action == "correct" and entry.basis]
        last = finals[-1] if finals[-1].is_amended else None
        if not (corrections or last):
            return supplied
        responses = self.responses(period)
        basis: dict[str, Any] = {
            "supplied": supplied.version,
            "responses": responses.version,
            "parts": digest(supplied.surroundings),
            "reading": self.reading,
            "corrections": corrections,
        }
        if last and last.basis and basis.items() <= last.basis.items():
            return last
        fates = self.fates(period)
        earlier = next((final for final in reversed(finals) if final.is_amended), None)
        if fates.blocking and earlier:
            return earlier
        standing = [entry for entry in fates.standing.values() if entry.action == "correct"]
        basis["decisions"] = sorted(entry.id for entry in standing)
        final = replace(supplied, who=self.who, basis=basis, id=None)
        if standing:
            version = self.store.put(amended(self.table(supplied.version), standing, self.survey))
            origin, parts = f"{supplied.origin}, with corrections", supplied.surroundings
            final = self.with_published(replace(final, version=version, origin=origin, parts=parts))
        return self.holdings.add(final)

    def with_published(self, final: Version) -> Version:
        """A new final, with the form in which users get it."""
        if not (parts := final.surroundings):
            return final
        others = self.table(parts["others"]) if "others" in parts else None
        types = self.table(parts["types"]).schema if "types" in parts else {}
        # Amounts that a source holds as text are still amounts.
        types = {n: t for n, t in types.items() if not (t == pl.String and n in self.figures)}
        published = self.store.put(for_publication(self.table(final.version), others, types))
        return replace(final, parts=(final.parts or {}) | {"published": published})

    def decisions(self, period: str) -> list[Entry]:
        return self.record.rows(DECISIONS, period=period)

    def fates(
        self, period: str, entries: Sequence[Entry] | None = None, units: pl.DataFrame | None = None
    ) -> Fates:
        """What has become of a period's decisions. Their cells are those of `units`, if given."""
        entries = self.decisions(period) if entries is None else entries
        if not entries:
            return Fates()
        survey, now = self.survey, Sighting(self.responses(period).version, self.reading)
        if units is None:
            units = self.table(now.responses)
            units = with_decided_rows(units, in_force(entries), survey)

        def sightings() -> list[Sighting]:
            read = [(row.at, row.inputs) for row in self.record.rows(CHECKS, period=period)]
            read += [(entry.at, entry.basis) for entry in entries if entry.basis]
            read.sort(key=lambda pair: pair[0])
            return [*(Sighting(seen["responses"], seen.get("reading")) for _, seen in read), now]

        fates = Case(survey, units, sightings, self.table).fates(entries)
        final = self.unamended_final(period)
        if final and final.is_supplied:
            return within_reach(fates, self.table(final.version), survey)
        return fates

    @cached_property
    def _stopped(self) -> dict[str, set[str]]:
        """By period, the deliveries whose last check stopped them. None is a supplied final."""
        stopped: dict[str, set[str]] = {}
        for check in self.record.rows(CHECKS) if self.survey.final_source else ():
            _note_stop(stopped, check.period, check.inputs["responses"], check.edits)
        return stopped

    def note_outcomes(self, period: str, responses: str, outcomes: Mapping[str, Any]) -> None:
        """Learn of a check that was made after the first look at the store."""
        _note_stop(self._stopped, period, responses, outcomes)

    def table(self, version: str) -> pl.DataFrame:
        """A stored table, with its columns named as the definition and the suite now name them."""
        try:
            return self._respelt(self.store.get(version))
        except DamageError as error:
            holders = self.holdings.holding(version)
            for holder in holders:
                self.rebuild(holder)
            if not self.store.has(version):
                raise DamageError(f"{error}. {remedy(holders)}") from None
            return self._respelt(self.store.get(version))

    def rebuild(self, held: Version) -> None:
        """Make a version's tables anew, as far as a source still has them. `keep` writes them."""
        self._read_again(held)
        contents = (held.parts or {}).get("contents")
        if contents and self.store.has(contents):
            self.store.put(self.store.get(contents), held.version)
        basis = held.basis or {}
        if held.is_amended and not self.store.has(held.version):
            entries = [e for e in self.decisions(held.period) if e.id in basis["decisions"]]
            self.store.put(amended(self.table(basis["supplied"]), entries, self.survey))
        if held.published != held.version and all(
            map(self.store.has, held.tables - {held.published})
        ):
            self.with_published(held)

    def _read_again(self, held: Version) -> None:
        inbox = self.supplied if held.kind == "final" and held.is_supplied else self.inbox
        inbox.read_again()
        with suppress(DataError):  # then the table stays damaged, which is the fault to report
            inbox.get(held.period)

    def _respelt(self, table: pl.DataFrame) -> pl.DataFrame:
        # A final that was made before a column was renamed still serves as a baseline.
        for old, new in self.survey.source.rename.items():
            if (name := column_like(old, table)) and not column_like(new, table):
                table = _renamed(table, {name: new})
        return _renamed(table, respelling(table.columns, self._spellings))

    @cached_property
    def _spellings(self) -> list[str]:
        survey = self.survey
        domains = [name for by in survey.domains for name in by]
        imputed = self.chain.reads if self.chain else []
        return [*self.suite.columns, *filter(None, [survey.weight]), *domains, *imputed]


def _renamed(table: pl.DataFrame, renaming: dict[str, str]) -> pl.DataFrame:
    return table.rename(renaming | provenance.marker_names(renaming), strict=False)


def _note_stop(
    stopped: dict[str, set[str]], period: str, responses: str, outcomes: Mapping[str, Any]
) -> None:
    versions = stopped.setdefault(period, set())
    if any("stops" in outcome for outcome in outcomes.values()):
        versions.add(responses)
    else:
        versions.discard(responses)


def remedy(holders: Sequence[Version]) -> str:
    """What to do about a damaged table that is part of some versions."""
    for held in holders:
        if held.kind == "final" and not held.is_supplied:
            return f"It is the final of {held.period}: finalise that again, or restore the file."
    return "No source has it any more. Restore it from a backup."
