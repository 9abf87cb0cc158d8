"""The options with which `evaluate` and `tune` choose their periods and errors."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dq_hb.errors import counted

if TYPE_CHECKING:
    from dq_hb.evaluation import Planting, Trial


class Errors(StrEnum):
    PLANTED = "planted"
    REAL = "real"
    BOTH = "both"


def _errors(help: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Errors", **limits)


Suites = Annotated[
    list[Path] | None, typer.Option("--suite", help="A suite to use in place of the survey's.")
]
Periods = Annotated[int, typer.Option(min=1, help="How many of the latest final periods to use.")]
ErrorsOption = Annotated[
    Errors, _errors("Plant errors in the finals, use what finals corrected in responses, or both.")
]
Plant = Annotated[list[str] | None, _errors("A column to plant errors in. Default: every figure.")]
Rate = Annotated[float, _errors("The share of each column's values to get wrong.", min=0, max=1)]
Missing = Annotated[float, _errors("The share of each column's values to blank.", min=0, max=1)]
Kinds = Annotated[list[str] | None, _errors("A kind of error to plant. Default: all.", "--kind")]
Seeds = Annotated[int, _errors("How many times each period is spoilt.", min=1)]


def planting_of(errors: Errors, **settings: Any) -> "Planting | None":
    from dq_hb.evaluation import Planting

    given = {name: value for name, value in settings.items() if value is not None}
    return None if errors is Errors.REAL else Planting(**given)


def method(trials: "list[Trial]", planting: "Planting | None") -> str:
    """Where the errors come from, in a sentence or two."""
    span = f"{counted(len(trials), 'period')}, {trials[0].period} to {trials[-1].period}"
    sentences = [f"{span}."]
    if real := sum(trial.truth is not None for trial in trials):
        sentences += [f"Real errors: where responses differ from finals, in {real:,} of them."]
    if planting and isinstance(planting.rate, float):
        share = 100 * planting.rate
        sentences += [
            f"Planted errors: in {share:g}% of values, {counted(planting.seeds, 'time')} a period."
        ]
    return " ".join(sentences)
