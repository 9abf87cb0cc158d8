"""`dq-hb evaluate`: how much error each edit finds."""

from typing import Annotated

import polars as pl
import typer

from dq_hb.cli import trials as options
from dq_hb.cli.options import SurveyFile, open_archive
from dq_hb.cli.output import Format, FormatOption, aligned, progress, say, show, working

_BRIEF = ("edit", "column", "flagged", "left", "left_at_review", "alpha", "beta", "RAE", "t")


def evaluate(
    survey: SurveyFile,
    suites: options.Suites = None,
    periods: options.Periods = 12,
    review: Annotated[
        float, typer.Option(min=0, max=1, help="The share of units reviewed, for left_at_review.")
    ] = 0.05,
    cross: Annotated[
        tuple[str, str] | None,
        typer.Option(help="Two edits to cross. Default: the first soft two."),
    ] = None,
    form: FormatOption = Format.TABLE,
    errors: options.ErrorsOption = options.Errors.PLANTED,
    plant: options.Plant = None,
    rate: options.Rate = 0.05,
    missing: options.Missing = 0,
    kinds: options.Kinds = None,
    seeds: options.Seeds = 3,
) -> None:
    """Compare a survey's edits on its final periods, by EUREDIT's indicators."""
    from dq_hb import evaluation
    from dq_hb.report.evaluation import page
    from dq_hb.survey.archive import digest
    from dq_hb.survey.store import write_whole

    planting = options.planting_of(
        errors, columns=plant, rate=rate, missing=missing, kinds=kinds, seeds=seeds
    )
    with working("Reading"):
        archive = open_archive(survey, suites)
        suite = archive.suite
        trials = evaluation.SurveyTrials(archive, plant or ()).latest(
            periods, suite.nearest_lags, suite.lags, real=errors is not options.Errors.PLANTED
        )
    found = evaluation.evaluate(
        suite, progress(trials, "Evaluating"), planting, weight=archive.survey.weight, review=review
    )
    names = [name for name, check in suite.checks.items() if check.edit.subject]
    names.sort(key=lambda name: suite.checks[name].hard)
    cross = cross or ((names[0], names[1]) if len(names) > 1 else None)
    method = options.method(trials, planting)
    html = page(found, archive.survey.name, method, cross)
    path = archive.store.folder / "reports" / archive.survey.name / "evaluation" / digest(html)
    write_whole(path / "report.html", html.encode())

    table = pl.from_pandas(found.indicators)
    brief = table.select(pl.selectors.by_name(_BRIEF, require_all=False))
    show(
        brief.with_columns(pl.col(float).round_sig_figs(3)) if form is Format.TABLE else table, form
    )
    say(f"\n{method}")
    if cross:
        say(f"\n{aligned(pl.from_pandas(found.cross_table(*cross)))}")
    say(f"Every indicator, and the error left against units reviewed: {path / 'report.html'}")
