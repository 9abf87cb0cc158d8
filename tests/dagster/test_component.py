"""A survey as a component, read by Dagster and by `dq-hb` from one file."""

import shutil
import sys

import pytest
from dagster.components.testing import create_defs_folder_sandbox

from dq_hb.dagster import SurveyComponent
from dq_hb.survey import Survey
from tests.surveys import Office

TEXT = """\
type: dq_hb.dagster.SurveyComponent
attributes:
  name: firms
  frequency: annual
  start: 2024
  key: id
  source: {path: "in/{period}.csv"}
  suites: suite.yaml
  exclude: {country: [NO, SE]}
  parameters: {top: 1e6}
  plugins: beside_the_component
  imputation: [{ratio: {on: sales}}, test_beside]
"""
PLUGIN = """
from dq_hb.imputation import Mean

class Beside(Mean):
    kind = "test_beside"
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    folder = tmp_path / "defs/firms"
    Office(folder)
    (folder / "beside_the_component.py").write_text(PLUGIN)

    def load(text):
        (folder / "defs.yaml").write_text(text)
        with create_defs_folder_sandbox() as sandbox:
            shutil.copytree(folder, sandbox.defs_folder_path / "firms")
            with sandbox.build_component_tree() as tree:
                return [component.survey for component in tree.get_all_components(SurveyComponent)]

    yield load
    sys.modules.pop("beside_the_component", None)


def test_dagster_and_the_commands_read_the_same(load, tmp_path):
    [survey] = load(TEXT)
    assert survey.exclude == {"country": ("NO", "SE")}
    assert survey.parameters == {"top": 1e6}
    assert survey.imputation.steps[0].on == ("sales",)
    del sys.modules["beside_the_component"]
    (tmp_path / "defs/firms/defs.yaml").write_text(TEXT)
    sys.path[:] = [path for path in sys.path if not path.endswith("firms")]
    assert Survey.load(tmp_path / "defs/firms/defs.yaml").settings() == survey.settings()


def test_several_components_in_one_file(load):
    surveys = load(f"{TEXT}---\n# The other one\n{TEXT.replace('name: firms', 'name: shops')}")
    assert [survey.name for survey in surveys] == ["firms", "shops"]


def test_a_mistake_names_the_file_and_the_field(load):
    with pytest.raises(Exception, match=r"defs\.yaml") as raised:
        load(TEXT.replace("suites:", "suite:"))
    assert "unknown field 'suite'. Did you mean 'suites'?" in str(raised.getrepr())


def test_parameters_reach_the_suites_expressions(load, tmp_path):
    (tmp_path / "defs/firms/suite.yaml").write_text(
        "expectations:\n- type: expect_column_values_to_pass_range_edit\n"
        "  kwargs: {column: revenue, max: {$PARAMETER: top * 2}}"
    )
    [survey] = load(TEXT)
    suite = survey.replace(folder=tmp_path / "defs/firms", plugins=[]).load_suite()
    assert suite.checks["revenue_range"].edit.max == 2e6


def test_nested_aliases_are_refused(load):
    lines = [f"    a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(13)]
    nested = "\n".join(["parameters:", "    a0: &a0 [1]", *lines])
    with pytest.raises(Exception, match=r"defs\.yaml") as raised:
        load(TEXT.replace("parameters: {top: 1e6}", nested))
    assert "aliases make the document" in str(raised.getrepr())


def test_attributes_that_are_given_in_python():
    attributes = {
        "name": "firms",
        "frequency": "annual",
        "start": 2024,
        "key": "id",
        "suites": "s.yaml",
    }
    component = SurveyComponent.from_attributes_dict(
        attributes=attributes | {"source": {"asset": "sales"}}
    )
    assert component.survey.first == "2024"
