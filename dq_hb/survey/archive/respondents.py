"""The units that should have responded, and a row for each one that did not."""

from collections.abc import Sequence

import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.data.table import as_text
from dq_hb.errors import DataError
from dq_hb.survey.archive.absent import decided_absent, key_table, with_rows_for
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.baselines import Baselines
from dq_hb.survey.archive.entries import Unit
from dq_hb.survey.store.entries import Entries

# For how many periods a unit is still expected after its last response.
_PERIODS_AWAITED = 3
_YEARS_AWAITED = 1
# Sorts before the name of any period.
_NEVER = ""


def with_absent(
    reported: pl.DataFrame, baselines: Baselines, entries: Entries
) -> tuple[pl.DataFrame, Panel]:
    """The responses followed by a marked row for each expected unit that has none, and their panel.

    Such a row has the unit's key, and its name, strata and weight as last known. Its figures are
    blank. An absent unit that one of the `entries` decides on gets a row even if it is no longer
    expected.
    """
    survey = baselines.archive.survey
    decided = decided_absent(reported, entries, survey)
    try:
        return _with_expected(reported, baselines, decided)
    except DataError:  # repeated keys, say, which the checks will report
        units = with_rows_for(decided, reported, survey.key)
        return units, baselines.panel(units)


def _with_expected(
    reported: pl.DataFrame, baselines: Baselines, decided: Sequence[Unit]
) -> tuple[pl.DataFrame, Panel]:
    archive = baselines.archive
    key = archive.survey.key
    panel = baselines.panel(reported)
    frame = archive.frame(baselines.period)
    expected = _nonrespondents(panel, baselines, frame) if archive.survey.nonresponse else []
    absent = sorted({*expected, *decided}, key=lambda unit: [part or "" for part in unit])
    if not absent:
        return reported, panel

    units = with_rows_for(absent, reported, key)
    panel = baselines.panel(units)
    # What a unit is comes from the frame if that says, and else from the latest period that does.
    sources = list(panel.history(baselines.tables).values())
    if frame is not None:
        against_frame = Panel(units, {1: frame}, key, prior_names={1: "the frame"})
        sources = [*against_frame.baselines([1]), *sources]
    for name in _descriptive_columns(archive, reported):
        last_known = pl.repeat(None, len(absent), dtype=reported.schema[name], eager=True)
        for source in sources:
            if last_known.has_nulls() and source.table.has(name):
                rows = pl.Series(source.rows[panel.absent]).replace(-1, None)  # -1 is no match
                values = source.table.labels([name]).to_series().gather(rows)
                last_known = last_known.fill_null(values.cast(last_known.dtype, strict=False))
        units = units.with_columns(pl.concat([reported[name], last_known]))
    return units, panel.revised(units)


def _nonrespondents(panel: Panel, baselines: Baselines, frame: pl.DataFrame | None) -> list[Unit]:
    """The units of the frame, or else of recent periods, that have no row and have not closed."""
    archive = baselines.archive
    closed, late = archive.absences(baselines.period)
    last_heard = _last_heard_of(panel, baselines, late)
    expected = list(last_heard) if frame is None else _without_a_row(panel, frame)
    if not expected:
        return []
    excluded = _excluded_units(archive, baselines.period)

    def has_closed(unit: Unit) -> bool:
        return closed.get(unit, _NEVER) > last_heard.get(unit, _NEVER)

    return [unit for unit in expected if not has_closed(unit) and unit not in excluded]


def _last_heard_of(panel: Panel, baselines: Baselines, late: dict[Unit, str]) -> dict[Unit, str]:
    """For units that have no row now, the last recent period in which they had one or were late."""
    is_annual = baselines.archive.survey.frequency == "annual"
    periods_awaited = _YEARS_AWAITED if is_annual else _PERIODS_AWAITED
    recent_lags = sorted(baselines.tables)[:periods_awaited]
    last_heard: dict[Unit, str] = {}
    for lag, baseline in reversed(panel.history(recent_lags).items()):
        for unit in _as_units(baseline.keys[baseline.exits]):
            last_heard[unit] = baselines.periods[lag]

    since = baselines.periods[recent_lags[-1]] if recent_lags else baselines.period
    recently_late = [
        unit for unit, period in late.items() if period >= since and len(unit) == len(panel.key)
    ]
    if recently_late:
        for unit in _without_a_row(panel, key_table(recently_late, panel.key)):
            last_heard[unit] = max(last_heard.get(unit, _NEVER), late[unit])
    return last_heard


def _excluded_units(archive: Archive, period: str) -> set[Unit]:
    """The units that did send a row, but one which says that they are no respondents."""
    others = archive.responses(period).part("others")
    if not others:
        return set()
    return set(_as_units(archive.table(others).select(archive.survey.key)))


def _without_a_row(panel: Panel, table: pl.DataFrame) -> list[Unit]:
    """The table's units that have no row in the panel."""
    against_table = Panel(panel.table.frame, {1: table}, panel.key, prior_names={1: "the frame"})
    return [
        unit
        for baseline in against_table.baselines([1])
        for unit in _as_units(baseline.keys[baseline.exits])
    ]


def _as_units(keys: pl.DataFrame) -> list[Unit]:
    return pl.DataFrame([as_text(column) for column in keys]).rows()


def _descriptive_columns(archive: Archive, reported: pl.DataFrame) -> Sequence[str]:
    """The columns that say what a unit is, as opposed to what it reported."""
    survey = archive.survey
    suite = archive.suite
    names = [survey.label, survey.weight, *suite.label_columns]
    for domain in survey.domains:
        names += domain
    for check in suite.checks.values():
        if check.row_condition:
            names += check.row_condition.columns
    names += [name for name in suite.number_columns if name not in suite.figures]
    if archive.chain:
        for step in archive.chain.steps:
            names += getattr(step, "by", ())
    answers = set(archive.figures)
    for check in suite.checks.values():
        answers.update(check.edit.subjects)
    return [
        name
        for name in dict.fromkeys(names)
        if name in reported.columns and name not in answers and name not in survey.key
    ]
