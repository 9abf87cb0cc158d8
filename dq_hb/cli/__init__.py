"""The `dq-hb` command. Each command imports what it needs when it runs, to start quickly."""

import gc
import os
import sys
import traceback
from collections.abc import Callable

import typer

from dq_hb.cli import (
    check,
    demo,
    evaluate,
    explore,
    impute,
    init,
    review,
    serve,
    survey,
    totals,
    tune,
)
from dq_hb.cli.command import StrictCommand
from dq_hb.cli.output import ExitCode, say
from dq_hb.errors import DqHbError, describe

app = typer.Typer(
    help="Statistical data editing. Exits 0 if no hard edit failed, 1 if one did, and 2 if the "
    "job could not be done.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
# The commands, under their headings in the help.
# At Python's own 700, a tenth of a command goes on searching its libraries and rows for garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Start": [demo.demo, check.check, impute.impute, init.init],
    "Run a survey": [survey.run, serve.ui, survey.finalise, totals.totals, totals.export],
    "Review": [
        explore.explore,
        review.callbacks,
        review.confirm,
        review.correct,
        review.withdraw,
        review.closed,
        review.late,
        review.accept,
        review.cut_off,
        review.review,
    ],
    "Improve the edits": [evaluate.evaluate, tune.tune],
    "Look back": [survey.status, survey.history, survey.hit_rates, survey.audit, survey.verify],
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(cls=StrictCommand, rich_help_panel=_panel)(_command)


def main() -> None:
    """Run the command line, and turn any error into one line and an exit code."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app()
    except Exception as error:
        # Python's own exit code for a crash is 1, which here means that a hard edit failed.
        if os.environ.get("DQ_HB_DEBUG"):
            traceback.print_exc()
        hint = "" if isinstance(error, DqHbError) else " (set DQ_HB_DEBUG=1 for the traceback)"
        say(f"error: {describe(error)}{hint}")
        sys.exit(ExitCode.NOT_DONE)
