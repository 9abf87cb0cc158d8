"""The controls that make the edit.

A choice that stands for several settings, such as the reference or the strata, has them as JSON.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from shiny import Inputs, reactive, render, ui

from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Check
from dq_hb.errors import DefinitionError
from dq_hb.explorer.tuning.analysis import ALL_STRATA, Analysis
from dq_hb.explorer.tuning.state import State

# The controls that must hold a number, and what a message calls each.
_REQUIRED_NUMBERS = {
    "c": "c",
    "u": "u",
    "a": "a",
    "lower": "The lower quantile",
    "upper": "The upper quantile",
}
_CONTROLS = ("column", "reference", "by", "stratum", "c_upper", *_REQUIRED_NUMBERS)
# The choice of an edit to tune that is none of the suite's.
_NEW_EDIT = ""


def serve(input: Inputs, state: State) -> None:
    """Follow the controls in one browser tab."""

    @reactive.effect
    @reactive.event(*(input[name] for name in _CONTROLS), ignore_init=True)
    def _change_settings() -> None:
        before = state.analysis()
        with state.reporting("edit"):
            edit = _edit_from_controls(input, before.edit)
            stratum = input.stratum() or ALL_STRATA
            if edit != before.edit or stratum != before.stratum:
                analysis = before.with_edit(edit, stratum)
                state.latest.set(analysis)
                if edit.by != before.edit.by:
                    _offer_strata(analysis)

    @reactive.effect
    @reactive.event(input.start, ignore_init=True)
    def _choose_check() -> None:
        before = state.analysis()
        name = input.start() or None
        if name != state.check_name():
            with state.reporting("edit"):
                check = before.dataset.tunable_checks[name] if name else Check(before.edit)
                analysis = Analysis.of(before.dataset, check, before.stratum)
                state.check_name.set(name)
                show_analysis(state, analysis)

    def watch_budget(button: str, *, reshape: bool) -> None:
        @reactive.effect
        @reactive.event(input[button])
        def _meet_budget() -> None:
            before = state.analysis()
            with state.reporting("budget"):
                budget = input.budget()
                if budget is None or budget < 1:
                    raise DefinitionError("Give the number of callbacks, 1 or more.")
                edit = before.for_budget(int(budget), reshape=reshape)
                show_analysis(state, before.with_edit(edit, before.stratum))

    watch_budget("set_c", reshape=False)
    watch_budget("set_all", reshape=True)

    @render.download_button(filename="suite.yaml")
    def save_suite() -> Iterator[bytes]:
        analysis = state.analysis()
        suite = analysis.dataset.suite_with(analysis.check, replacing=state.check_name())
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "suite.yaml")
            suite.save(path)
            yield path.read_bytes()


def _edit_from_controls(input: Inputs, before: HB) -> HB:
    """The edit that the controls describe. Settings without a control stay, if they still apply."""
    for name, title in _REQUIRED_NUMBERS.items():
        if input[name]() is None:
            raise DefinitionError(f"{title} needs a number.")
    reference = json.loads(input.reference())
    against = reference.get("against")
    if against == input.column():
        raise DefinitionError("Compare the variable with something other than itself.")
    by = tuple(json.loads(input.by()))
    c = input.c() if input.c_upper() is None else (input.c(), input.c_upper())
    within_c_error = before.c_error is not None and np.max(c) <= before.c_error
    return before.replace(
        against=against,
        lag=reference.get("lag", 1),
        column=input.column(),
        by=by,
        u=input.u(),
        a=input.a(),
        c=c,
        quantiles=(input.lower(), input.upper()),
        c_error=before.c_error if within_c_error else None,
        per_stratum=before.per_stratum if by == before.by else {},
        rescale=before.rescale if against else False,
    )


def show_analysis(state: State, analysis: Analysis) -> None:
    """Show an analysis that did not come from the controls, and set them to match it."""
    state.latest.set(analysis)
    state.problems["edit"].set("")
    dataset = analysis.dataset
    checks = {name: name for name in dataset.tunable_checks} | {_NEW_EDIT: "a new edit"}
    ui.update_select("start", choices=checks, selected=state.check_name() or _NEW_EDIT)
    ui.update_select("column", choices=dataset.variables, selected=analysis.edit.column)
    _offer_references(analysis)
    _offer_stratum_columns(analysis)
    _offer_strata(analysis)
    _set_numbers(analysis.edit)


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
