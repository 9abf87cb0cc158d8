"""The controls that make the edit."""

import json
from typing import Any

import numpy as np
from shiny import Inputs, reactive, ui

from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Check
from dq_hb.errors import DefinitionError
from dq_hb.explorer.analysis import Analysis
from dq_hb.explorer.state import State

_NUMBERS = {
    "c": "c",
    "u": "u",
    "a": "a",
    "lower": "The lower quantile",
    "upper": "The upper quantile",
}
_CONTROLS = ("column", "reference", "by", "stratum", "c_upper", *_NUMBERS)
_NEW = ""


def adopt(state: State, analysis: Analysis) -> None:
    """Show an analysis that did not come from the controls, and set them to match it."""
    state.latest.set(analysis)
    state.problems["edit"].set("")
    dataset, edit = analysis.dataset, analysis.edit
    starts = {name: name for name in dataset.starts}
    ui.update_select(
        "start", choices=starts | {_NEW: "a new edit"}, selected=state.taken_up() or _NEW
    )
    ui.update_select("column", choices=dataset.variables, selected=edit.column)

    lags = sorted({1, 2, dataset.season or 1, edit.lag}.intersection(dataset.earlier))
    periods = {json.dumps({"lag": lag}): dataset.earlier.titles[lag] for lag in lags}
    columns = {json.dumps({"against": name}): name for name in dataset.variables}
    groups = {"An earlier period": periods if dataset.key else {}, "Another column": columns}
    chosen = {"against": edit.against} if edit.against else {"lag": edit.lag}
    ui.update_select(
        "reference",
        choices={name: own for name, own in groups.items() if own},
        selected=json.dumps(chosen),
    )

    strata = [(), edit.by, *((name,) for name in dataset.stratifiers)]
    choices = {json.dumps(by): " and ".join(by) or "none" for by in strata}
    ui.update_select("by", choices=choices, selected=json.dumps(edit.by))
    _offer_strata(analysis)
    widths: list[Any] = [*np.ravel(edit.c).tolist(), ""]
    numbers = {"c": widths[0], "c_upper": widths[1], "u": edit.u, "a": edit.a}
    for name, value in (
        numbers | dict(zip(("lower", "upper"), edit.quantiles, strict=True))
    ).items():
        ui.update_numeric(name, value=value)


def _offer_strata(analysis: Analysis) -> None:
    choices = {"": "all units"} | {name: name for name in analysis.strata if name}
    ui.update_select("stratum", choices=choices, selected=analysis.stratum)


def _edit(input: Inputs, before: HB) -> HB:
    """The settings that have no control are kept, as long as they still apply."""
    for name, title in _NUMBERS.items():
        if input[name]() is None:
            raise DefinitionError(f"{title} needs a number.")
    reference = {"against": None, "lag": 1} | json.loads(input.reference())
    if reference["against"] == input.column():
        raise DefinitionError("Compare the variable with something other than itself.")
    by = tuple(json.loads(input.by()))
    c = input.c() if input.c_upper() is None else (input.c(), input.c_upper())
    return before.replace(
        **reference,
        column=input.column(),
        by=by,
        u=input.u(),
        a=input.a(),
        c=c,
        quantiles=(input.lower(), input.upper()),
        c_error=before.c_error if np.less_equal(c, before.c_error or 0).all() else None,
        per_stratum=before.per_stratum if by == before.by else {},
        rescale=before.rescale and bool(reference["against"]),
    )


def watch_settings(input: Inputs, state: State) -> None:
    @reactive.effect
    @reactive.event(*(input[name] for name in _CONTROLS), ignore_init=True)
    def _change() -> None:
        before = state.analysis()
        with state.reporting("edit"):
            edit, stratum = _edit(input, before.edit), input.stratum() or ""
            if (edit, stratum) != (before.edit, before.stratum):
                analysis = Analysis(before.dataset, before.check.replace(edit=edit), stratum)
                state.latest.set(analysis)
                if edit.by != before.edit.by:
                    _offer_strata(analysis)

    @reactive.effect
    @reactive.event(input.start, ignore_init=True)
    def _take_up() -> None:
        before, name = state.analysis(), input.start() or None
        if name != state.taken_up():
            with state.reporting("edit"):
                check = before.dataset.starts[name] if name else Check(before.edit)
                analysis = Analysis(before.dataset, check, before.stratum)
                state.taken_up.set(name)
                adopt(state, analysis)

    def watch_budget(button: str, *, reshape: bool) -> None:
        @reactive.effect
        @reactive.event(input[button])
        def _meet() -> None:
            before = state.analysis()
            with state.reporting("budget"):
                if not (input.budget() or 0) >= 1:
                    raise DefinitionError("Give the number of callbacks, 1 or more.")
                edit = before.for_budget(int(input.budget()), reshape=reshape)
                adopt(
                    state, Analysis(before.dataset, before.check.replace(edit=edit), before.stratum)
                )

    watch_budget("set_c", reshape=False)
    watch_budget("set_all", reshape=True)
