"""Commands that run a survey's periods and show where they stand."""

from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from dq_hb.cli.options import Period, SurveyFile, Who, open_archive
from dq_hb.cli.output import (
    Format,
    FormatOption,
    exit_code,
    progress,
    say,
    show,
    summarise,
    working,
)
from dq_hb.errors import DataError, ReviewError, counted

if TYPE_CHECKING:
    from dq_hb.survey.archive.archive import Archive


def run(
    survey: SurveyFile,
    periods: Annotated[list[str] | None, typer.Argument(help="Default: the latest.")] = None,
    every: Annotated[bool, typer.Option("--all-periods", help="Run every period.")] = False,
    excel: Annotated[
        bool, typer.Option("--excel", help="Write the workbook, however large.")
    ] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Check periods without Dagster, print their flags and write their reports."""
    with working("Reading"):
        archive = open_archive(survey)
        archive.suite  # noqa: B018 (a mistake in it is no fault of any one period)
        chosen = sorted(map(archive.calendar.parse, periods or ())) or _available(archive, every)
    tables, code = [], 0
    for period in progress(chosen, "Checking"):
        try:
            flags, own = _run(archive, period, excel=excel)
            tables.append(flags)
        except DataError as error:
            say(f"error: {error}")
            own = 2
        code = max(code, own)
    if tables:
        flags = pl.concat(tables)
        brief = pl.col("period", "unit", "edit", "explanation")
        show(
            flags.filter(pl.col("decision").is_null()).select(brief)
            if form is Format.TABLE
            else flags,
            form,
        )
    raise typer.Exit(code)


def _available(archive: "Archive", every: bool) -> list[str]:
    for error in archive.inbox.errors:  # it may hold the very period that is wanted
        raise error
    periods = archive.periods or [archive.survey.first]
    return periods if every else periods[-1:]


def _run(archive: "Archive", period: str, *, excel: bool) -> tuple[pl.DataFrame, int]:
    from dq_hb.report.flags import for_export
    from dq_hb.report.period import Report
    from dq_hb.survey.review import finalising
    from dq_hb.survey.review.review import Review

    finalising.catch_up(archive, period)
    review = Review(archive, period)
    report = Report(review)
    review.record()
    files = report.write(workbook=excel)
    say(f"{archive.survey.name}, {period}")
    for note in review.notes:
        say(note)
    summarise(review.result)
    if review.stops:
        say(f"If this delivery is right after all: dq-hb accept SURVEY {period} --note WHY")
    if review.imputation:
        say(review.imputation.summary)
    for fault in review.faults.values():
        say(f"error: {fault}")
    say(f"Report: {files['report.html']}")
    if "flags.xlsx" not in files:
        say("A workbook of so many flags takes a while: add --excel to have one.")
    unattended = archive.survey.finalise == "unattended"
    if unattended and not (review.obstacle() or finalising.current_final(archive, period)):
        finalising.finalise(archive, period, review=lambda: review)
    archive.keep()
    code = 2 if review.faults else exit_code(review.result)
    return for_export(review, report.flags), code


def finalise(survey: SurveyFile, period: Period, who: Who = None) -> None:
    """Apply a period's decisions and store it as final."""
    from dq_hb.survey.review import finalising
    from dq_hb.survey.review.review import Review

    archive = open_archive(survey, who=who)
    period = archive.calendar.parse(period)
    try:
        final = finalising.finalise(archive, period)
    except ReviewError as error:
        say(f"error: {error}")
        raise typer.Exit(exit_code(Review(archive, period).result) or 2) from None
    origin = f"supplied in {final.origin}" if final.is_supplied else final.origin
    say(f"{period} is final ({origin}). {finalising.lineage(final)}")
    for lapse in archive.fates(period).lapsed:
        say(f"{lapse}.")
    print(archive.store.path(final.published))


def status(survey: SurveyFile, form: FormatOption = Format.TABLE) -> None:
    """Show each period's state: not run, blocked, in review, ready, final or damaged."""
    from dq_hb.survey.review import overview

    archive = open_archive(survey)
    rows = list(overview.statuses(archive, progress(archive.periods, "Looking")))
    show(pl.DataFrame(rows, infer_schema_length=None), form)
    if archive.unread:
        say(archive.unread)
    for error in archive.inbox.errors:
        raise error
    if not rows:
        say("No period has responses yet.")


def verify(survey: SurveyFile, form: FormatOption = Format.TABLE) -> None:
    """Check every stored table and the record, and that each final has its corrections."""
    from dq_hb.survey.review.verifying import faults

    with working("Verifying"):
        archive = open_archive(survey)
        found = faults(archive)
    show(found, form)
    if found.is_empty():
        say(f"The store is whole: {counted(len(archive.store.versions()), 'table')}.")
        return
    say("Finalising a period again rebuilds what it can. Restore the rest from a backup.")
    raise typer.Exit(1)


def history(
    survey: SurveyFile,
    unit: Annotated[str, typer.Argument(help="The unit's key, such as 14328/CA.")],
    form: FormatOption = Format.TABLE,
) -> None:
    """Show what one unit reported in each period, what is final, and what was decided."""
    from dq_hb.survey.review import overview

    with working("Looking"):
        table = overview.unit_history(open_archive(survey), unit)
    show(table, form)


def hit_rates(survey: SurveyFile, form: FormatOption = Format.TABLE) -> None:
    """Show, for each edit, the share of its decided flags that led to a correction."""
    from dq_hb.survey.review import overview

    show(overview.hit_rates(open_archive(survey)), form)


def audit(survey: SurveyFile, form: FormatOption = Format.TABLE) -> None:
    """Show the audit trail: every delivery, decision, imputed value and final."""
    from dq_hb.survey.review import overview

    trail = overview.audit_trail(open_archive(survey))
    brief = trail.drop("route", "version", "lineage").with_columns(
        at=pl.col("at").str.head(19) + "Z"
    )
    show(brief if form is Format.TABLE else trail, form)
