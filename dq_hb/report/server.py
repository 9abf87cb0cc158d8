"""Reports over HTTP on loopback, because a browser will not follow Dagster's link to a file."""

import mimetypes
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from dq_hb.survey.definition import Survey
from dq_hb.survey.paths import locate

# The only paths that are served: /SURVEY/PERIOD/VERSION/FILE.
_REPORT_PATH = re.compile(r"/(?P<file>(?P<survey>\w+)/[\w-]+/\w+/\w+\.\w+)")


@contextmanager
def serve_reports(surveys: Sequence[Survey], port: int) -> Iterator[None]:
    """Serve the surveys' reports from a thread, for as long as the context lasts."""
    folders = {survey.name: locate(survey.store, survey.folder) / "reports" for survey in surveys}

    def report_file(url_path: str) -> Path | None:
        match = _REPORT_PATH.fullmatch(url_path)
        if not match or match["survey"] not in folders:
            return None
        path = folders[match["survey"]] / match["file"]
        return path if path.is_file() else None

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # Another site can point its own name at this address, but cannot change the header.
            if self.headers["Host"] not in (f"127.0.0.1:{port}", f"localhost:{port}"):
                self.send_error(HTTPStatus.FORBIDDEN)
            elif path := report_file(self.path):
                self._send_file(path)
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

        def _send_file(self, path: Path) -> None:
            content_type, _ = mimetypes.guess_type(self.path)
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", content_type or "application/octet-stream")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write(path.read_bytes())

        def log_message(self, format: str, *args: object) -> None:
            """Log nothing, as Dagster's log shares the terminal."""

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
