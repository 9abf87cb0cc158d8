"""An evaluation as one page."""

from dq_hb.evaluation.comparison import Evaluation
from dq_hb.report import svg
from dq_hb.report.templates import template

_APART = ("edit", "column", "flagged", "left", "left_at_review", "variance")
_TITLES = ("units reviewed, highest score first (%)", "error left (%)")


def page(evaluation: Evaluation, title: str, method: str, cross: tuple[str, str] | None) -> str:
    """`method` says where the errors come from, and `cross` names the edits to cross."""
    indicators, columns = evaluation.indicators, []
    for column, curves in evaluation.curves.dropna().groupby("column", sort=False):
        lines = {
            str(edit): 100 * own["left"].to_numpy()
            for edit, own in curves.groupby("edit", sort=False)
        }
        rows = indicators[indicators["column"] == column].to_dict("records")
        columns.append((column, rows, svg.curves(100 * evaluation.shares, lines, _TITLES)))
    crossed = None
    if cross:
        groups = evaluation.cross_table(*cross).groupby(cross[0], sort=False)
        cells = {status: own.iloc[:, 2:].to_numpy().tolist() for status, own in groups}
        crossed = {"first": cross[0], "second": cross[1], "cells": cells}
    return template("evaluation.html").render(
        title=title,
        method=method,
        columns=columns,
        indicators=[name for name in indicators if name not in _APART],
        review=evaluation.review,
        cross=crossed,
        checks=evaluation.suite.checks,
    )
