"""The controls that make the edit.

A choice that stands for several settings, such as the reference or the strata, has them as JSON.
"""

import json
from typing import Any

import numpy as np
from htmltools import TagList
from shiny import Inputs, Outputs, Session, module, reactive, ui

from dq_hb.edits.hb.edit import HB
from dq_hb.errors import DefinitionError
from dq_hb.explorer.tuning.analysis import ALL_STRATA, Analysis
from dq_hb.explorer.tuning.draft import Draft, Settings, settings_of
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.view import View
from dq_hb.explorer.tuning.widgets import Problem, number_input, pair, problem_ui

# The controls that must hold a number, and what a message calls each.
_REQUIRED_NUMBERS = {
    "c": "c",
    "u": "u",
    "a": "a",
    "lower": "The lower quantile",
    "upper": "The upper quantile",
}
_CONTROLS = ("column", "reference", "by", "stratum", "c_upper", *_REQUIRED_NUMBERS)
# The choice of an edit to tune that is none of the suite's. No check can have this name.
_NEW_EDIT = "(new)"


@module.ui
def layout() -> TagList:
    return TagList(
        ui.input_select("check", "Edit to tune", []),
        ui.input_select("column", "Variable", []),
        ui.input_select("reference", "Compared with", []),
        pair(ui.input_select("by", "Strata", []), ui.input_select("stratum", "Show", [])),
        pair(
            number_input("c", "c (width)", 4, min=0, step=1),
            number_input("c_upper", "c above, if other", min=0, step=1),
        ),
        pair(
            number_input("u", "u (size)", 0.5, min=0, max=1, step=0.05),
            number_input("a", "a (least spread)", 0.05, min=0, step=0.01),
        ),
        pair(
            number_input("lower", "Lower quantile", 0.25, min=0.01, max=0.49, step=0.01),
            number_input("upper", "Upper quantile", 0.75, min=0.51, max=0.99, step=0.01),
        ),
        problem_ui(),
    )


@module.server
def server(input: Inputs, output: Outputs, session: Session, state: State) -> None:
    """Keep the controls and the view in step."""
    problem = Problem()
    # To set the controls to what was typed into them would undo any typing since.
    typed: View | None = None

    @reactive.effect
    @reactive.event(state.latest)
    def _set_controls() -> None:
        view = state.view()
        if view is not typed:
            problem.message.set("")
            _offer_checks(view.draft)
            _set_choices(view.analysis)
            _set_numbers(view.analysis.edit)

    @reactive.effect
    @reactive.event(*(input[name] for name in _CONTROLS), ignore_init=True)
    def _change_settings() -> None:
        nonlocal typed
        before = state.view()
        with problem.reporting():
            settings = _settings_from_controls(input)
            if settings["column"] != before.analysis.edit.column:
                state.tune(before.draft.with_variable(settings))
                return
            draft = before.draft.with_settings(settings)
            stratum = input.stratum() or ALL_STRATA
            if draft is not before.draft or stratum != before.analysis.stratum:
                state.tune(draft, stratum)
                typed = state.view()
                if typed.analysis.edit.by != before.analysis.edit.by:
                    _offer_strata(typed.analysis)

    @reactive.effect
    @reactive.event(input.check, ignore_init=True)
    def _choose_check() -> None:
        draft = state.view().draft
        if input.check() == draft.name:
            return
        with problem.reporting():
            if input.check() == _NEW_EDIT:
                state.tune(draft.with_new_edit(settings_of(draft.check)))
            else:
                state.tune(draft.showing(input.check()))
        if problem.message():
            _offer_checks(draft)


def _settings_from_controls(input: Inputs) -> Settings:
    for name, title in _REQUIRED_NUMBERS.items():
        if input[name]() is None:
            raise DefinitionError(f"{title} needs a number.")
    reference = json.loads(input.reference())
    if reference.get("against") == input.column():
        raise DefinitionError("Compare the variable with something other than itself.")
    return {
        "column": input.column(),
        "against": reference.get("against"),
        "lag": reference.get("lag", 1),
        "by": json.loads(input.by()),
        "u": input.u(),
        "a": input.a(),
        "c": input.c() if input.c_upper() is None else (input.c(), input.c_upper()),
        "quantiles": (input.lower(), input.upper()),
    }


def _offer_checks(draft: Draft) -> None:
    names = {name: name if name in draft.original else f"{name} (new)" for name in draft.tunable}
    ui.update_select("check", choices=names | {_NEW_EDIT: "add an edit"}, selected=draft.name)


def _set_choices(analysis: Analysis) -> None:
    ui.update_select("column", choices=analysis.dataset.variables, selected=analysis.edit.column)
    _offer_references(analysis)
    _offer_stratum_columns(analysis)
    _offer_strata(analysis)


def _offer_references(analysis: Analysis) -> None:
    dataset, edit = analysis.dataset, analysis.edit
    lags = sorted({1, 2, dataset.season or 1, edit.lag}.intersection(dataset.earlier))
    periods = {json.dumps({"lag": lag}): dataset.earlier.titles[lag] for lag in lags}
    columns = {json.dumps({"against": name}): name for name in dataset.variables}
    groups = {}
    if periods and dataset.key:
        groups["An earlier period"] = periods
    if columns:
        groups["Another column"] = columns
    chosen = {"against": edit.against} if edit.against else {"lag": edit.lag}
    ui.update_select("reference", choices=groups, selected=json.dumps(chosen))


def _offer_stratum_columns(analysis: Analysis) -> None:
    single_columns = [(name,) for name in analysis.dataset.stratum_columns]
    options = [(), analysis.edit.by, *single_columns]
    choices = {json.dumps(by): " and ".join(by) or "none" for by in options}
    ui.update_select("by", choices=choices, selected=json.dumps(analysis.edit.by))


def _offer_strata(analysis: Analysis) -> None:
    choices = {ALL_STRATA: "all units"} | {name: name for name in analysis.strata if name}
    ui.update_select("stratum", choices=choices, selected=analysis.stratum)


def _set_numbers(edit: HB) -> None:
    widths = np.ravel(edit.c).tolist()
    numbers: dict[str, Any] = {
        "c": widths[0],
        "c_upper": widths[1] if len(widths) > 1 else "",  # None would leave the control as it is
        "u": edit.u,
        "a": edit.a,
        "lower": edit.quantiles[0],
        "upper": edit.quantiles[1],
    }
    for name, value in numbers.items():
        ui.update_numeric(name, value=value)
