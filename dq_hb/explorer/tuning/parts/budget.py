"""The page that sets c for a number of callbacks."""

from htmltools import TagList, tags
from shiny import Inputs, Outputs, Session, module, reactive, render, ui

from dq_hb.errors import DefinitionError, counted
from dq_hb.explorer.tuning import figures
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.widgets import (
    Plotted,
    Problem,
    number_input,
    plot_ui,
    problem_ui,
    toolbar,
)
from dq_hb.explorer.tuning.workload import Workload


@module.ui
def layout() -> TagList:
    return TagList(
        ui.output_text("callbacks", container=tags.p),
        toolbar(
            number_input("budget", "Callbacks that you can afford", 30, min=1, step=1),
            ui.input_action_button("set_c", "Set c", class_="btn-primary btn-sm"),
            ui.input_action_button("set_all", "Set u and the quantiles too", class_="btn-sm"),
        ),
        problem_ui(),
        tags.p(
            "The budget is for the whole suite and all strata of this period, and a unit counts "
            "once, whether or not it is decided yet. The second button plants errors in a copy of "
            "the data, and takes the settings that find most of them.",
            class_="quiet",
        ),
        plot_ui("curve", "Flags against c"),
    )


@module.server
def server(input: Inputs, output: Outputs, session: Session, state: State) -> None:
    problem = Problem()

    @reactive.calc
    def workload() -> Workload:
        state.follow_decisions()  # a correction can end the flag of a hard edit
        return Workload(state.analysis(), state.view().draft)

    @render.text
    def callbacks() -> str:
        total, others = workload().callbacks, workload().others.size
        sentence = f"The whole suite asks for {counted(total, 'callback')}"
        if not others:
            return f"{sentence}."
        return f"{sentence}: {others:,} by its other checks, and {total - others:,} more by this."

    @Plotted
    def curve() -> figures.Figure:
        return figures.workload(*workload().curve())

    def meet_budget(*, reshape: bool) -> None:
        with problem.reporting():
            budget = input.budget()
            if budget is None or budget < 1:
                raise DefinitionError("Give the number of callbacks, 1 or more.")
            settings = workload().settings_for(int(budget), reshape=reshape)
            state.tune(state.view().draft.with_settings(settings))

    @reactive.effect
    @reactive.event(input.set_c)
    def _set_c() -> None:
        meet_budget(reshape=False)

    @reactive.effect
    @reactive.event(input.set_all)
    def _set_all() -> None:
        meet_budget(reshape=True)
