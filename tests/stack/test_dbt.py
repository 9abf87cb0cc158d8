"""The project in examples/warehouse, with the real dbt, DuckDB and IO manager."""

import runpy
import shutil
import subprocess
from contextlib import closing

import dagster as dg
import duckdb
import pytest

import dq_hb
from dq_hb.dagster import build_checks
from dq_hb.survey.demo import write_demo
from tests.dagster.runs import QUIET
from tests.support import ROOT
from tests.surveys import cli


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "examples/warehouse", tmp_path / "warehouse")
    monkeypatch.chdir(folder)
    write_demo(folder / "dq-hb-demo")
    subprocess.run(["dbt", "parse", "--quiet"], check=True)
    return runpy.run_path(str(folder / "definitions.py"))


def query(statement):
    with closing(duckdb.connect("warehouse.duckdb")) as database:
        return database.sql(statement).fetchall()


def test_a_correction_reaches_the_downstream_model(project, instance):
    defs = project["defs"]
    parents = defs.resolve_asset_graph().get(dg.AssetKey("revenue_by_region")).parent_keys
    assert {key.to_user_string() for key in parents} == {
        "editing/utilities_final",
        "editing/utilities_flags",
    }

    def run(partition):
        job = defs.resolve_job_def("month")
        assert job.execute_in_process(QUIET, instance, partition_key=partition).success
        return query(
            "select period, sum(revenue), sum(corrections), sum(undecided_flags) from revenue_by_region group by all order by 1"
        )

    run("2025-11-01")
    november, (_, wrong_total, corrections, undecided) = run("2025-12-01")
    assert corrections == 0
    assert query(
        "select utility_id from editing.utilities_flags where period = '2025-12' order by priority desc limit 1"
    ) == [(1247,)]

    assert (
        cli("correct", "survey.yaml", "2025-12", 1247, "--to", 11498.676, "--note", "dollars").code
        == 0
    )
    right_total = pytest.approx(wrong_total - 11498676.474 + 11498.676)
    assert run("2025-12-01") == [
        (november[0], pytest.approx(november[1]), *november[2:]),
        ("2025-12", right_total, 1, undecided - 1),
    ]
    assert query("select decision from editing.utilities_flags where decision is not null") == [
        ("corrected revenue 11498676.474 to 11498.676",)
    ]
    assert query("select count(*) from editing.utilities_checks where period = '2025-12'") == [(4,)]


def test_checks_and_flags_on_a_dbt_model(project, instance):
    models = project["models"]
    checks = build_checks(
        models,
        [dq_hb.Range("revenue", max=5e6)],
        key=["month", "utility_id"],
        select="sales",
        flags="sales_flags",
    )
    resources = project["defs"].resources
    result = dg.materialize(
        [models, checks], selection=["sales", "sales_flags"], resources=resources, instance=instance
    )
    [check] = result.get_asset_check_evaluations()
    assert (check.asset_key, check.passed) == (dg.AssetKey("sales"), False)
    assert (1247, "high") in query("select utility_id, reason from sales_flags")
