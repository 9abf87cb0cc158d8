"""Reports over HTTP, because a browser will not follow Dagster's link to a file."""

import mimetypes
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from dq_hb.survey.definition import Survey
from dq_hb.survey.paths import locate

# The only paths that are served: SURVEY/PERIOD/VERSION/FILE, with names that a disk can hold.
_REPORT_PATH = re.compile(r"(?P<survey>\w+)/[\w-]{1,99}/\w{1,99}/\w{1,99}\.\w{1,9}", re.ASCII)


class ReportFile(NamedTuple):
    """One file of a report, and the headers to send it with."""

    content: bytes
    headers: dict[str, str]


def read_report_file(surveys: Sequence[Survey], path: str) -> ReportFile | None:
    """The file at SURVEY/PERIOD/VERSION/FILE, or None if these surveys' reports have none."""
    match = _REPORT_PATH.fullmatch(path)
    survey = match and {survey.name: survey for survey in surveys}.get(match["survey"])
    if not survey:
        return None
    file = locate(survey.store, survey.folder) / "reports" / path
    if not file.is_file():
        return None
    content_type, _ = mimetypes.guess_type(path)
    headers = {
        "Content-Type": content_type or "application/octet-stream",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private",  # respondents' data must not stay in a shared cache
    }
    return ReportFile(file.read_bytes(), headers)


def loopback_hosts(port: int) -> tuple[str, str]:
    """The Host headers that a server on loopback should accept.

    Another site can point its own name at this address, but cannot change that header.
    """
    return f"127.0.0.1:{port}", f"localhost:{port}"


@contextmanager
def serve_reports(surveys: Sequence[Survey], port: int) -> Iterator[None]:
    """Serve the surveys' reports on loopback from a thread, for as long as the context lasts."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.headers["Host"] not in loopback_hosts(port):
                self.send_error(HTTPStatus.FORBIDDEN)
            elif file := read_report_file(surveys, self.path.removeprefix("/")):
                self._send_file(file)
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

        def _send_file(self, file: ReportFile) -> None:
            self.send_response(HTTPStatus.OK)
            for name, value in file.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(file.content)

        def log_message(self, format: str, *args: object) -> None:
            """Log nothing, as Dagster's log shares the terminal."""

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
