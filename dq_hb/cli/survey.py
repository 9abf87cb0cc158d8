"""Commands that run a survey's periods and show where they stand."""

from functools import cache
from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from dq_hb.cli.options import Period, SurveyFile, Unit, Who, open_archive
from dq_hb.cli.output import (
    ExitCode,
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
    from dq_hb.survey.review.review import Review


def run(
    survey: SurveyFile,
    periods: Annotated[list[str] | None, typer.Argument(help="Default: the latest.")] = None,
    all_periods: Annotated[bool, typer.Option("--all-periods", help="Run every period.")] = False,
    excel: Annotated[
        bool, typer.Option("--excel", help="Write the workbook, however large.")
    ] = False,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Check periods without Dagster, print their flags and write their reports."""
    from dq_hb.report.state import restate, restating_finals
    from dq_hb.survey.review.running import periods_to_run

    with working("Reading"):
        archive = open_archive(survey)
        chosen = periods_to_run(archive, periods or [], all_periods=all_periods)
    flag_tables = []
    codes = [ExitCode.OK]
    for period in progress(chosen, "Checking"):
        try:
            with restating_finals(archive):
                flags, code = _run_period(archive, period, excel=excel)
        except DataError as error:
            say(f"error: {error}")
            restate(archive, period)
            codes.append(ExitCode.NOT_DONE)
        else:
            flag_tables.append(flags)
            codes.append(code)
    if flag_tables:
        flags = pl.concat(flag_tables)
        if output_format is Format.TABLE:
            undecided = flags.filter(pl.col("decision").is_null())
            flags = undecided.select("period", "unit", "edit", "explanation")
        show(flags, output_format)
    raise typer.Exit(max(codes))


def _run_period(archive: "Archive", period: str, *, excel: bool) -> tuple[pl.DataFrame, ExitCode]:
    """Check a period, write its report and say how it went. Returns its flags and exit code."""
    from dq_hb.report.flags import for_export
    from dq_hb.report.period import Report
    from dq_hb.report.warehouse import publish
    from dq_hb.survey.review.running import check_period, conclude_run

    review = check_period(archive, period)
    report = Report(review)
    files = report.write(workbook=excel)
    _summarise_review(review)
    say(f"Report: {files['report.html']}")
    if "flags.xlsx" not in files:
        say("A workbook of so many flags takes a while: add --excel to have one.")
    conclude_run(review)
    publish(report)
    code = ExitCode.NOT_DONE if review.faults else exit_code(review.result)
    return for_export(review, report.flags), code


def _summarise_review(review: "Review") -> None:
    say(f"{review.survey.name}, {review.period}")
    for note in review.notes:
        say(note)
    summarise(review.result)
    if review.stops:
        say(f"If this delivery is right after all: dq-hb accept SURVEY {review.period} --note WHY")
    if review.imputation:
        say(review.imputation.summary)
    for fault in review.faults.values():
        say(f"error: {fault}")


def finalise(survey: SurveyFile, period: Period, who: Who = None) -> None:
    """Apply a period's decisions and store it as final."""
    from dq_hb.report.closing import announce
    from dq_hb.report.state import restate
    from dq_hb.survey.review import finalising
    from dq_hb.survey.review.review import Review

    archive = open_archive(survey, who=who)
    period = archive.calendar.parse(period)
    review = cache(lambda: Review(archive, period))
    try:
        final = finalising.finalise(archive, period, review=review)
    except ReviewError as error:
        say(f"error: {error}")
        restate(archive, period)
        code = exit_code(review().result)
        raise typer.Exit(ExitCode.NOT_DONE if code is ExitCode.OK else code) from None
    origin = f"supplied in {final.origin}" if final.is_supplied else final.origin
    say(f"{period} is final ({origin}). {finalising.lineage(final)}")
    for lapse in archive.fates(period).lapsed:
        say(f"{lapse}.")
    print(archive.store.path(final.published))
    if page := announce(archive, final, review):
        say(f"Report: {page}")


def status(survey: SurveyFile, output_format: FormatOption = Format.TABLE) -> None:
    """Show each period's state: not run, blocked, in review, ready, final or damaged."""
    from dq_hb.survey.review import overview
    from dq_hb.survey.review.running import require_readable_inbox

    archive = open_archive(survey)
    rows = overview.statuses(archive, progress(archive.periods, "Looking"))
    show(pl.DataFrame(rows, infer_schema_length=None), output_format)
    if archive.unread:
        say(archive.unread)
    require_readable_inbox(archive)
    if not rows:
        say("No period has responses yet.")


def verify(survey: SurveyFile, output_format: FormatOption = Format.TABLE) -> None:
    """Check every stored table and the record, and that each final has its corrections."""
    from dq_hb.survey.review.verifying import faults

    with working("Verifying"):
        archive = open_archive(survey)
        damage = faults(archive)
    show(damage, output_format)
    if damage.is_empty():
        say(f"The store is whole: {counted(len(archive.store.versions()), 'table')}.")
        return
    say("Finalising a period again rebuilds what it can. Restore the rest from a backup.")
    raise typer.Exit(ExitCode.FAILED)


def history(survey: SurveyFile, unit: Unit, output_format: FormatOption = Format.TABLE) -> None:
    """Show what one unit reported in each period, what is final, and what was decided."""
    from dq_hb.survey.review import overview

    with working("Looking"):
        table = overview.unit_history(open_archive(survey), unit)
    show(table, output_format)


def hit_rates(survey: SurveyFile, output_format: FormatOption = Format.TABLE) -> None:
    """Show, for each edit, the share of its decided flags that led to a correction."""
    from dq_hb.survey.review.hit_rates import hit_rates

    show(hit_rates(open_archive(survey)), output_format)


def audit(survey: SurveyFile, output_format: FormatOption = Format.TABLE) -> None:
    """Show the audit trail: every delivery, decision, imputed value and final."""
    from dq_hb.survey.review import overview

    trail = overview.audit_trail(open_archive(survey))
    if output_format is Format.TABLE:
        to_the_second = pl.col("at").str.head(len("YYYY-MM-DDThh:mm:ss")) + "Z"
        trail = trail.drop("route", "version", "lineage").with_columns(at=to_the_second)
    show(trail, output_format)
