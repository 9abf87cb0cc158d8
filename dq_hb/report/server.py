"""Reports over HTTP on loopback, because a browser will not follow Dagster's link to a file."""

import mimetypes
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dq_hb.survey.definition import Survey
from dq_hb.survey.source import locate

_REPORT = re.compile(r"/((\w+)/[\w-]+/\w+/\w+\.\w+)")


@contextmanager
def serve_reports(surveys: Sequence[Survey], port: int) -> Iterator[None]:
    folders = {survey.name: locate(survey.store, survey.folder) / "reports" for survey in surveys}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # Another site can point its own name at this address, but cannot change the header.
            if self.headers["Host"] not in (f"127.0.0.1:{port}", f"localhost:{port}"):
                return self.send_error(HTTPStatus.FORBIDDEN)
            match = _REPORT.fullmatch(self.path)
            if not (match and match[2] in folders and (folders[match[2]] / match[1]).is_file()):
                return self.send_error(HTTPStatus.NOT_FOUND)
            self.send_response(HTTPStatus.OK)
            kind = mimetypes.guess_type(self.path)[0]
            self.send_header("Content-Type", kind or "application/octet-stream")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write((folders[match[2]] / match[1]).read_bytes())
            return None

        def log_message(self, format: str, *args: object) -> None:
            """Dagster's log shares the terminal."""

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
