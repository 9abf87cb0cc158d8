"""What a reviewer does to a period as a whole: accept its delivery, cut off, and finalise."""

import asyncio
from collections.abc import Callable
from functools import cache, partial

from shiny import Inputs, Outputs, Session, module, reactive

from dq_hb.errors import ReviewError, describe
from dq_hb.explorer.desk.deciding import ROUTE
from dq_hb.explorer.desk.open_period import PeriodWatch
from dq_hb.explorer.desk.tab import Notice, Tab
from dq_hb.report.closing import announce
from dq_hb.report.state import restating_finals
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.review import cutting_off
from dq_hb.survey.review.decisions import accept
from dq_hb.survey.review.finalising import catch_up, finalise, lineage
from dq_hb.survey.review.review import Review

# A form's fields by name. Its `action` is the button, and its `responses` the delivery on show.
_Form = dict[str, str]


@module.server
def actions(input: Inputs, output: Outputs, session: Session, tab: Tab) -> None:
    # Shiny serves no other tab while an effect runs, and these can take a while.
    @reactive.extended_task
    async def act(watch: PeriodWatch, action: Callable[[], str]) -> Notice:
        try:
            notice = Notice("good", [await asyncio.wrap_future(watch.in_turn(action))])
        except Exception as error:
            notice = Notice("bad", [describe(error)])
        await asyncio.wrap_future(watch.update(sources=True))
        if notice.tone == "good":
            await asyncio.wrap_future(watch.in_turn(watch.record_outcome))
        return notice

    @reactive.effect
    @reactive.event(input.form)
    def _start() -> None:
        if act.status() == "running":
            return
        try:
            watch = tab.desk.watch(tab.view())
            act(watch, partial(_do, watch, tab.open_period().review, input.form(), tab.reviewer()))
            tab.notice.set(Notice("warn", ["Working on it…"]))
        except ReviewError as error:
            tab.notice.set(Notice("bad", [str(error)]))

    @reactive.effect
    @reactive.event(act.result)
    async def _tell() -> None:
        tab.look()
        tab.notice.set(act.result())
        if act.result().tone == "good":
            await session.send_custom_message("recorded", {})


def _do(watch: PeriodWatch, review: Review, form: _Form, who: str) -> str:
    """Do what a form asks for, and say what came of it."""
    archive = Archive(review.survey, who=who)
    if {archive.responses(review.period).version, review.inputs.responses} != {form["responses"]}:
        raise ReviewError("Nothing was done, as a new delivery has arrived. Look at that first.")
    if form["action"] == "finalise":
        return _finalise(archive, review.period)
    if form["action"] == "catch-up":
        with restating_finals(archive):
            catch_up(archive, review.period)
        return "The earlier periods are final, as far as they could be."

    note = form["note"]
    with watch.writing:
        if form["action"] == "accept":
            accept(review, note, ROUTE, who)
            return "The delivery is accepted."
        if form["action"] == "lift":
            after = cutting_off.lift_cut_off(review, note, ROUTE, who)
        elif form["keep"].isdigit():
            after = cutting_off.cut_off(review, note, ROUTE, keep=int(form["keep"]), who=who)
        else:
            raise ReviewError("Give the number of units to keep, 0 or more.")
    return cutting_off.describe_cut_off(after)


def _finalise(archive: Archive, period: str) -> str:
    review = cache(lambda: Review(archive, period))
    final = finalise(archive, period, review=review)
    announce(archive, final, review)
    return f"{archive.calendar.title(period)} is final. {lineage(final)}"
