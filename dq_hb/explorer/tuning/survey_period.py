"""A period of a configured survey."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import polars as pl

from dq_hb.engine.check import Check, Finding
from dq_hb.explorer.tuning.dataset import Dataset, EarlierPeriods, periods_before
from dq_hb.explorer.tuning.survey_files import corrected_source, local_files
from dq_hb.reading.amending.files import Amended
from dq_hb.report.flags import explained, reference_name
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.definition import Survey
from dq_hb.survey.paths import locate
from dq_hb.survey.review.cautions import cautions
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.decisions import decide
from dq_hb.survey.review.review import Review
from dq_hb.survey.review.typed_numbers import as_typed
from dq_hb.survey.store.schema import DECISIONS, TABLES


@dataclass(kw_only=True, eq=False)
class SurveyPeriod(Dataset):
    """A period's responses, against the earlier finals.

    Attributes:
        survey: The definition.
        last_review: The period as it was last checked, which may be before the latest decisions.
        stamp: Differs if the period's data or its suite may have changed.
    """

    survey: Survey
    last_review: Review
    stamp: object

    @classmethod
    def open(cls, survey: Survey, period: str | None = None) -> Self:
        """Check one of a survey's periods: by default, the latest."""
        archive = Archive(survey)
        stamp = _stamp(archive)
        calendar = survey.calendar
        titles = {name: calendar.title(name) for name in reversed(archive.periods)}
        period = calendar.parse(period) if period else next(iter(titles), survey.first)
        review = Review(archive, period)
        dataset = cls(
            name=survey.name,
            title=calendar.title(period),
            period=period,
            periods=titles,
            table=review.reported,
            earlier=_earlier_finals(archive, period, review.reported.columns),
            key=survey.key,
            label=survey.label,
            season=calendar.season,
            notes=review.notes,
            survey=survey,
            last_review=review,
            stamp=stamp,
        )
        dataset.catch_up()
        return dataset

    def at(self, period: str) -> Self:
        return self.open(self.survey, period)

    def renewed(self) -> Self:
        stamp = _stamp(self._archive)
        if stamp == self.stamp:
            return self
        archive = Archive(self.survey)
        inputs = replace(archive.inputs(self.period), decision=self.last_review.inputs.decision)
        if inputs != self.last_review.inputs or set(archive.periods) != set(self.periods):
            return self.at(self.period)
        self.stamp = stamp
        return self

    def catch_up(self) -> None:
        archive = self._archive
        if archive.record.last_number(DECISIONS, self.period) != self.last_decision:
            trail = archive.decisions(self.period)
            self.trail, self.fates = trail, archive.fates(self.period, trail)

    @property
    def _archive(self) -> Archive:
        return self.last_review.archive

    def _review(self) -> Review:
        """Checking takes time, so it is only done again when a page needs that."""
        if self.last_decision > self.last_review.inputs.decision:
            self.last_review = self.last_review.with_latest_decisions()
        return self.last_review

    @property
    def checks(self) -> dict[str, Check]:
        return self._archive.suite.checks

    @property
    def findings(self) -> dict[str, Finding]:
        return self._review().result.findings

    def suite_flags(self, row: int) -> list[str]:
        sentences = []
        for name, finding in self.findings.items():
            if finding.result and row in finding.result.flagged_rows:
                reference = reference_name(self.last_review, finding)
                flag = explained(finding.result, reference, rows=[row])
                sentences.append(f"{name}: {flag['explanation'][0]}.")
        return sentences

    def plain_number(self, text: str) -> str:
        return as_typed(text, self._archive, self.period)

    def decide(self, row: int, decision: Decision, check: Check) -> list[str]:
        # A new archive sees any resubmission, against which the decision's `was` is checked.
        archive = Archive(self.survey, who=decision.who)
        before = Review(archive, self.period)
        entries = decide(before, [decision], route="explorer")
        before.with_latest_decisions().record()
        return cautions(before, entries)

    def corrected_file(self) -> Amended:
        return corrected_source(Archive(self.survey), self.period)


def _stamp(archive: Archive) -> object:
    """What is cheap to look at. Other sources show a change once a run has recorded it."""
    survey = archive.survey
    suites = [locate(path, survey.folder) for path in survey.suites]
    files = [*local_files(survey), *(path for path in suites if isinstance(path, Path))]
    changed = {path: path.stat().st_ctime_ns for path in files if path.exists()}
    return archive.record.last_number(TABLES), changed


def _earlier_finals(archive: Archive, period: str, spellings: Sequence[str]) -> EarlierPeriods:
    calendar = archive.calendar
    by_lag = periods_before(calendar, period)
    versions = archive.baseline_versions(period, list(by_lag.values()))
    titles = {lag: calendar.title(other) for lag, other in by_lag.items() if versions.get(other)}

    def load(lag: int) -> pl.DataFrame:
        return archive.baseline(by_lag[lag], str(versions[by_lag[lag]]), current=period)

    return EarlierPeriods(titles, load, spellings)
