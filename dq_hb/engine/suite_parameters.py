"""A suite's `$PARAMETER` entries: a parameter's name, or one of GX's expressions."""

import re
import threading
from collections.abc import Mapping
from typing import Any

from dq_hb.errors import DefinitionError, listing, shortened, suggest

# GX's parser keeps one stack for the whole process.
_ONE_AT_A_TIME = threading.Lock()


def fill(value: Any, parameters: Mapping[str, Any], *, may_read_clock: bool = True) -> Any:
    """What a `$PARAMETER` entry stands for. Any other value is given back as it is."""
    if not (isinstance(value, dict) and "$PARAMETER" in value):
        return value
    text = value["$PARAMETER"]
    if not isinstance(text, str):
        raise DefinitionError(f"$PARAMETER takes a name or an expression, not {shortened(text)}")
    if f"$PARAMETER.{text}" in value:  # GX lets an entry carry its own value
        return value[f"$PARAMETER.{text}"]
    if text in parameters:
        return parameters[text]
    if text.isidentifier():
        hint = suggest(text, parameters) if parameters else "Give it under suite_parameters."
        raise DefinitionError(f"suite parameter {text!r} has no value. {hint}")
    if not may_read_clock and re.search(r"\bnow\s*\(", text):
        raise DefinitionError(
            f"$PARAMETER {text!r} reads the clock, so no period would stay checked. "
            "Give the date under the survey's `parameters`."
        )
    return _evaluate(text, parameters)


def _evaluate(expression: str, parameters: Mapping[str, Any]) -> Any:
    # GX takes seconds to import, so only a suite that has an expression pays for it.
    from great_expectations.core.suite_parameters import parse_suite_parameter
    from great_expectations.exceptions import SuiteParameterError
    from pyparsing import ParseBaseException

    try:
        with _ONE_AT_A_TIME:
            return parse_suite_parameter(expression, dict(parameters))
    except (SuiteParameterError, ParseBaseException, RecursionError) as error:
        problem = str(error).splitlines()[0].rstrip(".")
        known = listing(list(parameters), most=30) or "none"
        raise DefinitionError(
            f"$PARAMETER {shortened(expression)} cannot be worked out: {problem}. "
            f"The suite's parameters are: {known}."
        ) from None
