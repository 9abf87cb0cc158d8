"""`dq-hb init`: a first definition and suite for a user's own files."""

from pathlib import Path
from typing import Annotated

import typer

from dq_hb.cli import options
from dq_hb.cli.output import say, working
from dq_hb.engine.document import write_document
from dq_hb.errors import DqHbError


def init(
    context: typer.Context,
    files: Annotated[
        list[Path], typer.Argument(help="The survey's files, for two periods or more.")
    ],
    folder: Annotated[Path, typer.Option("--dir", help="Where to write the definition.")] = Path(),
    name: Annotated[str | None, typer.Option(help="The survey's name.")] = None,
    key: Annotated[list[str] | None, typer.Option(help="The key, if the guess is wrong.")] = None,
    frequency: Annotated[
        str | None, typer.Option(help="weekly, monthly, quarterly or annual.")
    ] = None,
    sheet: options.Sheet = None,
    header_row: options.HeaderRow = None,
    header_rows: options.HeaderRows = None,
    rename: options.Rename = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    codes: options.Codes = None,
) -> None:
    """Write survey.yaml and a starter suite for your own files, and say what was guessed."""
    from dq_hb.evaluation.starter import starter
    from dq_hb.survey.drafting.guess import Guess

    survey, suite = folder / "survey.yaml", folder / "suite.yaml"
    for path in (survey, suite):
        if path.exists():
            raise DqHbError(f"{path} exists already. Remove it, or choose another --dir.")
    layout = options.layout_of(context.params)
    with working("Reading"):
        guess = Guess(files, folder, layout, name=name, key=key or [], frequency=frequency)
    with working("Trying the edits on your periods"):
        edits = starter(guess)
    folder.mkdir(parents=True, exist_ok=True)
    edits.suite.save(suite)
    write_document(survey, guess.definition | {"suites": [suite.name], "watch": True})
    say("\n".join(["Guessed:", *(f"- {note}" for note in [*guess.notes, *edits.notes])]))
    say(f"\nWrote {survey} and {suite}. Look them over, then:")
    say(f"  dq-hb run {survey}    checks the latest period")
    say(f"  dq-hb ui {survey}     runs every period in Dagster, and watches the files")
