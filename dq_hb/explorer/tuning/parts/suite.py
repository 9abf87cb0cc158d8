"""Saving the suite, after a look at what would change."""

from collections.abc import Iterator

from htmltools import Tag, TagList, tags
from shiny import Inputs, Outputs, Session, module, reactive, render, ui

from dq_hb.errors import counted
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.suite_text import SuiteText, suite_text
from dq_hb.explorer.tuning.survey_period import SurveyPeriod
from dq_hb.explorer.tuning.widgets import Problem, pair, problem_ui, saving_dialog


@module.ui
def layout() -> TagList:
    return TagList(
        pair(
            ui.input_action_button("save", "Save as a suite", class_="btn-primary"),
            ui.input_action_link("discard", "Discard this edit's tuning"),
        ),
        problem_ui(),
    )


@module.server
def server(input: Inputs, output: Outputs, session: Session, state: State) -> None:
    problem = Problem()

    @reactive.effect
    @reactive.event(input.discard)
    def _discard() -> None:
        with problem.reporting():
            state.tune(state.view().draft.discarded())

    @reactive.effect
    @reactive.event(input.save)
    def _show_changes() -> None:
        with problem.reporting():
            state.catch_up()
            text()  # any error is better shown here than as a download that fails
            ui.modal_show(saving_dialog("Save as a suite", ui.output_ui("changes")))

    @reactive.calc
    def text() -> SuiteText:
        dataset = state.dataset()
        survey = dataset.survey if isinstance(dataset, SurveyPeriod) else None
        return suite_text(state.view().draft, survey)

    @render.ui
    def changes() -> Tag:
        draft = state.view().draft
        sentences = draft.changes()
        listed = tags.ul(*map(tags.li, sentences)) if sentences else tags.p("Nothing has changed.")
        if not draft.original:
            return tags.div(listed)
        kept = len(draft.original.keys() - draft.differences.keys())
        advice = "The download is the whole suite, to take the place of the survey's suite files."
        if text().is_rewritten:
            advice += (
                " Their entries share settings, so it is written afresh: with parameters filled "
                "in, and without comments or notes."
            )
        return tags.div(listed, tags.p(f"Unchanged: {counted(kept, 'check')}."), tags.p(advice))

    @render.download_button(filename="suite.yaml")
    def download() -> Iterator[bytes]:
        state.catch_up()
        yield text().contents
