"""The three databases, as a team would use them without dq_hb. Child processes import this."""

import duckdb
import polars as pl
import pytest
import sqlalchemy as sa

from dq_hb.reading.database import make_engine
from dq_hb.reading.sql_writing import replace_rows


@pytest.fixture(params=["sqlite", "postgresql", "duckdb"])
def url(request, tmp_path):
    if request.param == "postgresql":
        return sa.make_url(request.getfixturevalue("postgres"))
    return sa.make_url(f"{request.param}:///{tmp_path}/team.{request.param}")


def execute(url, *statements):
    """Run statements in one transaction, and give the rows of the last."""
    if url.drivername == "duckdb":
        with duckdb.connect(url.database) as connection:
            return connection.execute(";".join(statements)).fetchall()
    with make_engine(url).begin() as connection:
        for statement in statements:
            result = connection.exec_driver_sql(
                statement, execution_options={"no_parameters": True}
            )
        return [tuple(row) for row in result] if result.returns_rows else []


def write_periods(url, writer):
    for turn in range(3):
        period = f"{writer}-{turn % 2}"
        rows = pl.DataFrame({"period": period, "turn": turn, f"only {writer}": range(50)})
        replace_rows(sa.make_url(url), "t", "new", rows, {"period": period})
