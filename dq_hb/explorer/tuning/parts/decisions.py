"""The page of the period's audit trail, and its corrected data."""

from collections.abc import Iterator

import polars as pl
from htmltools import TagList, tags
from shiny import Inputs, Outputs, Session, module, reactive, render, req, ui

from dq_hb.data.table import unit_name
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.widgets import Problem, problem_ui, saving_dialog, toolbar
from dq_hb.report import text

_TRAIL_COLUMNS = ("at", "who", "unit", "column", "action", "old", "new", "note", "state")


@module.ui
def layout() -> TagList:
    return TagList(
        toolbar(
            ui.download_button("download_trail", "Decisions as CSV", class_="btn-sm"),
            ui.input_action_button("corrected", "Corrected data", class_="btn-sm"),
        ),
        problem_ui(),
        ui.output_text("hint", container=tags.p),
        ui.output_data_frame("table"),
    )


@module.server
def server(input: Inputs, output: Outputs, session: Session, state: State) -> None:
    problem = Problem()
    file_name = ""

    @reactive.calc
    def trail() -> pl.DataFrame:
        state.follow_decisions()
        dataset = state.dataset()
        req(dataset)
        assert dataset
        states = dataset.fates.states()
        rows = []
        for entry in dataset.trail:
            row = entry._asdict()
            row["unit"] = unit_name(entry.unit)
            row["at"] = entry.at[: len("YYYY-MM-DDThh:mm:ss")] + "Z"
            row["state"] = states.get(entry.id)
            rows.append(row)
        return pl.DataFrame(rows, {"id": pl.Int64} | dict.fromkeys(_TRAIL_COLUMNS, pl.String))

    @render.text
    def hint() -> str:
        return "" if len(trail()) else "None yet. Open a unit to decide on it."

    @render.data_frame
    def table() -> render.DataGrid[pl.DataFrame] | None:
        return render.DataGrid(trail(), width="100%") if len(trail()) else None

    @render.download_button(filename="decisions.csv")
    def download_trail() -> Iterator[bytes]:
        state.catch_up()
        yield text.csv(trail(), byte_order_mark=True)

    @reactive.effect
    @reactive.event(input.corrected)
    def _offer_corrected() -> None:
        nonlocal file_name
        with problem.reporting():
            file_name, _, losses = state.analysis().dataset.corrected_file()
            whole = "It is the whole file, with only the corrected cells changed."
            sentences = [tags.p(sentence) for sentence in losses or [whole]]
            ui.modal_show(saving_dialog("Corrected data", tags.p(tags.b(file_name)), *sentences))

    @render.download_button(filename=lambda: file_name)
    def download() -> Iterator[bytes]:
        # It is made again, as the dialog may have been open for a while.
        yield state.analysis().dataset.corrected_file().contents
