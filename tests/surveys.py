"""Small surveys on disk, and the command line."""

import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from io import BytesIO, StringIO, TextIOWrapper
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa

import dq_hb
from dq_hb.cli import main
from dq_hb.engine.document import read_document, write_document
from dq_hb.survey import Archive, Decision, Review, Survey, decide

HARD = dq_hb.Check(dq_hb.Range("revenue", min=0), name="positive", severity="critical")
SOFT = dq_hb.Check(dq_hb.HB("revenue", c=30), name="hb")


def responses(period, units=60, **errors):
    """A period in which nothing is flagged, but for `U07=1000` and the like, which are factors."""
    size = np.random.default_rng(0).lognormal(7, 1, units)
    noise = np.random.default_rng(list(period.encode())).uniform(0.97, 1.03, units)
    ids = [f"U{number:02}" for number in range(units)]
    table = pd.DataFrame({"id": ids, "name": [f"Firm {id}" for id in ids]})
    factors = table.id.map(errors).fillna(1)
    return table.assign(revenue=(size * noise * factors).round(2), sales=(size * 10).round(2))


class Office:
    """A monthly survey with a file per period, from January 2024."""

    def __init__(self, folder, checks=(HARD, SOFT), **settings):
        self.folder, self.path = folder, folder / "survey.yaml"
        (folder / "in").mkdir(parents=True, exist_ok=True)
        dq_hb.Suite(checks).save(folder / "suite.yaml")
        defaults = {"name": "firms", "frequency": "monthly", "start": "2024-01", "key": "id"}
        defaults |= {"label": "name", "source": {"path": "in/{period}.csv"}, "suites": "suite.yaml"}
        write_document(self.path, defaults | {"settle_seconds": 0} | settings)

    @property
    def survey(self):
        return Survey.load(self.path)

    @property
    def archive(self):
        return Archive(self.survey)

    def deliver(self, period, table=None, **errors):
        table = responses(period, **errors) if table is None else table
        table.to_csv(self.folder / "in" / f"{period}.csv", index=False)
        return table

    def review(self, period):
        return Review(self.archive, period)

    def decide(self, period, action, unit, **fields):
        decision = Decision(action, unit, **{"note": "called them"} | fields)
        return decide(self.review(period), [decision], "test")

    def final(self, period):
        archive = self.archive
        return archive.store.get(archive.final(period).version).to_pandas().set_index("id")

    def published(self, period):
        """The final as a user gets it."""
        run = self.cli("finalise", period)
        assert run.code == 0, run.err
        return pl.read_parquet(run.out.strip())

    def trail(self, **equal):
        rows = json.loads(self.cli("audit", "--format", "json").out)
        return [row for row in rows if equal.items() <= row.items()]

    def read_only_database(self):
        """The URL of a connection to the record on which nothing can be written."""
        if database := self.survey.database:
            options = {"options": "-c default_transaction_read_only=on"}
            return sa.make_url(database).update_query_dict(options).render_as_string(False)
        return f"sqlite:///file:{self.folder / self.survey.store}/store.sqlite?mode=ro&uri=true"

    def redefine(self, **settings):
        write_document(self.path, read_document(self.path) | settings)

    def cli(self, command, *args):
        return cli(command, self.path, *args)

    def states(self):
        rows = json.loads(self.cli("status", "--format", "json").out)
        return {row["period"]: row["state"] for row in rows}


def cli(*args):
    """Run `dq-hb` in this process."""
    out, err, code = TextIOWrapper(BytesIO(), "utf-8"), StringIO(), 0
    with patch("sys.argv", ["dq-hb", *map(str, args)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    out.seek(0)
    return SimpleNamespace(code=code, out=out.read(), err=err.getvalue())


def fill(path, rows):
    """Fill in a review sheet as a reviewer would."""
    book = openpyxl.load_workbook(path)
    header, *lines = book["Review"].rows
    for line in lines:
        cells = {name.value: cell for name, cell in zip(header, line, strict=True)}
        for name, value in rows.get(cells["unit"].value, {}).items():
            cells[name].value = value
    book.save(path)


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.5)
    return value


def free_port():
    """A port on loopback that is free, as are the next two."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as server, suppress(OSError, OverflowError):
            port = server.getsockname()[1]
            for other in (port + 1, port + 2):
                socket.create_server(("127.0.0.1", other)).close()
            return port


@contextmanager
def serving(*args, ready="server_info", cwd=None, host="127.0.0.1", headers=None):
    """Run a command that serves the Dagster UI or the explorer, and give its address."""
    port = free_port()
    address = f"http://{host}:{port}"
    command = [sys.executable, "-m", "dq_hb.cli", *map(str, args), "--port", str(port)]

    def is_up():
        assert process.poll() is None
        request = urllib.request.Request(f"{address}/{ready}", headers=headers or {})
        with suppress(OSError), urllib.request.urlopen(request):
            return True

    with subprocess.Popen(command, cwd=cwd) as process:
        try:
            eventually(is_up)
            yield address
        finally:
            process.terminate()


@contextmanager
def browser_page(**options):
    """A laptop-sized Chromium page that records, and refuses, requests to other machines."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1366, "height": 900}, **options)
        page.outside = []

        def refuse(route):
            page.outside.append(route.request.url)
            route.abort()

        page.route(lambda url: url.startswith("http") and "//127.0.0.1" not in url, refuse)
        yield page
        browser.close()
