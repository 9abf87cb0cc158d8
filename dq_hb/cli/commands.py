"""All of the commands. Each imports what it needs when it runs, to start quickly."""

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

app = typer.Typer(
    help="Statistical data editing. Exits 0 if no hard edit failed, 1 if one did, and 2 if the "
    "job could not be done.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
# The commands, under their headings in the help.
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
