"""A survey's final periods as trials."""

from collections.abc import Sequence
from functools import cache, cached_property

import polars as pl

from dq_hb.data import provenance
from dq_hb.errors import DataError
from dq_hb.evaluation.trials import Trial
from dq_hb.reading.header import respelling
from dq_hb.survey.archive.archive import Archive


class SurveyTrials:
    """A survey's final periods as trials, in which the final is the truth.

    Args:
        archive: The survey's archive.
        columns: Columns that are wanted besides those of the survey's suite.
    """

    def __init__(self, archive: Archive, columns: Sequence[str] = ()) -> None:
        self.archive = archive
        self.calendar = archive.calendar
        self._columns = columns
        self._final = cache(self._read_final)

    def latest(
        self, count: int, needs: Sequence[int], lags: Sequence[int], *, real: bool
    ) -> list[Trial]:
        """The last periods that are final, oldest first.

        Args:
            count: The most periods to give.
            needs: A period is used only if those at these lags before it are final too.
            lags: The earlier finals that each trial is given, where they exist.
            real: Whether a trial has the period's responses, where they are at hand, so that
                whatever was corrected or revised is an error. Otherwise it has the final.
        """
        usable = [
            period
            for period in self._versions
            if all(self.calendar.shift(period, -lag) in self._versions for lag in needs)
        ]
        if not usable:
            also = f", along with the one at lag {max(needs)} before it" if needs else ""
            raise DataError(f"no period is final{also}, so there is no truth to go by")
        return [self._trial(period, lags, real=real) for period in usable[-count:]]

    def _trial(self, period: str, lags: Sequence[int], *, real: bool) -> Trial:
        archive = self.archive
        key = archive.survey.key
        # Without an id map, a final is the same table for every later period, and is read once.
        seen_from = period if archive.survey.id_map else ""
        prior = {}
        for lag in lags:
            earlier = self.calendar.shift(period, -lag)
            if earlier in self._versions:
                prior[lag] = self._final(earlier, seen_from)
        final = provenance.without_undecided(self._final(period, seen_from))
        if real and period in archive.periods:
            version = archive.responses(period).version
            if version and version != self._versions[period]:
                responses = self._respelt(archive.table(version))
                return Trial(responses, truth=final, prior=prior, key=key, period=period)
        return Trial(final, prior=prior, key=key, period=period)

    @cached_property
    def _versions(self) -> dict[str, str]:
        """The version of each period's final."""
        finals = {period: self.archive.final(period) for period in self.archive.final_periods}
        return {period: final.version for period, final in finals.items() if final}

    def _read_final(self, period: str, seen_from: str) -> pl.DataFrame:
        version = self._versions[period]
        return self._respelt(self.archive.baseline(period, version, current=seen_from))

    def _respelt(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.rename(respelling(table.columns, self._columns))
