"""A dbt model feeds a survey, and another reads its final and its flags. All are in one job."""

from pathlib import Path

import dagster as dg
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets
from dagster_duckdb_pandas import DuckDBPandasIOManager

import dq_hb.dagster

HERE = Path(__file__).parent
project = DbtProject(HERE)
project.prepare_if_dev()


@dbt_assets(manifest=project.manifest_path)
def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
    yield from dbt.cli(["build"], context=context).stream()


defs = dg.Definitions.merge(
    dq_hb.dagster.build_definitions(HERE / "survey.yaml"),
    dg.Definitions(
        assets=[models],
        jobs=[dg.define_asset_job("month", executor_def=dg.in_process_executor)],
        resources={
            "dbt": DbtCliResource(project),
            "io_manager": DuckDBPandasIOManager(
                database=str(HERE / "warehouse.duckdb"), schema="main"
            ),
        },
    ),
)
