"""Partitioned tables in and out through dagster-duckdb-pandas."""

from contextlib import closing

import dagster as dg
import duckdb
import pandas as pd
import pytest
from dagster_duckdb_pandas import DuckDBPandasIOManager

from dq_hb.dagster import build_checks, build_definitions
from tests.dagster.runs import QUIET
from tests.surveys import SOFT, Office, cli, responses

MONTHS = dg.MonthlyPartitionsDefinition("2024-01-01")
REGIONS = dg.MultiPartitionsDefinition(
    {"month": MONTHS, "region": dg.StaticPartitionsDefinition(["east", "west"])}
)


@pytest.fixture
def database(tmp_path):
    return str(tmp_path / "team.duckdb")


def query(database, statement):
    with closing(duckdb.connect(database)) as connection:
        return connection.sql(statement).fetchall()


def month(start):
    """Revenue is in whole numbers, and February has an error."""
    table = responses(start[:7], U07=1000 if start == "2024-02-01" else 1)
    return table.assign(revenue=table.revenue.round().astype(int), month=pd.Timestamp(start))


def test_a_survey_by_region_replaces_just_its_own_rows(tmp_path, database, instance):
    office = Office(
        tmp_path,
        source={"asset": "sales"},
        parts={"region": ["east", "west"]},
        finalise="unattended",
        warehouse={"io_manager": "io_manager", "dataset": "bi"},
    )

    @dg.asset(
        partitions_def=REGIONS, metadata={"partition_expr": {"month": "month", "region": "region"}}
    )
    def sales(context):
        keys = context.partition_key.keys_by_dimension
        return month(keys["month"]).assign(region=keys["region"])

    team = dg.Definitions(
        [sales],
        jobs=[dg.define_asset_job("all")],
        resources={"io_manager": DuckDBPandasIOManager(database=database)},
    )
    job = dg.Definitions.merge(
        team, build_definitions(office.path, partitions_def=REGIONS)
    ).resolve_job_def("all")
    for key in ("2024-01-01|east", "2024-01-01|west", "2024-02-01|east", "2024-02-01|west"):
        job.execute_in_process(QUIET, instance, partition_key=key)
    assert (
        cli(
            "correct", f"{office.path}#west", "2024-02", "U07", "--to", 2800.25, "--note", "dollars"
        ).code
        == 0
    )
    job.execute_in_process(QUIET, instance, partition_key="2024-02-01|west")

    assert query(
        database, "select count(*), count(distinct (period, part, id)) from bi.firms_final"
    ) == [(240, 240)]
    revised = "select part, revenue_status, revenue < 3000 and revenue % 1 = 0.25 from bi.firms_final where id = 'U07' and period = '2024-02' order by 1"
    assert query(database, revised) == [("east", "undecided", False), ("west", "corrected", True)]
    assert query(database, "select part, decided_by is null from bi.firms_flags order by 1") == [
        ("east", True),
        ("west", False),
    ]


def test_checks_load_earlier_partitions_and_store_their_flags(database, instance):
    @dg.asset(partitions_def=MONTHS, metadata={"partition_expr": "month"})
    def sales(context):
        return month(context.partition_key)

    definitions = [sales, build_checks(sales, [SOFT], key="id", flags="sales_flags")]
    resources = {"io_manager": DuckDBPandasIOManager(database=database)}
    for key in ("2024-01-01", "2024-02-01", "2024-03-01", "2024-02-01"):
        dg.materialize(definitions, partition_key=key, resources=resources, instance=instance)
    assert query(database, "select period, id from public.sales_flags") == [("2024-02-01", "U07")]
