"""A period of a configured survey."""

import polars as pl

from dq_hb.engine.check import Check
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError
from dq_hb.explorer.dataset import MOST_LAGS, Dataset, Earlier
from dq_hb.report.flags import explained, reference_name
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.entries import Cell, Entry
from dq_hb.survey.definition import Survey
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.decisions import decide
from dq_hb.survey.review.review import Review


def _on_responses(review: Review) -> dict[Cell, Entry]:
    return {cell: e for cell, e in review.decisions.items() if cell.row < len(review.reported)}


class SurveyPeriod(Dataset):
    """The responses, against the earlier finals. With no `period`, the latest."""

    def __init__(self, survey: Survey, period: str | None = None) -> None:
        archive, calendar = Archive(survey), survey.calendar
        self.survey, self.name = survey, survey.name
        self.periods = {own: calendar.title(own) for own in reversed(archive.periods)}
        self.period = calendar.parse(period) if period else next(iter(self.periods), survey.first)
        self._review = Review(archive, self.period)
        self.title, self.table = calendar.title(self.period), self._review.reported
        self.key, self.label, self.season = survey.key, survey.label, calendar.season
        self.notes, self.decisions = self._review.notes, _on_responses(self._review)

        periods = {lag: calendar.shift(self.period, -lag) for lag in range(1, MOST_LAGS + 1)}
        known = set(archive.final_periods)
        versions = archive.baseline_versions(self.period, [*known.intersection(periods.values())])
        titles = {lag: calendar.title(own) for lag, own in periods.items() if versions.get(own)}

        def final(lag: int) -> pl.DataFrame:
            return archive.baseline(periods[lag], str(versions[periods[lag]]), current=self.period)

        self.earlier = Earlier(titles, final, self.table)

    @property
    def checks(self) -> dict[str, Check]:
        return self._review.archive.suite.checks

    def other_flags(self, row: int) -> list[str]:
        sentences = []
        for name, found in self._review.result.findings.items():
            if found.result and row in found.result.flagged_rows:
                flag = explained(found.result, reference_name(self._review, found), rows=[row])
                sentences.append(f"{name}: {flag['explanation'][0]}.")
        return sentences

    def at(self, period: str) -> "SurveyPeriod":
        return SurveyPeriod(self.survey, period)

    def decide(self, row: int, decision: Decision, check: Check) -> None:
        # The tuned edit's flags can be confirmed too, though the survey does not run it yet.
        archive = Archive(self.survey, who=decision.who)
        tuned = check.replace(name="explorer", severity="warning")
        archive.suite = Suite([*archive.suite.checks.values(), tuned])
        decide(Review(archive, self.period), [decision], "explorer")
        review = Review(Archive(self.survey, who=decision.who), self.period)
        review.record()
        if review.inputs.responses != self._review.inputs.responses:
            raise DataError("That is recorded, but the responses have changed. Reload the page.")
        self._review, self.decisions = review, _on_responses(review)

    def trail(self) -> list[Entry]:
        return self._review.archive.decisions(self.period)

    def states(self) -> dict[int, str]:
        return self._review.archive.fates(self.period).states()
