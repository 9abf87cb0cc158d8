"""An archive whose suite has a check for each column that its patterns match in one period."""

from collections.abc import Collection, Sequence

import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.engine.suite import Suite
from dq_hb.reading.header import respelling
from dq_hb.survey.archive.archive import Archive, Inputs
from dq_hb.survey.definition import Survey

# What an archive works out from its suite, and remembers.
_FROM_THE_SUITE = ("chain", "named_columns", "guards", "checks", "lags")


class ResolvedArchive(Archive):
    """Another archive with its suite resolved. They share the store, and all that is read."""

    def __init__(self, written: Archive, suite: Suite) -> None:
        shared = {name: kept for name, kept in vars(written).items() if name not in _FROM_THE_SUITE}
        vars(self).update(shared, _stopped=written._stopped)
        self.written = written
        self.suite = suite

    def inputs(self, period: str, earlier: Sequence[str] | None = None) -> Inputs:
        """The versions go by the suite as written, so a new column changes no other period's."""
        return self.written.inputs(period, earlier)


def for_period(archive: Archive, period: str) -> Archive:
    """The archive with its patterns matched against a period's responses and nearest baseline."""
    archive = archive.written if isinstance(archive, ResolvedArchive) else archive
    if not archive.suite.patterns:
        return archive
    inputs = archive.inputs(period)
    table = archive.table(inputs.responses)
    earlier: dict[int, pl.DataFrame] = {}
    titles = {}
    if nearest := max((name for name, final in inputs.baselines.items() if final), default=None):
        before = archive.table(str(inputs.baselines[nearest]))
        earlier[1] = before.rename(respelling(before.columns, table.columns))
        titles[1] = archive.calendar.title(nearest)
    return _resolved(archive, Panel(table, earlier, archive.survey.key, titles=titles))


def for_latest_finals(archive: Archive, count: int) -> Archive:
    """The archive with its patterns matched against the columns that its last finals all have."""
    if not archive.suite.patterns:
        return archive
    finals = [final for period in archive.final_periods if (final := archive.final(period))]
    tables = [archive.table(final.version) for final in finals[-count:]]
    if not tables:
        return for_period(archive, archive.periods[-1]) if archive.periods else archive
    latest = tables[-1]
    unsteady = {name for table in tables for name in set(latest.columns) - set(table.columns)}
    return _resolved(archive, Panel(latest, key=archive.survey.key), unsteady)


def _resolved(archive: Archive, panel: Panel, ignore: Collection[str] = ()) -> Archive:
    suite = archive.suite.resolve(panel, ignore={*ignore, *_no_figures(archive.survey)})
    return ResolvedArchive(archive, suite)


def _no_figures(survey: Survey) -> list[str]:
    """The columns that the definition gives another part to play."""
    names = [*survey.source.period, *(name for name in (survey.label, survey.weight) if name)]
    for columns in (survey.exclude, survey.adjustments, survey.final_if, survey.parts):
        names += columns
    return names + [name for domain in survey.domains for name in domain]
