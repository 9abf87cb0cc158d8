"""Each edit gives the same flags however it is run."""

import json

import great_expectations as gx
import pandas as pd
import pandera.pandas as pa
import pytest

import dq_hb
from tests.support import each_edit, flagged, panel
from tests.surveys import Office, cli


def through_pandera(edit, current, prior, folder):
    schema = pa.DataFrameSchema(checks=[dq_hb.pandera.as_check(edit, prior=prior, key="id")])
    with pytest.raises(pa.errors.SchemaErrors) as raised:
        schema.validate(current, lazy=True)
    return current.id[raised.value.failure_cases["index"]]


def through_gx(edit, current, prior, folder):
    dq_hb.Suite([edit]).save(folder / "suite.json")
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("p").add_dataframe_asset("a")
    batch = asset.add_batch_definition_whole_dataframe("b").get_batch({"dataframe": current})
    with dq_hb.using(prior, key="id"):
        suite = batch.validate(dq_hb.gx.load_suite(folder / "suite.json"), result_format="COMPLETE")
    return [row["id"] for row in suite.results[0].result["unexpected_index_list"]]


def through_dagster(edit, current, prior, folder):
    office = Office(folder, [edit], label=None, finals="source")
    office.deliver("2024-01", prior), office.deliver("2024-02", current)
    job = dq_hb.dagster.build_definitions(office.path).resolve_job_def("firms_check")
    check = job.execute_in_process(partition_key="2024-02").get_asset_check_evaluations()[1]
    flags = pd.read_parquet(check.metadata["report"].value.replace("report.html", "flags.parquet"))
    ids = flags.id[flags.edit == check.check_name]
    assert check.metadata["flagged"].value == len(ids)
    return ids


def through_the_command_line(edit, current, prior, folder):
    dq_hb.Suite([edit]).save(folder / "suite.yaml")
    current.to_csv(folder / "current.csv", index=False), prior.to_excel(folder / "prior.xlsx")
    files = [
        folder / "current.csv",
        "--prior",
        folder / "prior.xlsx",
        "--suite",
        folder / "suite.yaml",
    ]
    return [
        row["id"] for row in json.loads(cli("check", *files, "--key", "id", "--format", "json").out)
    ]


@each_edit
@pytest.mark.parametrize(
    "through", [through_pandera, through_gx, through_dagster, through_the_command_line]
)
def test_the_same_flags_as_in_python(edit, through, tmp_path):
    current, prior = panel(seed=5)
    assert sorted(through(edit, current, prior, tmp_path)) == flagged(
        edit.run(current, prior, key="id")
    )
