"""The option that reads a file as a long table."""

from typing import Annotated

import typer

LongColumns = Annotated[
    tuple[str, str] | None,
    typer.Option(
        metavar="ITEM VALUE",
        help="The columns of a table with a row for each unit and item.",
        rich_help_panel="Reading files",
        show_default=False,
    ),
]
