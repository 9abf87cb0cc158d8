"""Arguments and options that several commands share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dq_hb.errors import DefinitionError
from dq_hb.reading.layout import Layout

if TYPE_CHECKING:
    from dq_hb.survey.archive.archive import Archive


def _reading(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading files", show_default=False)


Sheet = Annotated[str | None, _reading("The sheet of a workbook, or the file in a zip.")]
HeaderRow = Annotated[int | None, _reading("The header's first row, counting from 1.")]
HeaderRows = Annotated[int | None, _reading("How many rows the header has.")]
Rename = Annotated[list[str] | None, _reading("OLD=NEW, for a renamed column.")]
Delimiter = Annotated[str | None, _reading("What separates the fields, such as ';' or tab.")]
Encoding = Annotated[str | None, _reading("A text file's encoding, if not UTF-8.")]
Decimal = Annotated[str | None, _reading("The decimal mark: '.' or ','.")]
Codes = Annotated[
    list[str] | None,
    _reading("Text that means missing, or TEXT=NUMBER, or TEXT=not applicable.", "--codes"),
]

SurveyFile = Annotated[
    Path, typer.Argument(help="The survey's definition (survey.yaml or defs.yaml).")
]
Period = Annotated[str, typer.Argument(help="The period, such as 2021-10.")]
Who = Annotated[
    str | None, typer.Option(help="For the audit trail. Default: DQ_HB_USER, or your login.")
]


def layout_of(given: Mapping[str, Any]) -> Layout:
    """From a command's options, those above."""
    settings = {name: given[name] for name in Layout.model_fields if name in given}
    rename, codes = settings["rename"], settings["codes"]
    if not all("=" in pair for pair in rename or ()):
        raise DefinitionError("write --rename as OLD=NEW")
    for option, pairs in (("--rename", rename), ("--codes", codes)):
        names = [pair.partition("=")[0] for pair in set(pairs or ())]
        if len(set(names)) < len(names):
            raise DefinitionError(f"{option} gives one name two meanings")
    settings["rename"] = dict(pair.split("=", 1) for pair in rename or ())
    meanings = (code.partition("=") for code in codes or ())
    settings["codes"] = {code: value or None for code, _, value in meanings}
    return Layout(**{name: value for name, value in settings.items() if value is not None})


def open_archive(
    path: Path, suites: Sequence[Path] | None = None, who: str | None = None
) -> "Archive":
    """`suites` take the place of the survey's own."""
    from dq_hb.survey import Archive, Survey

    survey = Survey.load(path)
    if suites:
        survey = survey.replace(suites=[str(suite.absolute()) for suite in suites])
    return Archive(survey, who=who)
