"""The component, through Dagster's own `dg` command."""

import subprocess

import pytest

from dq_hb.survey import Survey
from tests.dagster.test_component import TEXT
from tests.docs import examples
from tests.support import ROOT

PYPROJECT = """\
[project]
name = "team"
version = "1"

[tool.dg]
directory_type = "project"

[tool.dg.project]
root_module = "team"
"""


@pytest.fixture
def defs(tmp_path, monkeypatch):
    """The defs folder of a new project."""
    (tmp_path / "pyproject.toml").write_text(PYPROJECT)
    (tmp_path / "team/defs").mkdir(parents=True)
    (tmp_path / "team/__init__.py").touch()
    (tmp_path / "team/defs/__init__.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    return tmp_path / "team/defs"


def dg(*words):
    return subprocess.run(["dg", *words], capture_output=True, text=True)


def test_the_scaffold_and_the_examples_are_valid(defs):
    scaffold = dg("scaffold", "defs", "dq_hb.dagster.SurveyComponent", "retail-sales")
    assert scaffold.returncode == 0, scaffold.stdout + scaffold.stderr
    [file] = defs.glob("*/defs.yaml")
    survey = Survey.load(file)
    assert (survey.name, list(survey.load_suite().checks)) == (
        "retail_sales",
        ["revenue_range", "revenue_adaptive_hb"],
    )

    def check(text):
        # It looks at only one file for each type of component.
        file.write_text(text)
        return dg("check", "yaml")

    [documented] = [
        text for text in examples(ROOT / "docs/dagster.md", "yaml") if "SurveyComponent" in text
    ]
    for text in (file.read_text(), documented, TEXT):
        assert (run := check(text)).returncode == 0, run.stdout + run.stderr
    run = check(documented.replace("monthly", "montly"))
    assert run.returncode == 1
    assert "montly" in run.stdout
