import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import dq_hb
from dq_hb.survey import Layout, Survey
from dq_hb.survey.demo import write_demo
from tests.docs import PAGES, RELEASED, examples, run_python
from tests.support import ROOT
from tests.surveys import cli


def pages_with(language):
    pages = [page for page in [*PAGES, *RELEASED] if examples(page, language)]
    # The Spark tests run the example that needs a cluster.
    pages = [page for page in pages if (page.name, language) != ("scaling.md", "python")]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(autouse=True)
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_demo(Path("dq-hb-demo"))


@pytest.mark.filterwarnings("ignore::pandera.errors.SchemaWarning")  # a soft edit's flags
@pages_with("python")
def test_python_examples(page):
    assert "dq_hb" in run_python(page)


@pages_with("console")
def test_commands(page):
    for line in "".join(examples(page, "console")).splitlines():
        run = cli(*shlex.split(line)[1:])
        assert run.code == 0, run.err


@pages_with("yaml")
def test_definitions_and_suites(page):
    for text in examples(page, "yaml"):
        Path("example.yaml").write_text(text)
        assert (dq_hb.Suite if "expectations:" in text else Survey).load("example.yaml")


def test_the_tutorial_ends_in_a_final_with_its_decisions(tmp_path, monkeypatch):
    (tmp_path / "new").mkdir()
    monkeypatch.chdir(tmp_path / "new")
    page = ROOT / "docs/tutorial.md"
    command = f'dq-hb() {{ {shlex.quote(sys.executable)} -m dq_hb.cli "$@"; }}'
    script = "\n".join([command, *examples(page, "sh")])
    run = subprocess.run(["bash", "-e"], input=script, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for line in examples(page, "text")[0].splitlines():
        assert " ".join(line.removesuffix("...").split()) in " ".join(run.stdout.split())
    [path] = re.findall(r"^\S+\.parquet$", run.stdout, re.MULTILINE)
    final = pd.read_parquet(path).set_index("utility_id")
    assert final.revenue["1247"] == 11498.676
    assert final["sales undecided"][["1022", "1035"]].tolist() == [True, False]


def test_every_page_is_in_the_site():
    listed = re.findall(r"([\w/-]+\.md)$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE)
    assert {ROOT / "docs" / name for name in listed} == set(ROOT.glob("docs/**/*.md"))


@pytest.mark.parametrize(
    ("model", "page"),
    [
        (dq_hb.HB, "edits"),
        (dq_hb.AdaptiveHB, "adaptive-hb"),
        (dq_hb.Delivery, "deliveries"),
        (dq_hb.Response, "deliveries"),
        (Survey, "surveys"),
        (Layout, "files"),
    ],
)
def test_every_setting_is_documented(model, page):
    text = (ROOT / f"docs/{page}.md").read_text()
    assert {name for name in model.model_fields if f"`{name}`" not in text} <= {
        "column",
        "folder",
        "file",
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path
        assert target.exists()
        if heading:
            text = target.read_text().lower().replace(",", "").replace("-", " ")
            assert f"# {heading.replace('-', ' ')}\n" in text
