"""`dq-hb init`: a first definition and suite for a user's own files."""

from pathlib import Path
from typing import Annotated

import typer

from dq_hb.cli import options
from dq_hb.cli.options import LongColumns
from dq_hb.cli.output import say, working


def init(
    context: typer.Context,
    files: Annotated[
        list[Path], typer.Argument(help="The survey's files, for two periods or more.")
    ],
    folder: Annotated[Path, typer.Option("--dir", help="Where to write the definition.")] = Path(),
    name: Annotated[str | None, typer.Option(help="The survey's name.")] = None,
    key: Annotated[list[str] | None, typer.Option(help="The key, if the guess is wrong.")] = None,
    frequency: Annotated[
        str | None, typer.Option(help="daily, weekly, monthly, quarterly or annual.")
    ] = None,
    sheet: options.Sheet = None,
    header_row: options.HeaderRow = None,
    header_rows: options.HeaderRows = None,
    rename: options.Rename = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    codes: options.Codes = None,
    long: LongColumns = None,
) -> None:
    """Write survey.yaml and a starter suite for your own files, and say what was guessed."""
    from dq_hb.evaluation.new_survey import write_new_survey

    layout = options.layout_of(context)
    written = write_new_survey(
        files, folder, layout, name=name, key=key or [], frequency=frequency, working=working
    )
    say("Guessed:")
    for note in written.notes:
        say(f"- {note}")
    say(f"\nWrote {written.definition} and {written.suite}. Look them over, then:")
    say(f"  dq-hb run {written.definition}    checks the latest period")
    say(f"  dq-hb ui {written.definition}     runs every period in Dagster, and watches the files")
