"""`dq-hb evaluate`: how much error each edit finds, or each imputer leaves."""

from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from dq_hb.cli import trials as options
from dq_hb.cli.impute import chain_of
from dq_hb.cli.options import SurveyFile, open_archive
from dq_hb.cli.output import Format, FormatOption, aligned, progress, say, show, working
from dq_hb.errors import DefinitionError

if TYPE_CHECKING:
    from dq_hb.imputation import Chain
    from dq_hb.survey.archive.archive import Archive

_BRIEF = (
    *("data", "edit", "column", "imputer", "flagged", "filled", "left", "left_at_review"),
    *("alpha", "beta", "RAE", "t", "slope", "dL1", "dL2", "KS", "m1", "D", "W"),
)
# The imputers that need no settings, and no extra.
_ALL = (
    *("recommended", "adaptive", "last_value", "trend", "mean", "em", "nearest", "k_nearest"),
    *("hot_deck", "poem", "som", "waid"),
)
_GAPS = 0.1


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
    form: FormatOption = Format.TABLE,
    errors: options.ErrorsOption = options.Errors.PLANTED,
    plant: options.Plant = None,
    rate: options.Rate = 0.05,
    missing: options.Missing = 0,
    kinds: options.Kinds = None,
    seeds: options.Seeds = 3,
) -> None:
    """Compare a survey's edits, or imputers, on its final periods, by EUREDIT's indicators."""
    from dq_hb import evaluation
    from dq_hb.report.evaluation import page
    from dq_hb.survey.archive.ledger import digest
    from dq_hb.survey.store.files import write_whole

    missing = missing or (_GAPS if imputers else 0)
    planting = options.planting_of(
        errors, columns=plant, rate=rate, missing=missing, kinds=kinds, seeds=seeds
    )
    with working("Reading"):
        archive = open_archive(survey, suites)
        suite, chains = archive.suite, _chains(archive, imputers or [], plant or [])
        lags = sorted({*suite.lags, *(lag for chain in chains.values() for lag in chain.lags)})
        trials = evaluation.SurveyTrials(archive, plant or ()).latest(
            periods, suite.nearest_lags, lags, real=errors is not options.Errors.PLANTED
        )
    if chains:
        if not planting:
            raise DefinitionError(
                "imputers are ranked on planted gaps: use --errors planted or both"
            )
        ranks = evaluation.rank_imputers(
            chains,
            progress(trials, "Imputing"),
            planting,
            suite=suite,
            weight=archive.survey.weight,
        )
        _show(pl.from_pandas(ranks), form)
        say(f"\n{options.method(trials, planting)} Planted gaps: in {100 * missing:g}% of values.")
        return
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

    _show(pl.from_pandas(found.indicators), form)
    say(f"\n{method}")
    if cross:
        say(f"\n{aligned(pl.from_pandas(found.cross_table(*cross)))}")
    say(f"Every indicator, and the error left against units reviewed: {path / 'report.html'}")


def _chains(archive: "Archive", names: list[str], columns: list[str]) -> dict[str, "Chain"]:
    names = [each for name in names for each in (_ALL if name == "all" else [name])]
    chains = {name: chain_of(name) for name in names}
    if chains and (own := archive.survey.imputation):
        chains["the survey's"] = own.replace(fill=own.fill)  # on Y3 too, as it would run
    return {
        name: archive.completed(chain.replace(columns=chain.columns or columns))
        for name, chain in chains.items()
    }


def _show(table: pl.DataFrame, form: Format) -> None:
    brief = table.select(pl.selectors.by_name(_BRIEF, require_all=False))
    show(
        brief.with_columns(pl.col(float).round_sig_figs(3)) if form is Format.TABLE else table, form
    )
