"""`dq-hb evaluate`: how much error each edit finds, or each imputer leaves."""

from typing import Annotated

import polars as pl
import typer

from dq_hb.cli import trials as options
from dq_hb.cli.options import SurveyFile, open_archive
from dq_hb.cli.output import Format, FormatOption, aligned, progress, say, show, working
from dq_hb.errors import DefinitionError, counted

# The columns that a terminal has room for. CSV and JSON have them all.
_TABLE_COLUMNS = (
    *("data", "edit", "column", "imputer", "flagged", "filled", "left", "left_at_review"),
    *("alpha", "beta", "RAE", "t", "slope", "dL1", "dL2", "KS", "m1", "D", "W"),
)
# The share of values to blank for imputers, which have nothing to do without gaps.
_DEFAULT_GAPS = 0.1
_MOST_CONCLUSIONS = 20


def evaluate(
    survey: SurveyFile,
    suites: options.Suites = None,
    periods: options.Periods = 12,
    review: Annotated[
        float, typer.Option(min=0, max=1, help="The share of units reviewed, for left_at_review.")
    ] = 0.05,
    cross: Annotated[
        tuple[str, str] | None,
        typer.Option(help="Two edits to cross. By default, the page crosses the first soft two."),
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
    """Say which of a survey's edits, or which imputer, does best on its final periods."""
    from dq_hb import evaluation
    from dq_hb.evaluation import survey_setup
    from dq_hb.evaluation.ranking import imputer_runs, ranked
    from dq_hb.report import advice
    from dq_hb.report.evaluation import write_evaluation_report, write_imputers_report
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
    method = [survey_setup.describe_trials(trials, planting)]

    if chains:
        if not planting:
            raise DefinitionError(
                "imputers are ranked on planted gaps: use --errors planted or both"
            )
        runs = imputer_runs(
            chains, progress(trials, "Imputing"), planting, suite=suite, weight=weight
        )
        method.append(f"Planted gaps: in {100 * missing:g}% of values.")
        method.append(survey_setup.describe_planted(trials, planting, suite))
        report = write_imputers_report(archive, runs, " ".join(method))
        _show_indicators(pl.from_pandas(ranked(runs)), output_format)
        _conclude(method, list(advice.on_imputers(runs).values()))
        say(f"\nEvery indicator, and what each means: {report}")
        return

    evaluated = evaluation.evaluate(
        suite, progress(trials, "Evaluating"), planting, weight=weight, review=review
    )
    if planting:
        method.append(survey_setup.describe_planted(trials, planting, suite))
    crossed = cross or survey_setup.default_cross(suite)
    report = write_evaluation_report(archive, evaluated, " ".join(method), crossed)
    _show_indicators(pl.from_pandas(evaluated.ranking), output_format)
    if cross:
        say(f"\n{aligned(pl.from_pandas(evaluated.cross_table(*cross))).rstrip()}")
    by_column = [f"{column}: {words}" for column, words in advice.on_edits(evaluated).items()]
    _conclude(method, [advice.criterion(review), *by_column])
    say(f"\nEvery indicator, and the error left against units reviewed: {report}")


def _conclude(method: list[str], conclusions: list[str]) -> None:
    """Say what was done and what follows from it, under the table, where it is seen first."""
    say(f"\n{' '.join(method)}\n")
    for sentence in conclusions[:_MOST_CONCLUSIONS]:
        say(sentence)
    if len(conclusions) > _MOST_CONCLUSIONS:
        say(f"The page has {counted(len(conclusions) - _MOST_CONCLUSIONS, 'more column')}.")


def _show_indicators(table: pl.DataFrame, output_format: Format) -> None:
    if output_format is Format.TABLE:
        table = table.select(pl.selectors.by_name(_TABLE_COLUMNS, require_all=False))
        table = table.with_columns(pl.col(float).round_sig_figs(3))
    show(table, output_format)
