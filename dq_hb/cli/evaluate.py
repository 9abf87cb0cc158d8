"""`dq-hb evaluate`: how much error each edit finds, or each imputer leaves."""

from typing import Annotated

import polars as pl
import typer

from dq_hb.cli import trials as options
from dq_hb.cli.options import SurveyFile, open_archive
from dq_hb.cli.output import Format, FormatOption, aligned, progress, say, show, working
from dq_hb.errors import DefinitionError

# The columns that a terminal has room for. CSV and JSON have them all.
_TABLE_COLUMNS = (
    *("data", "edit", "column", "imputer", "flagged", "filled", "left", "left_at_review"),
    *("alpha", "beta", "RAE", "t", "slope", "dL1", "dL2", "KS", "m1", "D", "W"),
)
# The share of values to blank for imputers, which have nothing to do without gaps.
_DEFAULT_GAPS = 0.1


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
    imputers: Annotated[
        list[str] | None,
        typer.Option("--imputer", help="Rank imputers instead: all, or each one's name or chain."),
    ] = None,
    output_format: FormatOption = Format.TABLE,
    errors: options.ErrorsOption = options.Errors.PLANTED,
    plant: options.Plant = None,
    rate: options.Rate = 0.05,
    missing: options.Missing = 0,
    kinds: options.Kinds = None,
    seeds: options.Seeds = 3,
) -> None:
    """Compare a survey's edits, or imputers, on its final periods, by EUREDIT's indicators."""
    from dq_hb import evaluation
    from dq_hb.evaluation import survey_setup
    from dq_hb.report.evaluation import write_evaluation_report
    from dq_hb.survey.archive.resolving import for_latest_finals

    if imputers and not missing:
        missing = _DEFAULT_GAPS
    planting = options.planting_of(
        errors, columns=plant, rate=rate, missing=missing, kinds=kinds, seeds=seeds
    )
    with working("Reading"):
        archive = for_latest_finals(open_archive(survey, suites), periods + 1)
        suite = archive.suite
        chains = survey_setup.chains_to_rank(archive, imputers or [], plant or [])
        trials = survey_setup.trials_to_evaluate(
            archive, periods, plant or [], chains.values(), real=errors.include_real
        )
    weight = archive.survey.weight
    method = survey_setup.describe_trials(trials, planting)

    if chains:
        if not planting:
            raise DefinitionError(
                "imputers are ranked on planted gaps: use --errors planted or both"
            )
        ranking = evaluation.rank_imputers(
            chains, progress(trials, "Imputing"), planting, suite=suite, weight=weight
        )
        _show_indicators(pl.from_pandas(ranking), output_format)
        say(f"\n{method} Planted gaps: in {100 * missing:g}% of values.")
        return

    evaluated = evaluation.evaluate(
        suite, progress(trials, "Evaluating"), planting, weight=weight, review=review
    )
    cross = cross or survey_setup.default_cross(suite)
    report = write_evaluation_report(archive, evaluated, method, cross)
    _show_indicators(pl.from_pandas(evaluated.indicators), output_format)
    say(f"\n{method}")
    if cross:
        say(f"\n{aligned(pl.from_pandas(evaluated.cross_table(*cross)))}")
    say(f"Every indicator, and the error left against units reviewed: {report}")


def _show_indicators(table: pl.DataFrame, output_format: Format) -> None:
    if output_format is Format.TABLE:
        table = table.select(pl.selectors.by_name(_TABLE_COLUMNS, require_all=False))
        table = table.with_columns(pl.col(float).round_sig_figs(3))
    show(table, output_format)
