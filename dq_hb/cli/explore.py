"""`dq-hb explore`: the analysts' app, on this machine only."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from dq_hb import explorer
from dq_hb.cli.options import load_surveys
from dq_hb.cli.output import say
from dq_hb.cli.ports import address, listen
from dq_hb.errors import DataError, DefinitionError, DqHbError
from dq_hb.report.addresses import EXPLORER_PORT

_DEFINITION_SUFFIXES = (".yaml", ".yml", ".json")
_DEFAULT_STORE = Path(".dq-hb")


def explore(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Surveys' definitions, or a data file and perhaps its earlier period."),
    ] = None,
    period: Annotated[
        str | None, typer.Option(help="The period to open. Default: the latest.")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = EXPLORER_PORT,
    store: Annotated[
        Path, typer.Option(help="Where decisions on files of no survey go.")
    ] = _DEFAULT_STORE,
) -> None:
    """Tune HB and review its flags in a browser. With no files, on the simulated survey."""
    if not explorer.is_installed():
        raise DqHbError(explorer.HOW_TO_INSTALL)
    import uvicorn

    from dq_hb.explorer.app import create_app
    from dq_hb.survey.demo import write_demo

    paths = files or []
    definitions = [path for path in paths if path.suffix in _DEFINITION_SUFFIXES]
    data_files = [path.absolute() for path in paths if path not in definitions]
    if len(data_files) > 2:
        raise DefinitionError("give at most two data files: the one to check, and the earlier one")
    for path in data_files:
        if not path.is_file():
            raise DataError(f"{path}: does not exist")
    with listen(port) as listener, tempfile.TemporaryDirectory() as folder:
        if not paths:
            definitions = [write_demo(Path(folder))]
            say("The simulated survey is for trying things out: decisions on it are not kept.")
        surveys = load_surveys(definitions)
        app = create_app(surveys, data_files, period, store.absolute(), port)
        say(f"The explorer is at {address(port)}. Stop it with Ctrl-C.")
        # Compressing a large figure takes longer than sending it over loopback.
        config = uvicorn.Config(
            app, log_level="warning", ws_per_message_deflate=False, timeout_graceful_shutdown=2
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
