"""The code location in dagster_project, on the simulated survey and on the EIA's own workbooks."""

from importlib.resources import files

import dagster as dg
import pandas as pd
import pytest

import dq_hb
from dagster_project.definitions import defs
from dq_hb.survey import Archive, Review, Survey
from dq_hb.survey.demo import write_demo
from tests.support import ROOT, shared


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("DQ_HB_STORE", str(tmp_path / "store"))


def materialise(survey, periods):
    job = defs().resolve_job_def(f"{survey}_check")
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
    return {period: job.execute_in_process(quiet, partition_key=period) for period in periods}


def test_the_location_loads_without_any_data():
    dg.Definitions.validate_loadable(defs())
    assert {spec.group_name for spec in defs().resolve_all_asset_specs()} == {
        "eia861m",
        "simulated_utilities",
    }


def test_the_simulated_survey(tmp_path, monkeypatch):
    write_demo(tmp_path / "demo")
    monkeypatch.setenv("DQ_HB_DEMO_DIR", str(tmp_path / "demo"))
    [result] = materialise("simulated_utilities", ["2025-12"]).values()
    assert {found.passed for found in result.get_asset_check_evaluations()} == {True, False}
    suite = (ROOT / "expectations/simulated_utilities.yaml").read_text()
    assert suite == (files("dq_hb.survey") / "demo_suite.yaml").read_text()


def test_all_of_2021_from_the_eias_workbooks(monkeypatch):
    monkeypatch.setenv("EIA861M_DIR", str(shared("data/eia861m")))
    results = materialise("eia861m", [f"2021-{month:02}" for month in range(1, 13)])
    assert [len(found.get_asset_materialization_events()) for found in results.values()] == [3] * 12

    for result in results.values():
        checks = {found.check_name: found for found in result.get_asset_check_evaluations()}
        assert checks["delivery"].passed

    checks = {found.check_name: found for found in results["2021-10"].get_asset_check_evaluations()}
    metadata = checks["hb_last_year"].metadata
    assert metadata["units"].value == 586
    # Of the 12 units that are new since last October, 11 have another month to stand in.
    assert metadata["reasons"].value == "3 low, 1 new_unit, 86 both_zero"
    top = {row.data["unit"] for row in metadata["top flags"].records}
    assert top == {"14328/CA", "14354/CA", "17609/CA"}
    flags = pd.read_parquet(metadata["report"].value.replace("report.html", "flags.parquet"))
    assert set(flags.unit[flags.edit == "hb_last_year"]) == top

    archive = Archive(Survey.load(ROOT / "dagster_project/defs/eia861m/defs.yaml"))
    result = Review(archive, "2021-10").result["hb_last_year"]
    assert (result.bounds.units.item(), len(result.exits)) == (494, 31)
    tables = [archive.table(archive.final(name).version) for name in ("2021-10", "2020-10")]
    counts = [
        len(dq_hb.HB("Residential Revenue", c=c).run(*tables, archive.survey.key).flags)
        for c in (4, 10, 40)
    ]
    assert counts == [80, 18, 3]
