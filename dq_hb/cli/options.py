"""Arguments and options that several commands share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dq_hb.cli.output import say, working
from dq_hb.errors import DefinitionError
from dq_hb.reading.layout import Layout
from dq_hb.survey.period_files import PeriodFiles, PriorFiles

if TYPE_CHECKING:
    from dq_hb.survey.archive.archive import Archive
    from dq_hb.survey.definition import Survey


def _reading(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading files", show_default=False)


Sheet = Annotated[
    list[str] | None,
    _reading("The sheet, or the file in a zip. If its name varies, repeat this or use *."),
]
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
LongColumns = Annotated[
    tuple[str, str] | None,
    typer.Option(
        metavar="ITEM VALUE",
        help="The columns of a table with a row for each unit and item.",
        rich_help_panel="Reading files",
        show_default=False,
    ),
]

SurveyFile = Annotated[
    Path, typer.Argument(help="The survey's definition (survey.yaml or defs.yaml).")
]
Period = Annotated[str, typer.Argument(help="The period, such as 2021-10.")]
Unit = Annotated[str, typer.Argument(help="The unit's key, such as 14328/CA.")]
Who = Annotated[
    str | None, typer.Option(help="For the audit trail. Default: DQ_HB_USER, or your login.")
]


def without_unset(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the options that were not given, so that the library's defaults apply."""
    return {name: value for name, value in settings.items() if value is not None}


def layout_of(context: typer.Context) -> Layout:
    """The layout that a command's "Reading files" options describe."""
    given = context.params
    renames = given["rename"] or ()
    codes = given["codes"] or ()
    if not all("=" in pair for pair in renames):
        raise DefinitionError("write --rename as OLD=NEW")
    new_names = _meanings("--rename", renames)
    meanings = _meanings("--codes", codes)
    settings = {name: given[name] for name in Layout.model_fields if name in given}
    settings["rename"] = new_names
    settings["codes"] = {code: meaning or None for code, meaning in meanings.items()}
    return Layout(**without_unset(settings))


def _meanings(option: str, pairs: Sequence[str]) -> dict[str, str]:
    """The values of an option that is written as NAME=MEANING."""
    meanings = {}
    for pair in dict.fromkeys(pairs):
        name, _, meaning = pair.partition("=")
        if name in meanings:
            raise DefinitionError(f"{option} gives one name two meanings")
        meanings[name] = meaning
    return meanings


def period_files(
    context: typer.Context, current: Path, priors: list[str] | None, key: list[str] | None
) -> PeriodFiles:
    """The files that `check` or `impute` was given, to be read as its options say."""
    layout = layout_of(context)
    prior_files = _prior_files(priors or [])
    return PeriodFiles(current, prior_files, key or [], layout, on_note=say, working=working)


def _prior_files(priors: Sequence[str]) -> PriorFiles:
    """The values of --prior, each of which is FILE or LAG=FILE."""
    by_lag = {}
    for written in priors:
        lag, _, path = written.partition("=")
        if lag.isdigit() and path:
            by_lag[int(lag)] = Path(path)
        elif len(priors) == 1:
            return PriorFiles(lone=Path(written))
    if len(by_lag) < len(priors):
        raise DefinitionError("give one --prior, or several as LAG=FILE, such as 12=october.csv")
    return PriorFiles(by_lag)


def load_surveys(paths: Sequence[Path]) -> "list[Survey]":
    """Load surveys that are to be served. Suites are tried now, as a server would bury an error."""
    from dq_hb.survey.definition import Survey

    surveys = [part for path in paths for part in Survey.load(path).each_part()]
    for survey in surveys:
        survey.load_suite()
    return surveys


def open_archive(
    path: Path, suites: Sequence[Path] | None = None, who: str | None = None
) -> "Archive":
    """The archive of the survey defined at `path`. Any `suites` take the place of its own."""
    from dq_hb.survey import Archive, Survey

    survey = Survey.load(path)
    if suites:
        survey = survey.replace(suites=[str(suite.absolute()) for suite in suites])
    return Archive(survey, who=who)
