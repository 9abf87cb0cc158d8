"""`dq-hb explore`: the analysts' app, on this machine only."""

import socket
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from dq_hb import explorer
from dq_hb.cli.output import say
from dq_hb.errors import DataError, DefinitionError, DqHbError

INSTALL = (
    "The explorer needs its extra: pip install 'dq-hb[explorer]', or '.[explorer]' in a clone."
)


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        raise DqHbError(f"port {port} is in use. Choose another with --port.") from None


def explore(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Surveys' definitions, or a data file and perhaps its earlier period."),
    ] = None,
    period: Annotated[
        str | None, typer.Option(help="The period to open. Default: the latest.")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = explorer.PORT,
    store: Annotated[Path, typer.Option(help="Where decisions on files of no survey go.")] = Path(
        ".dq-hb"
    ),
) -> None:
    """Tune HB and review its flags in a browser. With no files, on the simulated survey."""
    if not explorer.is_installed():
        raise DqHbError(INSTALL)
    import uvicorn

    from dq_hb.explorer.app import create_app
    from dq_hb.survey.definition import Survey
    from dq_hb.survey.demo import write_demo

    definitions = [path for path in files or () if path.suffix in (".yaml", ".yml", ".json")]
    data = [path.absolute() for path in files or () if path not in definitions]
    if len(data) > 2:
        raise DefinitionError("give at most two data files: the one to check, and the earlier one")
    for path in data:
        if not path.is_file():
            raise DataError(f"{path}: does not exist")
    with listen(port) as listener, tempfile.TemporaryDirectory() as folder:
        if not definitions:
            write_demo(Path(folder))
            say("The simulated survey is for trying things out: decisions on it are not kept.")
        surveys = [Survey.load(path) for path in definitions or [Path(folder, "survey.yaml")]]
        for survey in surveys:
            survey.load_suite()
        app = create_app(surveys, data, period, store.absolute(), port)
        say(f"The explorer is at http://127.0.0.1:{port}. Stop it with Ctrl-C.")
        # Compressing a large figure takes longer than sending it over loopback.
        config = uvicorn.Config(
            app, log_level="warning", ws_per_message_deflate=False, timeout_graceful_shutdown=2
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
