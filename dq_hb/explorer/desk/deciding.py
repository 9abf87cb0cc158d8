"""Recording what a reviewer enters on a unit's page, and moving on to the next unit."""

import asyncio
from collections.abc import Collection
from concurrent.futures import Future
from typing import Any, TypedDict

import polars as pl
from shiny import Inputs, Outputs, Session, module, reactive

from dq_hb.data.table import unit_name
from dq_hb.errors import ReviewError, describe, listing, located
from dq_hb.explorer.desk.open_period import OpenPeriod
from dq_hb.explorer.desk.tab import Notice, Tab
from dq_hb.explorer.desk.view import View
from dq_hb.explorer.desk.watch import Failure
from dq_hb.survey.archive.entries import MISSING, Cell, cite, describe_entry, spell
from dq_hb.survey.review.cautions import cautions
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.decisions import decide
from dq_hb.survey.review.typed_numbers import as_typed
from dq_hb.survey.store.entries import Action

ROUTE = "desk"

# A large period takes longer to check again. The reviewer moves on, and the pages catch up.
_SECONDS_TO_WAIT = 0.8
# A decision that gives this for the one it replaces is refused if a colleague was quicker.
_REPLACES_NONE = 0


class Form(TypedDict):
    """What desk.js sends from a unit's page.

    Attributes:
        action: The button that was pressed.
        ticked: The columns that are ticked.
        typed: By column, each value that was entered.
    """

    unit: str
    action: str
    note: str
    ticked: list[str]
    typed: dict[str, str]


@module.server
def deciding(input: Inputs, output: Outputs, session: Session, tab: Tab) -> None:
    # The page follows colleagues' decisions, but its reviewer may not have noticed one. So a
    # decision goes by the period as it was when the unit was opened, or the reviewer last told.
    seen: OpenPeriod | None = None
    seen_view: View | None = None

    @reactive.effect
    def _see_a_unit_opened() -> None:
        nonlocal seen, seen_view
        period, notice = tab.period(), tab.notice()
        is_own_doing = notice and notice.period_after is period
        if isinstance(period, OpenPeriod) and (tab.view() is not seen_view or is_own_doing):
            seen, seen_view = period, tab.view()

    @reactive.effect
    @reactive.event(input.form)
    async def _record() -> None:
        nonlocal seen
        form: Form = input.form()
        # The second half of a double click may come after the page has moved on.
        if form["unit"] != tab.view().unit or not seen:
            return
        try:
            await _decide(tab, seen, form)
        except Exception as error:
            tab.notice.set(Notice("bad", describe(error).splitlines()))
        if isinstance(period := tab.period(), OpenPeriod):
            seen = period


async def _decide(tab: Tab, seen: OpenPeriod, form: Form) -> None:
    view, before = tab.view(), tab.open_period()
    decisions = _decisions(form, seen, tab.reviewer())
    _refuse_overruling(decisions, before)
    watch = tab.desk.watch(view)
    with watch.writing:
        entries = decide(before.review, decisions, ROUTE)
    await tab.session.send_custom_message("recorded", {})
    doubts = cautions(before.review, entries)

    update = watch.update(sources=False)
    watch.in_turn(watch.record_outcome)
    await asyncio.wait([asyncio.wrap_future(update)], timeout=_SECONDS_TO_WAIT)
    tab.look()
    tab.notice.set(_receipt(before, entries, doubts, update))

    decided = {entry["column"] for entry in entries}
    if doubts or form["action"] == Action.WITHDRAW:
        return
    if not _has_open_values(tab.open_period(), view.unit, () if update.done() else decided):
        taken = {view.unit, *tab.colleagues()}
        await tab.go(view.but(unit=next_unit(seen, tab.open_period(), view, taken)))


def _decisions(form: Form, seen: OpenPeriod, who: str) -> list[Decision]:
    """A decision for each value that the pressed button is about."""
    review = seen.review
    action = Action(form["action"])
    typed = {column: text for column, text in form["typed"].items() if text.strip()}
    if not form["note"].strip():
        raise ReviewError("Give a note that says why.")
    if typed and action is not Action.CORRECT:
        raise ReviewError("A right value is entered. Press Correct, or clear it.")
    if action is Action.CORRECT and not typed:
        raise ReviewError("Enter the right value.")
    columns = list(typed) if action is Action.CORRECT else form["ticked"]
    row = seen.row_of(form["unit"])
    if action is Action.WITHDRAW:
        decided = [cell.column for cell in review.decisions.on_rows([row])]
        columns = [column for column in columns if column in decided] or decided
    if not columns:
        raise ReviewError("Tick the values that this is about, or go to the next unit.")

    decisions = []
    for column in columns:
        new = typed.get(column)
        if new and review.units[column].dtype.is_numeric():
            with located(column):
                new = as_typed(new, review.archive, review.period)
        standing = review.decisions.get(Cell(row, column))
        decision = Decision(
            action,
            form["unit"],
            form["note"],
            column=column,
            new=new,
            was=spell(review.units[row, column]) or MISSING,
            who=who,
            replaces=standing.id if standing else _REPLACES_NONE,
        )
        decisions.append(decision)
    return decisions


def _refuse_overruling(decisions: list[Decision], period: OpenPeriod) -> None:
    """Say in the desk's words what `decide` would refuse in those of the command line."""
    for decision in decisions:
        cell = Cell(period.row_of(decision.unit), str(decision.column))
        standing = period.review.decisions.get(cell)
        if standing and standing.id != decision.replaces:
            raise ReviewError(
                f"Nothing was recorded, as there is now {cite(standing)}.\n"
                "To replace it, send yours again."
            )


def _has_open_values(period: OpenPeriod, unit: str, besides: Collection[str]) -> bool:
    row = period.row_of(unit)
    open_cells = period.review.open_cells
    return any(row in rows for column, rows in open_cells.items() if column not in besides)


def next_unit(seen: OpenPeriod, latest: OpenPeriod, view: View, taken: Collection[str]) -> str:
    """The first unit after the view's that still waits and is not taken, or "" if there is none."""
    order = seen.queue_of(view.edit)["unit"]
    place = order.index_of(view.unit)
    following = order.clear() if place is None else order[place + 1 :]
    waiting = latest.queue_of(view.edit)["unit"]
    candidates = pl.concat([following.filter(following.is_in(waiting.implode())), waiting])
    free = candidates.filter(~candidates.is_in(list(taken)))
    return free[0] if len(free) else ""


def _receipt(
    before: OpenPeriod,
    entries: list[dict[str, Any]],
    doubts: list[str],
    update: Future[OpenPeriod | Failure],
) -> Notice:
    sentence = "That was on record already."
    if entries:
        sentence = (
            f"{unit_name(entries[0]['unit'])}: {listing(list(map(describe_entry, entries)))}."
        )
    totals = {
        entry["column"]: before.total(entry["column"])
        for entry in entries
        if entry["new"] != entry["old"]
    }
    return Notice(
        "warn" if doubts else "good",
        [sentence],
        cautions=doubts,
        totals_before={column: total for column, total in totals.items() if total is not None},
        update=update,
    )
