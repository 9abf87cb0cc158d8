"""A period of a configured survey."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from dq_hb.engine.check import Check
from dq_hb.errors import DataError
from dq_hb.explorer.tuning.dataset import Dataset, EarlierPeriods, periods_before
from dq_hb.report.flags import explained, reference_name
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.entries import Cell, Entry
from dq_hb.survey.definition import Survey
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.recording import decide_with_check
from dq_hb.survey.review.review import Review


@dataclass(kw_only=True, eq=False)
class SurveyPeriod(Dataset):
    """A period's responses, against the earlier finals. `review` is renewed by each decision."""

    survey: Survey
    review: Review

    @classmethod
    def open(cls, survey: Survey, period: str | None = None) -> Self:
        """Check one of a survey's periods: by default, the latest."""
        archive = Archive(survey)
        calendar = survey.calendar
        titles = {name: calendar.title(name) for name in reversed(archive.periods)}
        period = calendar.parse(period) if period else next(iter(titles), survey.first)
        review = Review(archive, period)
        return cls(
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
            review=review,
        )

    def at(self, period: str) -> Self:
        return self.open(self.survey, period)

    @property
    def checks(self) -> dict[str, Check]:
        return self.review.archive.suite.checks

    def suite_flags(self, row: int) -> list[str]:
        sentences = []
        for name, finding in self.review.result.findings.items():
            if finding.result and row in finding.result.flagged_rows:
                flag = explained(finding.result, reference_name(self.review, finding), rows=[row])
                sentences.append(f"{name}: {flag['explanation'][0]}.")
        return sentences

    @property
    def decisions(self) -> Mapping[Cell, Entry]:
        # A review has further rows for units that sent nothing, which the explorer does not show.
        responded = len(self.review.reported)
        return {
            cell: entry for cell, entry in self.review.decisions.items() if cell.row < responded
        }

    def decide(self, row: int, decision: Decision, check: Check) -> None:
        review = decide_with_check(self.survey, self.period, decision, check, route="explorer")
        if review.inputs.responses != self.review.inputs.responses:
            raise DataError("That is recorded, but the responses have changed. Reload the page.")
        self.review = review

    def trail(self) -> list[Entry]:
        return self.review.archive.decisions(self.period)

    def states(self) -> dict[int, str]:
        return self.review.archive.fates(self.period).states()


def _earlier_finals(archive: Archive, period: str, spellings: Sequence[str]) -> EarlierPeriods:
    calendar = archive.calendar
    by_lag = periods_before(calendar, period)
    final_periods = set(archive.final_periods).intersection(by_lag.values())
    versions = archive.baseline_versions(period, list(final_periods))
    titles = {lag: calendar.title(other) for lag, other in by_lag.items() if versions.get(other)}

    def load(lag: int) -> pl.DataFrame:
        return archive.baseline(by_lag[lag], str(versions[by_lag[lag]]), current=period)

    return EarlierPeriods(titles, load, spellings)
