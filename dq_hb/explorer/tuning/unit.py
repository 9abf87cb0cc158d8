"""The dialog on one unit: its history, why it has its verdict, and the reviewer's decision."""

from typing import Literal, get_args

import numpy as np
from htmltools import TagList, tags
from shiny import Inputs, reactive, render, ui

from dq_hb.errors import ReviewError
from dq_hb.explorer.tuning import figures, layout, tables
from dq_hb.explorer.tuning.analysis import Analysis
from dq_hb.explorer.tuning.dataset import Dataset
from dq_hb.explorer.tuning.outputs import Plotted
from dq_hb.explorer.tuning.state import State
from dq_hb.survey.archive.entries import MISSING, Cell, Entry, describe_entry, spell
from dq_hb.survey.archive.who import whoami
from dq_hb.survey.review.decision import Decision

# The dialog has a button for each.
_Action = Literal["confirm", "correct", "withdraw"]
# A decision that gives this for the one it replaces is refused if a colleague was quicker.
_REPLACES_NONE = 0


def serve(input: Inputs, state: State) -> None:
    """Open the dialog when a unit is clicked in one browser tab, and record what is decided."""
    opened: reactive.Value[tuple[Analysis, int]] = reactive.Value()
    reviewer = reactive.Value(whoami())

    @reactive.effect
    @reactive.event(input.unit)
    def _open() -> None:
        analysis = state.analysis()
        dataset, edit = analysis.dataset, analysis.edit
        row = int(input.unit())
        if 0 <= row < len(dataset.table):
            opened.set((analysis, row))
            state.problems["unit"].set("")
            columns = [edit.column, edit.against] if edit.against else [edit.column]
            values = {column: _value_shown(dataset, row, column) for column in columns}
            ui.modal_show(layout.unit_dialog(dataset.titles[row], values, reviewer()))

    @render.ui
    def verdict() -> TagList:
        analysis, row = opened()
        state.follow_decisions()
        flags = analysis.dataset.suite_flags(row)
        entries = [entry for cell, entry in analysis.dataset.decisions.items() if cell.row == row]
        return TagList(
            tags.p(analysis.sentence(row)),
            tables.folded(f"Flagged by {len(flags)} of the survey's checks", flags),
            *(tags.p(_who_decided_what(entry), class_="decided") for entry in entries),
        )

    @Plotted
    def history() -> figures.Figure:
        analysis, row = opened()
        column = analysis.edit.column
        judged = analysis.result.columns(np.array([row]))
        limits = judged["lower"][0], judged["upper"][0]
        return figures.history(analysis.dataset.history(row, column), column, limits)

    def watch_button(action: _Action) -> None:
        @reactive.effect
        @reactive.event(input[action])
        def _decide() -> None:
            analysis, row = opened()
            with state.reporting("unit"):
                decision = _decision_from_form(input, action, analysis.dataset, row)
                analysis.dataset.decide(row, decision, analysis.check)
                reviewer.set(input.who())
                state.note_decision()
                ui.modal_remove()

    for action in get_args(_Action):
        watch_button(action)


def _decision_from_form(input: Inputs, action: _Action, dataset: Dataset, row: int) -> Decision:
    column = input.decided_column()
    new = input.new().strip()
    who = input.who().strip()
    if not who or not input.note().strip():
        raise ReviewError("Give your name, and a note that says why.")
    if action == "correct" and not new:
        raise ReviewError("Give the right value.")
    if action != "correct" and new:
        raise ReviewError(f"Clear the right value to {action}.")
    standing = dataset.decisions.get(Cell(row, column))
    return Decision(
        action,
        dataset.units[row],
        input.note(),
        column=column,
        new=new or None,
        was=_value_shown(dataset, row, column),
        who=who,
        replaces=standing.id if standing else _REPLACES_NONE,
    )


def _value_shown(dataset: Dataset, row: int, column: str) -> str:
    return spell(dataset.table[row, column]) or MISSING


def _who_decided_what(entry: Entry) -> str:
    day = entry.at[: len("YYYY-MM-DD")]
    return f"{entry.who} {describe_entry(entry._asdict())} on {day}: {entry.note}"
