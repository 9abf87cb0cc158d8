"""The page of summaries, and of what was fitted."""

import polars as pl
from htmltools import Tag, TagList, tags
from shiny import Inputs, Outputs, Session, module, render, ui

from dq_hb.explorer.tuning import tables
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.widgets import halves

_DIGITS = 4


@module.ui
def layout() -> TagList:
    return TagList(
        halves(
            tags.section(tags.h2("Summary of flags"), ui.output_ui("flags")),
            tags.section(tags.h2("Summary of statistics"), ui.output_ui("figures")),
        ),
        tags.h2("What was fitted"),
        ui.output_data_frame("fitted"),
    )


@module.server
def server(input: Inputs, output: Outputs, session: Session, state: State) -> None:
    @render.ui
    def flags() -> Tag:
        return tables.labelled(state.analysis().flag_counts().labelled())

    @render.ui
    def figures() -> Tag:
        return tables.labelled(state.analysis().statistics())

    @render.data_frame
    def fitted() -> render.DataGrid[pl.DataFrame]:
        yes_or_no = pl.when(pl.col(pl.Boolean)).then(pl.lit("yes")).otherwise(pl.lit("no"))
        strata = pl.from_pandas(state.analysis().result.bounds).with_columns(
            yes_or_no.name.keep(), pl.col(pl.Float64).round_sig_figs(_DIGITS)
        )
        strata = strata.rename(lambda name: name.replace("_", " "))
        return render.DataGrid(strata, width="100%")
