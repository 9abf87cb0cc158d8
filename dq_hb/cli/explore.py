"""`dq-hb explore`: the review desk, on this machine or behind a team's proxy."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dq_hb import explorer
from dq_hb.cli.options import load_surveys
from dq_hb.cli.output import say
from dq_hb.cli.ports import LOOPBACK, address, listen
from dq_hb.errors import DataError, DefinitionError, DqHbError
from dq_hb.report.addresses import EXPLORER_PORT, EXPLORER_URL

if TYPE_CHECKING:
    from dq_hb.explorer.proxy import Proxy

_DEFINITION_SUFFIXES = (".yaml", ".yml", ".json")
_DEFAULT_STORE = Path(".dq-hb")
_PROXY_SECRET = "DQ_HB_PROXY_SECRET"
# Proxies close a connection that has been silent for long: nginx after 60 seconds.
_PING_SECONDS = 20


def _team_option(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Behind a team's authenticating proxy")


def explore(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Surveys' definitions, or a data file to tune on and perhaps its earlier period. "
            "Default: the simulated survey."
        ),
    ] = None,
    period: Annotated[str | None, typer.Option(help="The period to open.")] = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = EXPLORER_PORT,
    store: Annotated[
        Path, typer.Option(help="Where decisions on files of no survey go.")
    ] = _DEFAULT_STORE,
    public_url: Annotated[str | None, _team_option("The address that reviewers open.")] = None,
    reviewer_header: Annotated[
        str | None, _team_option("The header in which the proxy names the reviewer.")
    ] = None,
    proxy_secret_file: Annotated[
        Path | None,
        _team_option(f"A file with the secret that the proxy sends. Or set {_PROXY_SECRET}."),
    ] = None,
    host: Annotated[str, _team_option("Where to listen for the proxy.")] = LOOPBACK,
) -> None:
    """Open the review desk: decide flags, see the totals, finalise periods and tune edits."""
    if not explorer.is_installed():
        raise DqHbError(explorer.HOW_TO_INSTALL)
    import uvicorn

    from dq_hb.explorer.app import create_app
    from dq_hb.explorer.guard import Guard
    from dq_hb.survey.demo import write_demo

    proxy = None
    if host not in (LOOPBACK, "localhost") or public_url or reviewer_header or proxy_secret_file:
        proxy = _proxy(public_url, reviewer_header, proxy_secret_file)
        if not files:
            raise DefinitionError("name the surveys' definitions that the team is to review")
    definitions, data_files = _sort_files(files or [])
    url = str(proxy.url) if proxy else address(port)
    with listen(port, host) as listener, tempfile.TemporaryDirectory() as folder:
        if not files:
            definitions = [write_demo(Path(folder))]
            say("The simulated survey is for trying things out: decisions on it are not kept.")
        os.environ.setdefault(EXPLORER_URL, url)  # for the links in reports that the desk writes
        app = create_app(load_surveys(definitions), data_files, period, store.absolute())
        say(f"The {'review desk' if definitions else 'explorer'} is at {url}. Stop it with Ctrl-C.")
        config = uvicorn.Config(
            Guard(app, port, proxy),
            log_level="warning",
            # Compressing a large figure takes longer than sending it over loopback.
            ws_per_message_deflate=proxy is not None,
            ws_ping_interval=_PING_SECONDS,
            timeout_graceful_shutdown=2,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _sort_files(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """The surveys' definitions, and the data files."""
    definitions = [path for path in paths if path.suffix in _DEFINITION_SUFFIXES]
    data_files = [path.absolute() for path in paths if path not in definitions]
    if len(data_files) > 2:
        raise DefinitionError("give at most two data files: the one to check, and the earlier one")
    for path in data_files:
        if not path.is_file():
            raise DataError(f"{path}: does not exist")
    return definitions, data_files


def _proxy(url: str | None, reviewer_header: str | None, secret_file: Path | None) -> "Proxy":
    """The proxy, which must be set up in full."""
    from dq_hb.explorer.proxy import Proxy

    try:
        secret = secret_file.read_bytes() if secret_file else os.getenv(_PROXY_SECRET, "").encode()
    except OSError as error:
        # The path is left out, in case the secret itself was given.
        raise DefinitionError(f"--proxy-secret-file cannot be read: {error.strerror}") from None
    if url and reviewer_header and secret:
        return Proxy.parse(url, reviewer_header, secret)
    settings = {
        "--public-url": url,
        "--reviewer-header": reviewer_header,
        f"a secret in {_PROXY_SECRET} or --proxy-secret-file": secret,
    }
    missing = " and ".join(name for name, value in settings.items() if not value)
    raise DefinitionError(
        f"the desk has no log-in, so it serves others only behind a proxy, which needs {missing}"
    )
