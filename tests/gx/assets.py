"""GX assets with a batch for each period, in a database or a folder."""

from contextlib import contextmanager
from datetime import date

import great_expectations as gx
import numpy as np
import pandas as pd
import sqlalchemy as sa

from dq_hb.reading.database import make_engine

PARTS = {"yearly": ["year"], "monthly": ["year", "month"], "daily": ["year", "month", "day"]}


def make_context(**options):
    context = gx.get_context(**options or {"mode": "ephemeral"})
    context.variables.progress_bars = {"globally": False}
    return context


def numbers(period):
    return [int(part) for part in period.split("-")]


class Warehouse:
    """A table that has its periods in a date column."""

    def __init__(self, url):
        self.engine = make_engine(url)

    def put(self, period, table):
        day = date(*[*numbers(period), 1, 1][:3]) if period else None
        table.assign(day=day).to_sql(
            "responses", self.engine, index=False, if_exists="append", dtype={"day": sa.Date}
        )

    def run(self, statement):
        with self.engine.begin() as connection:
            connection.exec_driver_sql(statement)

    def source(self, context):
        sources = context.data_sources
        add = sources.add_sqlite if self.engine.name == "sqlite" else sources.add_sql
        return add("s", connection_string=self.engine.url.render_as_string(hide_password=False))

    def definition(self, context, frequency="monthly", query=None):
        source = self.source(context)
        if query:
            asset = source.add_query_asset("sales", query=query)
        else:
            asset = source.add_table_asset("sales", table_name="responses")
        add = getattr(asset, f"add_batch_definition_{frequency}")
        return add("b", column="day", validate_batchable=False)

    def parameters(self, period):
        return dict(zip(PARTS["daily"], numbers(period), strict=False))


class Folder:
    """A CSV file for each period."""

    def __init__(self, path):
        self.path = path
        path.mkdir()

    def put(self, period, table):
        table.to_csv(self.path / f"{period}.csv", index=False)

    def definition(self, context, frequency="monthly"):
        source = context.data_sources.add_pandas_filesystem("s", base_directory=self.path)
        regex = "-".join(rf"(?P<{part}>\d+)" for part in PARTS[frequency]) + r"\w*\.csv"
        add = getattr(source.add_csv_asset("sales"), f"add_batch_definition_{frequency}")
        return add("b", regex=regex)

    def parameters(self, period):
        return {"path": f"{period}.csv"}


@contextmanager
def statements():
    """The SQL that any engine sends about the table."""
    sent = []

    def record(connection, cursor, statement, *rest):
        if "responses" in statement:
            sent.append(" ".join(statement.split()))

    sa.event.listen(sa.Engine, "before_cursor_execute", record)
    try:
        yield sent
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", record)


def fetches(sent):
    """Those statements that return units."""
    return [statement for statement in sent if statement.startswith("SELECT id")]


def unexpected(validation):
    assert not validation.exception_info.get("raised_exception"), validation.exception_info
    return sorted(row["id"] for row in validation.result["unexpected_index_list"])


def with_error(table, row, column="revenue"):
    return table.assign(**{column: table[column].mask(table.index == row, table[column] * 1000)})


def steady(count, units=200):
    """Some periods with nothing wrong in them."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": [f"U{number:04}" for number in range(units)]})
    table = table.assign(state=rng.choice(["CA", "NY"], units), remark="unread")
    size = rng.lognormal(7, 1, units)
    return [
        table.assign(
            revenue=size * rng.lognormal(0, 0.03, units),
            sales=size * rng.lognormal(2, 0.03, units),
        )
        for _ in range(count)
    ]
