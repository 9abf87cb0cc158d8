"""The dialog on one unit: its history, why it has its verdict, and the reviewer's decision."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from htmltools import Tag, TagList, tags
from shiny import Inputs, Outputs, Session, module, reactive, render, req, ui

from dq_hb.errors import ReviewError
from dq_hb.explorer.reviewer import signed_in
from dq_hb.explorer.tuning import figures, tables
from dq_hb.explorer.tuning.address import desk_address
from dq_hb.explorer.tuning.analysis import Analysis
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.survey_period import SurveyPeriod
from dq_hb.explorer.tuning.widgets import Plotted, Problem, halves, plot_ui, problem_ui
from dq_hb.survey.archive.entries import MISSING, Cell, cite, day_of, describe_entry, spell
from dq_hb.survey.archive.placing import Placed
from dq_hb.survey.archive.who import whoami
from dq_hb.survey.review.cautions import CAUTION
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.store.entries import Entry

# The dialog has a button for each.
_Action = Literal["confirm", "correct", "withdraw"]
# A decision that gives this for the one it replaces is refused if a colleague was quicker.
_REPLACES_NONE = 0


@dataclass
class _OpenUnit:
    """The unit in the dialog. `seen` are the decisions that its reviewer is sure to know of."""

    analysis: Analysis
    row: int
    seen: Placed

    def value(self, column: str) -> str:
        return spell(self.analysis.dataset.table[self.row, column]) or MISSING

    def replaced(self, column: str) -> int:
        """The number of the decision that a new one replaces. One that is news is shown first."""
        dataset = self.analysis.dataset
        cell = Cell(self.row, column)
        dataset.catch_up()
        standing, seen = dataset.decisions.get(cell), self.seen.get(cell)
        self.seen = dataset.decisions
        if standing and (not seen or seen.id != standing.id):
            raise ReviewError(
                f"Nothing was recorded, as there is a newer {cite(standing)}. "
                "To replace it, press the button again."
            )
        return standing.id if standing else _REPLACES_NONE


@module.server
def server(
    input: Inputs, output: Outputs, session: Session, state: State, clicked: reactive.Value[int]
) -> None:
    """Open the dialog when a row is `clicked`, and record what is decided."""
    problem = Problem()
    opened: reactive.Value[_OpenUnit | None] = reactive.Value(None)
    proxys_name = signed_in(session)
    typed_name = reactive.Value(whoami())

    def unit() -> _OpenUnit:
        unit = opened()
        req(unit)
        assert unit
        return unit

    @reactive.effect
    @reactive.event(clicked)
    def _open() -> None:
        analysis = state.analysis()
        row = int(clicked())
        if 0 <= row < len(analysis.dataset.table):
            opened.set(_OpenUnit(analysis, row, analysis.dataset.decisions))
            problem.message.set("")
            ui.modal_show(_dialog(unit(), None if proxys_name else typed_name()))

    @render.ui
    def verdict() -> TagList:
        state.follow_decisions()
        analysis, row = unit().analysis, unit().row
        flags = analysis.dataset.suite_flags(row)
        entries = analysis.dataset.decisions.on_rows([row]).entries
        return TagList(
            tags.p(analysis.sentence(row)),
            tables.folded(f"Flagged by {len(flags)} of the survey's checks", flags),
            *(tags.p(_who_decided_what(entry), class_="decided") for entry in entries),
        )

    @Plotted
    def history() -> figures.Figure:
        analysis, row = unit().analysis, unit().row
        column = analysis.edit.column
        judged = analysis.result.columns(np.array([row]))
        limits = judged["lower"][0], judged["upper"][0]
        return figures.history(analysis.dataset.history(row, column), column, limits)

    def watch_button(action: _Action) -> None:
        @reactive.effect
        @reactive.event(input[action])
        def _decide() -> None:
            decided = unit()  # there is none if an earlier press has been recorded
            with problem.reporting():
                who = proxys_name or input.who().strip()
                cautions = _record(decided, _decision(input, action, decided, who))
                opened.set(None)
                typed_name.set(who)
                ui.modal_remove()
                for caution in cautions:
                    ui.notification_show(
                        f"Recorded. {CAUTION}{caution}.", duration=None, type="warning"
                    )
            state.note_decisions()

    for action in get_args(_Action):
        watch_button(action)


def _dialog(unit: _OpenUnit, reviewer: str | None) -> Tag:
    """It asks for the reviewer's name, unless that is None."""
    dataset, edit = unit.analysis.dataset, unit.analysis.edit
    columns = [edit.column, edit.against] if edit.against else [edit.column]
    values = {column: f"{column}: {unit.value(column)}" for column in columns}
    link = None
    if isinstance(dataset, SurveyPeriod):
        address = desk_address(dataset.name, dataset.period, dataset.units[unit.row])
        link = tags.a("Open this unit on the review desk", href=address)
    fields = [
        ui.input_select("column", "Decide on", values),
        ui.input_text("new", "The right value, to correct it", placeholder="a number, or missing"),
        ui.input_text("note", "Why"),
    ]
    if reviewer is not None:
        fields.append(ui.input_text("who", "Your name", reviewer))
    return ui.modal(
        ui.output_ui("verdict"),
        link,
        plot_ui("history", "History", 250),
        halves(*fields),
        problem_ui(),
        title=dataset.titles[unit.row],
        size="l",
        easy_close=True,
        fade=False,
        footer=[
            ui.input_action_button("confirm", "Confirm", class_="btn-primary"),
            ui.input_action_button("correct", "Correct", class_="btn-primary"),
            ui.input_action_button("withdraw", "Withdraw decision"),
            ui.modal_button("Close"),
        ],
    )


def _decision(input: Inputs, action: _Action, unit: _OpenUnit, who: str) -> Decision:
    """What the form says."""
    dataset = unit.analysis.dataset
    column = input.column()
    new = input.new().strip()
    if not who:
        raise ReviewError("Give your name.")
    if not input.note().strip():
        raise ReviewError("Give a note that says why.")
    if action == "correct" and not new:
        raise ReviewError("Give the right value.")
    if action != "correct" and new:
        raise ReviewError(f"Clear the right value to {action}.")
    return Decision(
        action,
        dataset.units[unit.row],
        input.note(),
        column=column,
        new=dataset.plain_number(new) if new else None,
        was=unit.value(column),
        who=who,
        replaces=unit.replaced(column),
    )


def _record(unit: _OpenUnit, decision: Decision) -> list[str]:
    """Record a decision, and give the suite's cautions or else that of the edit on show."""
    analysis = unit.analysis
    cautions = analysis.dataset.decide(unit.row, decision, analysis.check)
    analysis.dataset.catch_up()
    if not cautions and decision.new and (caution := analysis.caution(unit.row)):
        return [caution]
    return cautions


def _who_decided_what(entry: Entry) -> str:
    return f"{entry.who} {describe_entry(entry._asdict())} on {day_of(entry)}: {entry.note}"
