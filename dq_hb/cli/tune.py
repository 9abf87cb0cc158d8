"""`dq-hb tune`: a suite for a budget of callbacks, or for a target error."""

from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from dq_hb.cli import trials as options
from dq_hb.cli.options import SurveyFile, open_archive
from dq_hb.cli.output import Format, FormatOption, progress, say, show, working
from dq_hb.errors import DqHbError, listing


def tune(
    survey: SurveyFile,
    budget: Annotated[float | None, typer.Option(help="Callbacks in a period, on average.")] = None,
    error: Annotated[
        float | None, typer.Option(help="Or the error that may be left, as a share of each total.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The suite to write. Default: tuned.yaml, by the survey.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace that file if it exists.")] = False,
    columns: Annotated[
        list[str] | None, typer.Option("--column", help="Default: each one with a soft edit.")
    ] = None,
    related: Annotated[
        list[str] | None, typer.Option(help="A column to try as a reference. Default: the suite's.")
    ] = None,
    adaptive: Annotated[bool, typer.Option(help="Try AdaptiveHB as well as HB.")] = True,
    suites: options.Suites = None,
    periods: options.Periods = 18,
    output_format: FormatOption = Format.TABLE,
    errors: options.ErrorsOption = options.Errors.BOTH,
    rate: options.Rate = 0.05,
    kinds: options.Kinds = None,
    seeds: options.Seeds = 3,
) -> None:
    """Choose each column's reference, u, quantiles and c, and write them as a suite."""
    from dq_hb import evaluation
    from dq_hb.evaluation.survey_setup import describe_trials, trials_to_tune
    from dq_hb.survey.archive.resolving import for_latest_finals

    out = out or survey.with_name("tuned.yaml")
    if out.exists() and not force:
        raise DqHbError(f"{out} exists. Choose another with --out, or add --force.")
    if not out.parent.is_dir():
        raise DqHbError(f"there is no folder {out.parent}")
    columns = columns or []
    related = related or []
    planting = options.planting_of(errors, rate=rate, kinds=kinds, seeds=seeds)
    with working("Reading"):
        archive = for_latest_finals(open_archive(survey, suites), periods + 1)
        suite = archive.suite
        trials = trials_to_tune(archive, periods, [*columns, *related], real=errors.include_real)
    tuning = evaluation.tune(
        suite,
        trials,
        budget=budget,
        error=error,
        columns=columns,
        related=related,
        season=archive.calendar.season,
        adaptive=adaptive,
        planting=planting,
        weight=archive.survey.weight,
        watch=progress,
    )
    tuning.suite.save(out)

    if output_format is Format.TABLE:
        show(pl.from_pandas(tuning.summary).with_columns(pl.col(float).round_sig_figs(3)))
    else:
        show(pl.from_pandas(tuning.periods), output_format)
    first_held_out = tuning.periods["period"][tuning.periods["held_out"]].min()
    say(f"\n{describe_trials(trials, planting)} Held out: from {first_held_out} on.")
    if all(trial.truth is None for trial in trials if trial.period < first_held_out):
        say("Callbacks were counted on finals. Responses with more errors will bring more.")
    if not tuning.gains:
        say(f"The held-out periods show no gain, so keep the old suite. {out} is a copy of it.")
        return
    for name, check in tuning.suite.checks.items():
        if check not in suite.checks.values():
            say(f"{name}: {check.describe()}")
    if tuning.replaced:
        say(f"In place of {listing(tuning.replaced, most=20)}.")
    for name, group in suite.groups.items():
        if group.is_wide and group.checks.keys() <= set(tuning.replaced):
            say(f"The entry {name} is gone, so it will not check any new column.")
    say(f"Wrote {out}. To use it, name it under `suites` in {survey}.")
