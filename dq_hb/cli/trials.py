"""The options with which `evaluate` and `tune` choose their periods and errors."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dq_hb.cli.options import without_unset

if TYPE_CHECKING:
    from dq_hb.evaluation import Planting


class Errors(StrEnum):
    """Which errors the edits are tried on."""

    PLANTED = "planted"
    REAL = "real"
    BOTH = "both"

    @property
    def include_real(self) -> bool:
        return self is not Errors.PLANTED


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
    """The planting that the options describe, or None if only real errors are wanted."""
    from dq_hb.evaluation import Planting

    if errors is Errors.REAL:
        return None
    return Planting(**without_unset(settings))
