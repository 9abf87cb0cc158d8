"""One unit: its history, why it has its verdict, and the reviewer's decision."""

from typing import Any

import numpy as np
from htmltools import TagList, tags
from shiny import Inputs, reactive, render, ui

from dq_hb.errors import ReviewError
from dq_hb.explorer import figures, layout
from dq_hb.explorer.analysis import Analysis
from dq_hb.explorer.pages import Plotted
from dq_hb.explorer.state import State
from dq_hb.survey.archive.entries import MISSING, Cell, describe_entry, spell
from dq_hb.survey.archive.ledger import whoami
from dq_hb.survey.review.decision import Decision


def serve(input: Inputs, state: State) -> None:
    opened: reactive.Value[tuple[Analysis, int]] = reactive.Value()
    reviewer = reactive.Value(whoami())

    @reactive.effect
    @reactive.event(input.unit)
    def _open() -> None:
        analysis, row = state.analysis(), int(input.unit())
        if 0 <= row < len(analysis.dataset.table):
            opened.set((analysis, row))
            state.problems["unit"].set("")
            columns = [analysis.edit.column, *filter(None, [analysis.edit.against])]
            values = {name: spell(analysis.dataset.table[row, name]) or MISSING for name in columns}
            ui.modal_show(layout.unit(analysis.dataset.titles[row], values, reviewer()))

    @render.ui
    def verdict() -> TagList:
        (analysis, row), _ = opened(), state.decided()
        dataset = analysis.dataset
        decided = [
            f"{entry.who} {describe_entry(entry._asdict())} on {entry.at[:10]}: {entry.note}"
            for cell, entry in dataset.decisions.items()
            if cell.row == row
        ]
        others = dataset.other_flags(row)
        return TagList(
            tags.p(analysis.sentence(row)),
            tags.details(
                tags.summary(f"Flagged by {len(others)} of the survey's checks"),
                *map(tags.p, others),
            )
            if others
            else None,
            *(tags.p(sentence, class_="decided") for sentence in decided),
        )

    @Plotted
    def history() -> figures.Figure:
        analysis, row = opened()
        columns, column = analysis.result.columns(np.array([row])), analysis.edit.column
        limits = columns["lower"][0], columns["upper"][0]
        return figures.history(analysis.dataset.history(row, column), column, limits)

    def watch(action: Any) -> None:
        @reactive.effect
        @reactive.event(input[action])
        def _decide() -> None:
            analysis, row = opened()
            dataset, column, new = analysis.dataset, input.decided_column(), input.new().strip()
            with state.reporting("unit"):
                if not (input.note().strip() and input.who().strip()):
                    raise ReviewError("Give your name, and a note that says why.")
                if (action == "correct") != bool(new):
                    raise ReviewError(
                        f"Clear the right value to {action}." if new else "Give the right value."
                    )
                was = spell(dataset.table[row, column]) or MISSING
                shown = dataset.decisions.get(Cell(row, column))
                decision = Decision(
                    action,
                    dataset.units[row],
                    input.note(),
                    column=column,
                    new=new or None,
                    was=was,
                    who=input.who().strip(),
                    replaces=shown.id if shown else 0,
                )
                dataset.decide(row, decision, analysis.check)
                reviewer.set(input.who())
                state.decided.set(state.decided() + 1)
                ui.modal_remove()

    for action in ("confirm", "correct", "withdraw"):
        watch(action)
