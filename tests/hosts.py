"""An edit's verdict as each host gives it: whether it passed, and what was said."""

import dagster as dg
import great_expectations as gx
import pandera.pandas as pa
import pandera.polars as pa_polars
import polars as pl
import pytest

import dq_hb
from dq_hb.data.panel import Panel
from tests.surveys import cli


def in_a_suite(edit, current, prior, folder):
    result = dq_hb.Suite([edit]).each(Panel(current, prior, "id"))
    return result.passed, result.summary.notes.item()


def _validate(module, edit, current, prior):
    schema = module.DataFrameSchema(checks=[dq_hb.pandera.as_check(edit, prior=prior, key="id")])
    try:
        schema.validate(current, lazy=True)
    except pa.errors.SchemaErrors as error:
        return False, str(error)
    return True, ""


def in_pandera(edit, current, prior, folder):
    return _validate(pa, edit, current, prior)


def in_pandera_on_polars(edit, current, prior, folder):
    return _validate(pa_polars, edit, pl.from_pandas(current), prior)


def in_gx(edit, current, prior, folder):
    dq_hb.Suite([edit]).save(folder / "suite.json")
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("p").add_dataframe_asset("a")
    batch = asset.add_batch_definition_whole_dataframe("b").get_batch({"dataframe": current})
    with dq_hb.using(prior, key="id"):
        result = batch.validate(dq_hb.gx.load_suite(folder / "suite.json"))
    return result.success, str(result.results[0].result)


def in_dagster(edit, current, prior, folder):
    asset = dg.asset(name="current")(lambda: current)
    checks = dq_hb.dagster.build_checks(asset, [edit], key="id", prior=prior)
    [check] = dg.materialize([asset, checks], raise_on_error=False).get_asset_check_evaluations()
    return check.passed, check.description


def on_the_command_line(edit, current, prior, folder):
    dq_hb.Suite([dq_hb.Check(edit, severity="critical")]).save(folder / "suite.yaml")
    current.to_csv(folder / "current.csv", index=False)
    words = [folder / "current.csv", "--key", "id", "--suite", folder / "suite.yaml"]
    if prior is not None:
        prior.to_csv(folder / "prior.csv", index=False)
        words += ["--prior", folder / "prior.csv"]
    run = cli("check", *words)
    return run.code == 0, run.err


each_host = pytest.mark.parametrize(
    "host", [in_a_suite, in_pandera, in_pandera_on_polars, in_gx, in_dagster, on_the_command_line]
)
