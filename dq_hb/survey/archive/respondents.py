"""The units that should have responded, and a row for each one that did not."""

from collections.abc import Sequence

import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.data.table import as_text
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.baselines import Baselines
from dq_hb.survey.archive.entries import Unit, with_rows_for

# For how many periods a unit is still expected after its last response. An annual survey waits one.
_PATIENCE = 3


def with_absent(
    reported: pl.DataFrame, baselines: Baselines, decided: Sequence[Unit]
) -> tuple[pl.DataFrame, Panel]:
    """The responses followed by a marked row for each expected unit that has none, and their panel.

    Such a row has the unit's key, and its name, strata and weight as last known. Its figures are
    blank. The `decided` units get one too, whether or not they are still expected.
    """
    archive, panel = baselines.archive, baselines.panel(reported)
    key, frame = archive.survey.key, archive.frame(baselines.period)
    expected = _absent_units(panel, baselines, frame) if archive.survey.nonresponse else []
    absent = sorted({*expected, *decided}, key=lambda unit: [part or "" for part in unit])
    if not absent:
        return reported, panel
    units = with_rows_for(absent, reported, key)
    panel = baselines.panel(units)
    sources = list(panel.history(baselines.tables).values())
    if frame is not None:
        sources = [*Panel(units, frame, key, prior_names={0: "the frame"}).baselines([1]), *sources]
    for name in _descriptive_columns(archive, reported):
        known = pl.repeat(None, len(absent), dtype=reported.schema[name], eager=True)
        for source in sources:
            if known.has_nulls() and source.table.has(name):
                rows = pl.Series(source.rows[panel.absent]).replace(-1, None)
                column = source.table.labels([name]).to_series().gather(rows)
                known = known.fill_null(column.cast(known.dtype, strict=False))
        units = units.with_columns(pl.concat([reported[name], known]))
    return units, panel.revised(units)


def _absent_units(panel: Panel, baselines: Baselines, frame: pl.DataFrame | None) -> list[Unit]:
    archive, key = baselines.archive, panel.key
    patience = 1 if archive.survey.frequency == "annual" else _PATIENCE
    recent = sorted(baselines.tables)[:patience]
    # The last period in which each unit that has no row now was heard of.
    heard: dict[Unit, str] = {}
    for lag, baseline in reversed(panel.history(recent).items()):
        heard |= dict.fromkeys(_units(baseline.keys[baseline.exits]), baselines.periods[lag])
    closed, late = archive.absences(baselines.period)
    since = baselines.periods[recent[-1]] if recent else baselines.period
    awaited = {unit: period for unit, period in late.items() if period >= since}
    awaited = {unit: period for unit, period in awaited.items() if len(unit) == len(key)}
    if awaited:
        table = pl.DataFrame([*awaited], dict.fromkeys(key, pl.String), orient="row")
        for unit in _lacking(panel, table):
            heard[unit] = max(heard.get(unit, ""), awaited[unit])
    expected = heard if frame is None else _lacking(panel, frame)
    excluded = _excluded_units(archive, baselines.period) if expected else set()
    still_open = (unit for unit in expected if closed.get(unit, "") <= heard.get(unit, ""))
    return [unit for unit in still_open if unit not in excluded]


def _excluded_units(archive: Archive, period: str) -> set[Unit]:
    """Those that have a row, which says that they are no respondents."""
    if not (others := archive.responses(period).surroundings.get("others")):
        return set()
    return set(_units(archive.table(others).select(archive.survey.key)))


def _lacking(panel: Panel, table: pl.DataFrame) -> list[Unit]:
    """The table's units that have no row in the panel."""
    other = Panel(panel.table.frame, table, panel.key, prior_names={0: "the frame"})
    return [unit for found in other.baselines([1]) for unit in _units(found.keys[found.exits])]


def _units(keys: pl.DataFrame) -> list[Unit]:
    return pl.DataFrame([as_text(column) for column in keys]).rows()


def _descriptive_columns(archive: Archive, reported: pl.DataFrame) -> Sequence[str]:
    """The columns that say what a unit is, as opposed to what it reported."""
    survey, checks = archive.survey, archive.suite.checks.values()
    names = [survey.label, survey.weight, *archive.suite.label_columns]
    names += [name for domain in survey.domains for name in domain]
    for condition in filter(None, (check.row_condition for check in checks)):
        names += condition.columns
    names += [name for name in archive.suite.number_columns if name not in archive.suite.figures]
    for step in archive.chain.steps if archive.chain else ():
        names += getattr(step, "by", ())
    answers = {*archive.figures, *(name for check in checks for name in check.edit.subjects)}
    return [
        name
        for name in dict.fromkeys(names)
        if name in reported.columns and name not in answers and name not in survey.key
    ]
