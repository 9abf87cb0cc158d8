"""A team's own edits and imputers, whenever and however they are imported."""

import json
import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pytest

import dq_hb
import dq_hb.gx
import dq_hb.pandera
from dq_hb.engine.document import write_document
from dq_hb.imputation import Chain, Imputer, Mean
from tests.hosts import each_host
from tests.support import ROOT, clean_panel
from tests.surveys import Office, responses

ROUNDING = {"type": "expect_column_values_to_pass_rounding_edit", "severity": "warning"}


class Odd(dq_hb.ColumnEdit):
    """Defined after both adapters were imported."""

    kind = "test_odd"

    def describe(self):
        return f"{self.column} must be even"

    def judge(self, panel):
        value = panel.values(self.column)
        return dq_hb.Judgement.of(
            value, flagged={"odd_one": value % 2 == 1}, excluded={"tiny": value < 2}
        )


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python where the example plugin is installed, and has not been imported."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(ROOT / "examples/plugin", folder / "source")
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--target", folder / "site"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", *options, source], check=True
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [folder / "site", ROOT]))}

    def run(*words, cwd):
        done = subprocess.run(
            [sys.executable, *words], cwd=cwd, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def guessing(tmp_path):
    """A survey with the plugin's edit, in whose February U07 guessed."""
    office = Office(tmp_path, finalise="unattended")
    entry = ROUNDING | {"kwargs": {"column": "revenue", "step": 100}}
    write_document(tmp_path / "suite.yaml", {"expectations": [entry]})
    office.deliver("2024-01")
    february = responses("2024-02")
    february.loc[7, "revenue"] = february.revenue[7].round(-2)
    office.deliver("2024-02", february)
    return office


@pytest.mark.xdist_group("plugin")
def test_an_installed_plugin_on_the_command_line(python, guessing):
    def command(*words):
        return python("-m", "dq_hb.cli", *words, cwd=guessing.folder)

    files = ["in/2024-02.csv", "--prior", "in/2024-01.csv", "--suite", "suite.yaml"]
    [flag] = json.loads(command("check", *files, "--key", "id", "--format", "json"))
    assert (flag["id"], flag["reason"]) == ("U07", "looks_guessed")

    [flag] = json.loads(command("run", "survey.yaml", "--format", "json"))
    assert "is flagged as 'looks guessed', beside the reference (2,821.22)" in flag["explanation"]
    [report] = guessing.folder.glob(".dq-hb/reports/firms/2024-02/*/report.html")
    assert "looks guessed" in report.read_text()

    command("correct", "survey.yaml", "2024-02", "U07", "--to", "2801.5", "--note", "Measured")
    final = pd.read_parquet(command("finalise", "survey.yaml", "2024-02").strip())
    assert final.revenue[7] == 2801.5


HOSTS = {
    "suite": """
        flags = dq_hb.Suite.load("suite.yaml").run(current, prior, key="id").flags
        print(flags.id.item(), flags.reason.item())
    """,
    "pandera": """
        import pandera.pandas as pa
        import dq_hb.pandera

        class Responses(pa.DataFrameModel):
            class Config:
                rounding_edit = {"column": "revenue", "step": 100}

        schema = pa.DataFrameSchema.from_yaml(Responses.to_schema().to_yaml())
        with dq_hb.using(prior, key="id"), pytest.raises(pa.errors.SchemaErrors) as raised:
            schema.validate(current, lazy=True)
        print(raised.value.failure_cases.failure_case.item())
    """,
    "gx": """
        import great_expectations as gx

        expectation = dq_hb.gx.ExpectColumnValuesToPassRoundingEdit(column="revenue", step=100)
        gx.get_context(project_root_dir=".").suites.add(gx.ExpectationSuite("s", [expectation]))
        context = gx.get_context(project_root_dir=".")
        asset = context.data_sources.add_pandas("p").add_dataframe_asset("a")
        batch = asset.add_batch_definition_whole_dataframe("b").get_batch({"dataframe": current})
        with dq_hb.using(prior, key="id"):
            [result] = batch.validate(context.suites.get("s")).results
        print(result.result["details"]["flags"])
    """,
    "dagster": """
        job = dq_hb.dagster.build_definitions("survey.yaml").resolve_job_def("firms_check")
        for check in job.execute_in_process(partition_key="2024-02").get_asset_check_evaluations():
            if check.check_name == "revenue_rounding":
                print(check.metadata["top flags"].records)
    """,
}


@pytest.mark.xdist_group("plugin")
@pytest.mark.parametrize("host", HOSTS)
def test_an_installed_plugin_in_each_host(python, guessing, host):
    start = "import dq_hb, pandas as pd, pytest\n"
    start += "current, prior = pd.read_csv('in/2024-02.csv'), pd.read_csv('in/2024-01.csv')\n"
    said = python("-c", start + textwrap.dedent(HOSTS[host]), cwd=guessing.folder)
    assert "U07" in said
    assert "looks_guessed" in said


@each_host
def test_an_edit_that_is_defined_after_the_adapters(host, tmp_path):
    table = pd.DataFrame({"id": ["a", "b", "c"], "shoes": [4, 8, 1]})
    assert host(Odd("shoes"), table, None, tmp_path)[0]
    assert not host(Odd("shoes"), table.assign(shoes=[4, 7, 1]), None, tmp_path)[0]


def test_a_late_edit_has_its_names_in_gx_and_pandera():
    expectation = dq_hb.gx.as_expectation(Odd("shoes"))
    assert type(expectation) is dq_hb.gx.ExpectColumnValuesToPassTestOddEdit
    assert pa.Check.test_odd_edit(column="shoes") == dq_hb.pandera.as_check(Odd("shoes"))


def test_each_edit_in_a_suite_keeps_its_own_reasons():
    class Large(Odd):
        def judge(self, panel):
            value = panel.values(self.column)
            return dq_hb.Judgement.of(
                value, flagged={"large": value > 7, "low": value < 2}, score=value
            )

    table = pd.DataFrame({"shoes": [3, 8, 1, np.inf, np.nan, 4]})
    result = dq_hb.Suite([Odd("shoes"), dq_hb.Check(Large("shoes"), name="size")]).run(table)
    assert result["shoes_test_odd"].summary.reasons == {
        "infinite": 1,
        "odd_one": 1,
        "missing": 1,
        "tiny": 1,
    }
    assert result.flags.reason.tolist() == ["infinite", "infinite", "large", "odd_one", "low"]
    assert result["size"].units.status.tolist() == [
        "accepted",
        "flagged",
        "flagged",
        "flagged",
        "excluded",
        "accepted",
    ]


@pytest.mark.parametrize(
    ("verdicts", "message"),
    [
        ({"flagged": {"missing": True}}, "'missing' is a reason of excluded units"),
        ({"flagged": {"odd": [True]}}, r"odd has the shape \(1,\), but there are 3 units"),
        ({"flagged": {"odd": [0, 1, 2]}}, "odd should be true or false"),
    ],
)
def test_a_mistaken_judgement_is_refused(verdicts, message):
    with pytest.raises(dq_hb.DefinitionError, match=message):
        dq_hb.Judgement.of(np.ones(3), **verdicts)


def test_a_kind_that_is_taken_is_refused(tmp_path):
    with pytest.raises(dq_hb.DefinitionError, match=r"'hb' is taken by dq_hb\..*HB"):

        class Mine(Odd):
            kind = "hb"

    with pytest.raises(dq_hb.DefinitionError, match="'mean' is taken"):

        class Other(Imputer):
            kind = "mean"

    dq_hb.Suite([dq_hb.HB("x")]).save(tmp_path / "suite.yaml")
    assert dq_hb.Suite.load(tmp_path / "suite.yaml").edits == [dq_hb.HB("x")]


def test_a_kind_that_gx_could_not_spell_is_refused():
    with pytest.raises(dq_hb.DefinitionError, match="lower-case words"):

        class Mine(Odd):
            kind = "My-Edit"


def test_a_class_that_is_defined_again_replaces_itself(tmp_path):
    for _ in range(2):

        class Again(Odd):
            kind = "test_again"

    dq_hb.Suite([Again("x")]).save(tmp_path / "suite.yaml")
    assert type(dq_hb.Suite.load(tmp_path / "suite.yaml").edits[0]) is Again
    assert dq_hb.gx.as_expectation(Again("x")).edit_type is Again


def test_a_subclass_with_no_kind_runs_but_never_passes_for_its_parent(tmp_path):
    class Strict(dq_hb.HB):
        pass

    class Average(Mean):
        pass

    edit = Strict("revenue")
    assert edit.run(*clean_panel(), key="id").summary.units == 400
    for save in (
        lambda: dq_hb.Suite([edit]).save(tmp_path / "suite.yaml"),
        lambda: dq_hb.pandera.as_check(edit),
        lambda: dq_hb.gx.as_expectation(edit),
        Chain(Average()).settings,
    ):
        with pytest.raises(ValueError, match="needs a kind of its own"):
            save()
    assert not (tmp_path / "suite.yaml").exists()


ONE = """
import numpy as np
from dq_hb.imputation import Imputer

class One(Imputer):
    kind = "test_one"

    def impute(self, sheet):
        rows = np.arange(len(sheet.panel))
        sheet.fill(sheet.place("revenue"), rows, np.ones(rows.size))
"""


def test_a_definition_names_a_file_beside_it(tmp_path):
    office = Office(tmp_path, plugins="team_imputers", imputation="test_one", finalise="unattended")
    (tmp_path / "team_imputers.py").write_text(ONE)
    table = responses("2024-01")
    office.deliver("2024-01", table.assign(revenue=table.revenue.mask(table.id == "U03")))
    command = [sys.executable, "-m", "dq_hb.cli", "finalise", office.path, "2024-01"]
    path = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    final = pd.read_parquet(path).set_index("id")
    assert final.loc["U03", ["revenue", "revenue imputed"]].tolist() == [1, "test_one"]


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("no_such_plugin", None, "plugins: the plugin 'no_such_plugin' cannot be imported"),
        ("broken_plugin", "1 / 0", "'broken_plugin' cannot be imported: ZeroDivisionError"),
        ("json", "", "json.py cannot be imported, because the module 'json' is"),
        ("my edits", None, "'my edits' is no module's name"),
    ],
)
def test_a_plugin_that_cannot_be_loaded_is_named(tmp_path, monkeypatch, name, code, message):
    monkeypatch.setattr(sys, "path", [*sys.path])
    office = Office(tmp_path, plugins=name)
    if code is not None:
        (tmp_path / f"{name}.py").write_text(code)
    run = office.cli("status")
    assert run.code == 2
    assert message in " ".join(run.err.split())
