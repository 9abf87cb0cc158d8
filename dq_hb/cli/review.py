"""Commands for reviewers: whom to call back, and what they decided."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dq_hb.cli.options import Period, SurveyFile, Unit, Who, open_archive
from dq_hb.cli.output import Format, FormatOption, exit_code, say, show
from dq_hb.errors import ReviewError, counted

if TYPE_CHECKING:
    from dq_hb.survey.archive.archive import Archive
    from dq_hb.survey.review.decision import Decision

# How the audit trail says that a decision came in.
_ROUTE = "command line"

Note = Annotated[str, typer.Option(help="Why, for the audit trail.")]
Column = Annotated[str | None, typer.Option(help="Needed unless just one column is flagged.")]
Was = Annotated[
    str | None, typer.Option(help="The value that you reviewed. Needed after a resubmission.")
]
Replaces = Annotated[
    int | None, typer.Option(help="The number of a colleague's decision that this one replaces.")
]


def callbacks(
    survey: SurveyFile,
    period: Period,
    budget: Annotated[int | None, typer.Option(min=0, help="How many units to list.")] = None,
    error: Annotated[
        float | None,
        typer.Option(min=0, help="List units until no total has this share of error left."),
    ] = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """List the units to call back, by selective editing. With no limit, those with open flags."""
    from dq_hb.report.flags import units_to_call_back
    from dq_hb.survey.review.review import Review

    archive = open_archive(survey)
    checked = Review(archive, archive.calendar.parse(period))
    for blocker in checked.blockers:
        say(blocker)
    units = units_to_call_back(checked, budget, error)
    show(units, output_format)
    say(f"{checked.period}: {counted(len(units), 'unit')} to call back.")
    raise typer.Exit(exit_code(checked.result))


def confirm(
    survey: SurveyFile,
    period: Period,
    unit: Unit,
    note: Note,
    column: Column = None,
    was: Was = None,
    who: Who = None,
    replaces: Replaces = None,
) -> None:
    """Accept a flagged value as right."""
    _decide_one(
        survey,
        period,
        action="confirm",
        unit=unit,
        note=note,
        column=column,
        was=was,
        who=who,
        replaces=replaces,
    )


def correct(
    survey: SurveyFile,
    period: Period,
    unit: Unit,
    to: Annotated[str, typer.Option(help="The right value, or 'missing'.")],
    note: Note,
    column: Column = None,
    was: Was = None,
    who: Who = None,
    replaces: Replaces = None,
) -> None:
    """Replace a reported value in the final. The reported one is kept."""
    _decide_one(
        survey,
        period,
        action="correct",
        unit=unit,
        new=to,
        note=note,
        column=column,
        was=was,
        who=who,
        replaces=replaces,
    )


def withdraw(
    survey: SurveyFile,
    period: Period,
    unit: Unit,
    note: Note,
    column: Column = None,
    was: Was = None,
    who: Who = None,
    replaces: Replaces = None,
) -> None:
    """Take back a decision, which opens its flag again."""
    _decide_one(
        survey,
        period,
        action="withdraw",
        unit=unit,
        note=note,
        column=column,
        was=was,
        who=who,
        replaces=replaces,
    )


def closed(
    survey: SurveyFile,
    period: Period,
    unit: Unit,
    note: Note,
    who: Who = None,
    replaces: Replaces = None,
) -> None:
    """Record that an absent unit has closed. It is not imputed, and no longer expected."""
    _decide_one(survey, period, action="closed", unit=unit, note=note, who=who, replaces=replaces)


def late(
    survey: SurveyFile,
    period: Period,
    unit: Unit,
    note: Note,
    column: Annotated[str | None, typer.Option(help="Default: every flagged blank.")] = None,
    who: Who = None,
    replaces: Replaces = None,
) -> None:
    """Go on without a unit's missing values. They are imputed, if the survey imputes."""
    _decide_one(
        survey,
        period,
        action="late",
        unit=unit,
        note=note,
        column=column,
        who=who,
        replaces=replaces,
    )


def accept(survey: SurveyFile, period: Period, note: Note, who: Who = None) -> None:
    """Let a stopped delivery through, as it now stands."""
    from dq_hb.report.state import restate
    from dq_hb.survey.review.recording import accept_delivery

    archive = open_archive(survey, who=who)
    acceptance = accept_delivery(archive, period, note, _ROUTE)
    restate(archive, acceptance.period)
    say(" ".join([f"Accepted the delivery of {acceptance.period}.", *acceptance.stops]))
    for blocker in acceptance.blockers:
        say(f"It is still blocked: {blocker}")
    say(f"Next: dq-hb run {survey} {acceptance.period}")


def cut_off(
    survey: SurveyFile,
    period: Period,
    note: Note,
    keep: Annotated[
        int | None, typer.Option(min=0, help="How many units stay open, from the top of the list.")
    ] = None,
    error: Annotated[
        float | None,
        typer.Option(min=0, help="Keep open the units that `callbacks --error` lists."),
    ] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Open the accepted values again.")] = False,
    who: Who = None,
) -> None:
    """Accept the flagged values that matter least, unreviewed. Give --keep, --error or --lift."""
    from dq_hb.report.state import restate
    from dq_hb.survey.review import cutting_off
    from dq_hb.survey.review.review import Review

    if lift and (keep is not None or error is not None):
        raise ReviewError("--lift goes with neither --keep nor --error")
    archive = open_archive(survey, who=who)
    before = Review(archive, archive.calendar.parse(period))
    if lift:
        after = cutting_off.lift_cut_off(before, note, _ROUTE)
    else:
        after = cutting_off.cut_off(before, note, _ROUTE, keep=keep, error=error)
    restate(archive, after.period, after)
    say(f"{after.period}: {cutting_off.describe_cut_off(after)}")


def review(
    survey: SurveyFile,
    sheet: Annotated[Path, typer.Argument(help="A report's flags.xlsx, filled in.")],
    who: Who = None,
) -> None:
    """Record the decisions in a review sheet."""
    from dq_hb.report.returned_sheet import read_review_sheet

    archive = open_archive(survey, who=who)
    by_period = read_review_sheet(sheet, archive, who)
    if not by_period:
        raise ReviewError(f"{sheet}: the Review sheet has no decision filled in")
    for period, decisions in by_period.items():
        _record(archive, period, decisions, route="sheet")


def _decide_one(survey: Path, period: str, *, who: str | None, **fields: Any) -> None:
    """Record one decision, which is given as the fields of a `Decision`."""
    from dq_hb.survey.review.decision import Decision

    archive = open_archive(survey, who=who)
    _record(archive, period, [Decision(who=who, **fields)], _ROUTE)


def _record(archive: "Archive", period: str, decisions: Sequence["Decision"], route: str) -> None:
    from dq_hb.report.state import restate
    from dq_hb.survey.review.recording import record_decisions

    recorded = record_decisions(archive, period, decisions, route)
    restate(archive, recorded.period, recorded.review)
    for sentence in recorded.receipt:
        say(sentence)
    new = counted(recorded.new, "decision")
    undecided = counted(recorded.undecided, "flagged value")
    say(f"{recorded.period}: recorded {new}, {undecided} undecided.")
