"""An evaluation of a survey's edits, or of imputers, as one page."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dq_hb.evaluation.comparison import Evaluation
from dq_hb.evaluation.ranking import ranked
from dq_hb.report import advice, svg
from dq_hb.report.templates import template
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.digest import digest
from dq_hb.survey.store.files import write_whole

# Columns of the indicators that the page leaves out, or shows under a heading of their own.
_NOT_LISTED = ("edit", "column", "flagged", "left", "left_at_review", "variance")
_AXIS_TITLES = ("units reviewed, highest score first (%)", "error left (%)")


class _ColumnSection(NamedTuple):
    """One column's part of the page: a row of indicators for each edit, and their curves."""

    column: Hashable
    rows: list[dict[Hashable, Any]]
    chart: str


def write_evaluation_report(
    archive: Archive, evaluation: Evaluation, method: str, cross: tuple[str, str] | None
) -> Path:
    """Write the page beside the survey's other reports, and return its path.

    `method` says where the errors come from, and `cross` names the two edits to cross.
    """
    html = template("evaluation.html").render(
        title=archive.survey.name,
        method=method,
        criterion=advice.criterion(evaluation.review),
        advice=advice.on_edits(evaluation),
        columns=_column_sections(evaluation),
        indicators=[name for name in evaluation.indicators if name not in _NOT_LISTED],
        review=evaluation.review,
        cross=_cross_section(evaluation, *cross) if cross else None,
        checks=evaluation.suite.checks,
    )
    return _write(archive, html)


def write_imputers_report(archive: Archive, runs: pd.DataFrame, method: str) -> Path:
    """Write the page that ranks some `imputer_runs`. `method` says what was planted."""
    tables = []
    for (data_set, column), rows in ranked(runs).groupby(["data", "column"], sort=False):
        # Numbers and categories have different indicators.
        figures = rows.drop(columns=["data", "column", "imputer", "filled", "left"])
        indicators = list(figures.dropna(axis="columns", how="all"))
        tables.append((data_set, column, indicators, rows.to_dict("records")))
    html = template("imputers.html").render(
        title=archive.survey.name,
        method=method,
        advice=advice.on_imputers(runs),
        data_sets=advice.DATA_SETS,
        tables=tables,
    )
    return _write(archive, html)


def _write(archive: Archive, html: str) -> Path:
    name = archive.survey.name
    path = archive.store.folder / "reports" / name / "evaluation" / digest(html) / "report.html"
    write_whole(path, html.encode())
    return path


def _column_sections(evaluation: Evaluation) -> list[_ColumnSection]:
    indicators = evaluation.ranking
    sections = []
    for column, curves in evaluation.curves.dropna().groupby("column", sort=False):
        rows = indicators[indicators["column"] == column].to_dict("records")
        error_left = {
            row["edit"]: 100 * curves.loc[curves["edit"] == row["edit"], "left"].to_numpy()
            for row in rows
        }
        chart = svg.curves(100 * evaluation.shares, error_left, _AXIS_TITLES)
        sections.append(_ColumnSection(column, rows, chart))
    return sections


def _cross_section(evaluation: Evaluation, first: str, second: str) -> dict[str, object]:
    """For each pair of the two edits' statuses, the number of units and how many were wrong."""
    by_status = evaluation.cross_table(first, second).groupby(first, sort=False)
    # The table's first two columns are the statuses, and the others are the counts.
    cells = {status: rows.iloc[:, 2:].to_numpy().tolist() for status, rows in by_status}
    return {"first": first, "second": second, "cells": cells}
